// Package report has the events and the results of a command. The stages send them, and the views show them.
package report

import (
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Sink is shown what a command does, with secrets masked. Its methods are called one at a time.
type Sink interface {
	// Covers is told what the command is about before any of it is shown. A key may stand for a namespace, or for all.
	Covers([]kube.Key)
	Applied(Applied)
	Previewed(kube.Key, preview.Preview)
	Tried(*Trial)
	Notice(Notice)
	Update(tracker.Update)
	Log(describe.LogLine)
}

// Applied is what became of one object of the manifests.
type Applied struct {
	kube.Key
	// Resource is kubectl's name for it, such as seldondeployment.machinelearning.seldon.io/churn.
	Resource string
	// Operation is kubectl's word, such as created, configured or unchanged. It is empty if Err is set.
	Operation string
	// DryRun is what kubectl adds to the Operation if nothing was stored.
	DryRun   string
	Warnings []string
	Err      *cmderror.Error
	// InDoubt is set, with Err, if a write was sent and never answered.
	InDoubt bool
}

// A Notice is a warning that is no part of a wait, or the announcement of a write.
type Notice struct {
	// Key is empty if it is about no one object.
	kube.Key
	// Reason is empty for an announcement.
	Reason  status.Reason
	Message string
}

// Warning returns the notice without its object.
func (n Notice) Warning() status.Warning { return status.Warning{Reason: n.Reason, Message: n.Message} }

// Package rollout has the verbs. Each is a short list of stages, which take values and return values:
//
//	inspect ──▶ (try a copy ──▶ canary ──▶ inspect) ──▶ write ──▶ wait ──▶ (roll back ──▶ wait) ──▶ summary
//
// A verb reads the cluster before any write, which tells the old objects from the new, and again after it.
package rollout

import (
	"context"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// A Command is what every verb is given.
type Command struct {
	Client *cluster.Client
	// Sink may be nil for a verb that only returns a report.
	Sink     report.Sink
	Deadline waiter.Deadline
	Waiting  waiter.Options
	// Requests are the predictions that pods must answer. Ask, if set, takes the place of port-forwards.
	Requests predict.Requests
	Ask      func(context.Context, sdep.Entrypoint, predict.Check) predict.Answer
	// Counters, if set, takes the place of port-forwards too.
	Counters traffic.Source
}

// A session is a Command that has begun. It holds nothing that a stage has found out, but for the secrets to mask.
type session struct {
	Command
	out *report.Reporter
}

func (c Command) begin() session {
	out := report.NewReporter(c.Sink, c.Waiting.Rules.ShowEnvValues)
	if c.Waiting.Trace != nil {
		out.OnLearn = c.Waiting.Trace.Learn
	}
	if c.Counters == nil && c.Client != nil {
		c.Counters = traffic.NewScraper(c.Client.Config)
	}
	return session{c, out}
}

// judging returns the options of a single look, which also say how advice is worded.
func (s session) judging() status.Options { return s.Waiting.Rules.Options }

// seldon returns a call of another verb for the same SeldonDeployment, on the same cluster.
func (s session) seldon(verb string, key kube.Key) string {
	return s.judging().Kubectl("seldon "+verb+" "+key.Name, key.Namespace)
}

func (s session) predictions(plan predict.Plan) *predict.Probe {
	probe := predict.NewProbe(s.Client, s.out.Masker(), plan)
	if s.Ask != nil {
		probe.Ask = s.Ask
	}
	return probe
}

func (s session) wait(ctx context.Context, job waiter.Job) report.Results {
	return waiter.Run(ctx, s.Client, s.out, s.Waiting, job)
}

// read reads the cluster once or, for a verb that goes on to wait, so that it can be watched.
func (s session) read(ctx context.Context, toWait bool, scopes ...watch.Scope) (*engine.Cluster, error) {
	read := preflight.ReadOnce
	if toWait {
		read = preflight.ReadToWait
	}
	c, err := read(ctx, s.Client, s.out, scopes...)
	return c, s.whileReading(err)
}

// whileReading names the step for a deadline that comes before the cluster has been read for the first time.
func (s session) whileReading(err error) error {
	return waiter.During("reading the cluster at "+s.Client.Config.Host, status.Unreachable, err)
}

// requireTime refuses a write whose wait could not pass before the deadline. Startup is how long a pod is known to need.
func (s session) requireTime(startup time.Duration) error {
	stableFor := s.Waiting.Rules.StableFor
	if startup == 0 {
		return s.Deadline.Require(stableFor, "--stable-for")
	}
	return s.Deadline.Require(startup+stableFor, "starting a pod, as on the copy, and any --stable-for")
}

// finish completes what a verb returns. Each of the expected objects that has no result gets one with no Outcome,
// if an error has kept its wait from beginning.
func (s session) finish(summary report.Summary, expected []kube.Key, err error) (report.Summary, error) {
	var ordered report.Results
	for _, key := range expected {
		if err != nil || summary.Results.Find(key) != nil {
			ordered = append(ordered, report.Ended(key, "", "", ""))
		}
	}
	summary.Results = ordered.With(summary.Results...)
	for i, r := range summary.Results {
		if r.Outcome == tracker.Interrupted && r.Applied && r.Rollback == nil {
			summary.Results[i].Next = release.WatchCommand(r.Key(), s.judging())
		}
	}
	return summary, s.out.MaskError(err)
}

package rollout

import (
	"context"
	"errors"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/pkg/status"
)

// Unrecoverable is the reason for an undo that is refused because its result could not be proved.
const Unrecoverable status.Reason = "Unrecoverable"

// HistoryOptions are those of History.
type HistoryOptions struct {
	Key kube.Key
	// Predictor, if set, is the only one to list.
	Predictor string
	WaitOptions
}

// A Revision is one of a predictor's, with secrets masked.
type Revision struct {
	Predictor   string    `json:"predictor"`
	Hash        string    `json:"hash"`
	Created     time.Time `json:"created"`
	Pods        int32     `json:"pods"`
	Ready       int32     `json:"ready"`
	Wanted      bool      `json:"wanted"`
	Serving     bool      `json:"serving"`
	Models      []string  `json:"models"`
	Unrecovered []string  `json:"unrecovered"`
	// Return is set if the revision was in use before, and Returned is when it came back, if that is known.
	Return   bool      `json:"return,omitempty"`
	Returned time.Time `json:"returned,omitzero"`
	// GoneBackFrom is set if what followed was such a return.
	GoneBackFrom bool `json:"goneBackFrom,omitempty"`
	// Changes lead to it from the revision before.
	Changes []status.Change `json:"changes"`
}

// History returns the revisions of a SeldonDeployment, by predictor and oldest first.
func History(ctx context.Context, client *cluster.Client, o HistoryOptions) ([]Revision, error) {
	r := newRun(client, o.WaitOptions, nil)
	all, err := r.history(ctx, o)
	_, err = r.finish(err)
	return all, err
}

func (r *run) history(ctx context.Context, o HistoryOptions) ([]Revision, error) {
	_, snapshot, err := r.readOne(ctx, o.Key)
	if err != nil {
		return nil, err
	}
	revisions, err := revision.History(snapshot, o.Predictor, o.Options.Options)
	if err != nil {
		return nil, r.explainRevision(o.Key, err)
	}
	var all []Revision
	for _, one := range revisions {
		all = append(all, Revision{
			Predictor: one.Predictor, Hash: one.Hash, Created: one.Created, Pods: one.Pods, Ready: one.Ready, Wanted: one.Wanted, Serving: one.Serving,
			Return: one.Return, Returned: one.Returned, GoneBackFrom: one.GoneBackFrom,
			Models: r.masker.Lines(one.Models), Unrecovered: one.Unrecovered, Changes: r.shownChanges(one.Changes),
		})
	}
	return all, nil
}

// readOne reads one SeldonDeployment, which must exist, and the objects around it. It also checks the verb's other needs.
func (r *run) readOne(ctx context.Context, key kube.Key, needs ...cluster.Need) (*engine.Cluster, status.Snapshot, error) {
	c, err := r.read(ctx, Selection{Namespace: key.Namespace, Names: []string{key.Name}}.scope())
	if err := r.withDenials(ctx, err, needs...); err != nil {
		return nil, status.Snapshot{}, err
	}
	snapshot := c.Store.Snapshot(key)
	if snapshot.SeldonDeployment == nil {
		return nil, snapshot, cmderror.New(status.NotFound, "there is no SeldonDeployment %s in namespace %s", key.Name, key.Namespace)
	}
	r.learn(snapshot.SeldonDeployment)
	return c, snapshot, nil
}

func (r *run) shownChanges(differences []fieldpath.Difference) []status.Change {
	var all []status.Change
	for _, d := range differences {
		if !r.options.ShowEnvValues {
			d = redact.Difference(d)
		}
		all = append(all, status.Change{Path: d.Path, From: r.masker.Text(d.Got), To: r.masker.Text(d.Want)})
	}
	return all
}

const leavesTraffic = "undo leaves traffic and replica counts alone"

// explainRevision gives an error of package revision its reason and its advice.
func (r *run) explainRevision(key kube.Key, err error) error {
	var (
		unknown       *revision.UnknownPredictorError
		ambiguous     *revision.AmbiguousError
		gone          *revision.GoneError
		left          *revision.LeftError
		unrecoverable *revision.UnrecoverableError
	)
	history := r.command("history", key)
	switch {
	case errors.As(err, &unknown):
		return cmderror.New(status.NotFound, "%s: %v", key.Name, err)
	case errors.As(err, &ambiguous):
		return cmderror.New(status.Usage, "%s: %v; %s", key.Name, err, leavesTraffic).Advise("add --predictor; to see what changed in each: %s", history)
	case errors.As(err, &left):
		return cmderror.New(status.Usage, "%s: %v; nothing was written", key.Name, err).Advise("pick a revision with --to: %s", history)
	case errors.As(err, &gone) && gone.Hash == "":
		return cmderror.New(status.NotFound, "%s: %v; %s", key.Name, err, leavesTraffic).Advise("to change those, apply the earlier manifest")
	case errors.As(err, &gone):
		return cmderror.New(status.NotFound, "%s: %v", key.Name, err).Advise("%s", history)
	case errors.As(err, &unrecoverable):
		return cmderror.New(Unrecoverable, "%s: %v; nothing was written", key.Name, err).
			Advise("apply the earlier manifest; to see what changed: %s", history)
	}
	return cmderror.New(status.BadManifest, "%v", err)
}

// command returns a call of another verb for the same SeldonDeployment, on the same cluster.
func (r *run) command(verb string, key kube.Key) string {
	return r.options.Kubectl("seldon "+verb+" "+key.Name, key.Namespace)
}

package rollout

import (
	"context"
	"errors"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// Unrecoverable is the reason for an undo that is refused because its result could not be proved.
const Unrecoverable status.Reason = "Unrecoverable"

// History returns the revisions of a SeldonDeployment, by predictor and oldest first. The predictor may be empty, for all.
func History(ctx context.Context, c Command, key kube.Key, predictor string) ([]report.Revision, error) {
	s := c.begin()
	_, snapshot, err := s.readOne(ctx, key, false)
	if err != nil {
		return nil, s.out.MaskError(err)
	}
	revisions, err := revision.History(snapshot, predictor, s.judging())
	if err != nil {
		return nil, s.out.MaskError(s.explainRevision(key, err))
	}
	var all []report.Revision
	for _, one := range revisions {
		all = append(all, report.Revision{
			Predictor: one.Predictor, Hash: one.Hash, Created: one.Created, Pods: one.Pods, Ready: one.Ready, Wanted: one.Wanted,
			Serving: one.Serving,
			Return:  one.Return, Returned: one.Returned, GoneBackFrom: one.GoneBackFrom, Past: string(one.Past),
			Models: s.out.Masker().Lines(one.Models), Unrecovered: one.Unrecovered, Changes: s.shownChanges(one.Changes),
		})
	}
	return all, nil
}

// readOne reads one SeldonDeployment, which must exist, and the objects around it. It also checks the verb's other needs.
func (s session) readOne(ctx context.Context, key kube.Key, toWait bool, needs ...cluster.Need) (*engine.Cluster, status.Snapshot, error) {
	c, err := s.read(ctx, toWait, Selection{Namespace: key.Namespace, Names: []string{key.Name}}.scope())
	if err := s.Client.RequireAlso(ctx, err, needs...); err != nil {
		return nil, status.Snapshot{}, err
	}
	snapshot := c.Store.Snapshot(key)
	if snapshot.SeldonDeployment == nil {
		return nil, snapshot, cmderror.New(status.NotFound, "there is no SeldonDeployment %s in namespace %s", key.Name, key.Namespace)
	}
	s.out.Learn(snapshot.SeldonDeployment)
	return c, snapshot, nil
}

func (s session) shownChanges(differences []fieldpath.Difference) []status.Change {
	var all []status.Change
	for _, d := range differences {
		if !s.judging().ShowEnvValues {
			d = redact.Difference(d)
		}
		all = append(all, status.Change{Path: d.Path, From: s.out.Mask(d.Got), To: s.out.Mask(d.Want)})
	}
	return all
}

const leavesTraffic = "undo leaves traffic and replica counts alone"

// explainRevision gives an error of package revision its reason and its advice.
func (s session) explainRevision(key kube.Key, err error) error {
	var (
		unknown       *revision.UnknownPredictorError
		ambiguous     *revision.AmbiguousError
		gone          *revision.GoneError
		left          *revision.LeftError
		unproven      *revision.UnprovenError
		unrecoverable *revision.UnrecoverableError
	)
	history := s.seldon("history", key)
	switch {
	case errors.As(err, &unknown):
		return cmderror.New(status.NotFound, "%s: %v", key.Name, err)
	case errors.As(err, &ambiguous):
		return cmderror.New(status.Usage, "%s: %v; %s", key.Name, err, leavesTraffic).
			Advise("add --predictor; to see what changed in each: %s", history)
	case errors.As(err, &left), errors.As(err, &unproven):
		return cmderror.New(status.Usage, "%s: %v; nothing was written", key.Name, err).Advise("pick a revision with --to: %s", history)
	case errors.As(err, &gone) && gone.Hash == "":
		return cmderror.New(status.NotFound, "%s: %v; %s", key.Name, err, leavesTraffic).
			Advise("to change those, apply the earlier manifest; to remove a canary that was added, name it with --predictor")
	case errors.As(err, &gone):
		return cmderror.New(status.NotFound, "%s: %v", key.Name, err).Advise("%s", history)
	case errors.As(err, &unrecoverable):
		return cmderror.New(Unrecoverable, "%s: %v; nothing was written", key.Name, err).
			Advise("apply the earlier manifest; to see what changed: %s", history)
	}
	return cmderror.New(status.BadManifest, "%v", err)
}

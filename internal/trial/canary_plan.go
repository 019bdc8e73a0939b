package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A seat is the place beside the live pods of one predictor, which a pod of the copy is to take.
type seat struct {
	predictor, service string
	// livePods counts the ready pods behind the Service, and live is the template of the oldest.
	livePods int
	live     *corev1.PodTemplateSpec
	labels   harmless.CanaryLabels
}

// findSeats returns one for each of these predictors whose Service has a ready pod now.
func findSeats(now status.Snapshot, next *sdep.SeldonDeployment, predictors []string) (seats []*seat) {
	for _, p := range next.Spec.Predictors {
		s := &seat{predictor: p.Name, service: next.ServiceName(&p)}
		for _, pod := range now.Pods {
			template := kube.TemplateOf(pod, now.ReplicaSets)
			if template == nil || !kube.IsReady(pod) || !kube.IsActive(pod) || pod.Labels[sdep.PredictorLabel] != s.service {
				continue
			}
			if sdep.Container(template.Spec.Containers, sdep.ExecutorContainer) != nil {
				s.live = cmp.Or(s.live, template)
				s.livePods++
			}
		}
		if s.live != nil && slices.Contains(predictors, p.Name) {
			seats = append(seats, s)
		}
	}
	return seats
}

func (c *Copy) seatedPredictors() (names []string) {
	for _, s := range c.seats {
		names = append(names, s.predictor)
	}
	return names
}

// planCanaries works out the labels of each seat. It refuses a copy that could not serve as the live pods do.
func (c *Copy) planCanaries(
	ctx context.Context, client *cluster.Client, next *sdep.SeldonDeployment, stored *unstructured.Unstructured,
) error {
	live, liveErr := sdep.Decode(stored)
	own, ownErr := sdep.Decode(c.made.Model)
	if err := cmp.Or(liveErr, ownErr); err != nil {
		return c.noCanary(err)
	}
	if why := live.WhyUncounted(); why != "" {
		return c.noCanary(errors.New("the live pods cannot be compared with, because " + why))
	}
	surroundings, err := readSurroundings(ctx, client, next.Namespace)
	if err != nil {
		return err
	}
	for _, s := range c.seats {
		if err := cmp.Or(s.requireSameProtocol(next), s.planLabels(surroundings, own, next)); err != nil {
			return c.noCanary(err)
		}
	}
	return nil
}

func (c *Copy) noCanary(why error) error {
	return cmderror.New(Unsafe, "a canary of %s would not be safe: %v", c.trial.Model.Name, why).
		Advise("leave out --canary, and check the rollout itself with --max-error-rate and --stable-for")
}

func (s *seat) requireSameProtocol(next *sdep.SeldonDeployment) error {
	name := func(protocol string) string { return strings.Replace(cmp.Or(protocol, "seldon"), "kfserving", "v2", 1) }
	executor := sdep.Container(s.live.Spec.Containers, sdep.ExecutorContainer)
	if live, own := name(sdep.FlagValue(executor, "--protocol")), name(next.Spec.Protocol); live != own {
		return fmt.Errorf("it speaks the %s protocol, and the callers of predictor %s speak %s", own, s.predictor, live)
	}
	return nil
}

// planLabels labels the executor's pod. The other pods of a graph stay in their ReplicaSets, and so keep their labels.
func (s *seat) planLabels(surroundings harmless.Surroundings, own, next *sdep.SeldonDeployment) (err error) {
	ofPredictor := func(spec *sdep.SeldonDeployment) []*sdep.Workload {
		return slices.DeleteFunc(spec.Workloads(), func(w *sdep.Workload) bool {
			return w.Predictor.Name != s.predictor || w.Role == sdep.RunsExplainer
		})
	}
	released := ofPredictor(next)
	for i, w := range ofPredictor(own) {
		if runsExecutor(w) {
			s.labels, err = surroundings.LabelCanary(w.PodLabels(), s.live)
		} else {
			err = surroundings.RequireSamePolicies(w.TemplateLabels(), released[i].TemplateLabels())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func runsExecutor(w *sdep.Workload) bool { return w.HasExecutor || w.Role == sdep.RunsExecutor }

// share says how much of a predictor's traffic the canary gets.
func (s *seat) share() string {
	return fmt.Sprintf("beside %s of Service %s, where it gets about %.0f%% of new connections",
		words.Count(s.livePods, "live pod"), s.service, 100/float64(s.livePods+1))
}

// whyNoCanary is for a copy that has no seat.
const whyNoCanary = "there is no canary: no live pod serves a predictor that this release changes"

package harmless

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The places in a SeldonDeployment that the rules are about.
const (
	predictors = "spec.predictors"
	components = predictors + ".componentSpecs"
	pods       = components + ".spec"
)

var (
	annotations = []string{"metadata.annotations", "spec.annotations", predictors + ".annotations", components + ".metadata.annotations"}
	podLabels   = []string{predictors + ".labels", components + ".metadata.labels"}
)

// Summaries that several rules share.
const (
	onePod      = "1 replica"
	noRoute     = "no traffic"
	lowPriority = "no priority over the live pods"
)

// A removal takes the keys that match out of some places.
type removal struct {
	summary string
	places  []string
	matches func(key string) bool
}

var removals = []removal{
	// It would take the live Service, or the live prefix at a gateway.
	{noRoute, annotations, is(sdep.ServiceNameAnnotation, "seldon.io/ambassador-service-name", "seldon.io/ambassador-config")},
	{noRoute, annotations, isPublishing},
	{noRoute, podLabels, sdep.OverwritesLabel},
	{noRoute, []string{pods + ".containers.ports", pods + ".initContainers.ports"}, is("hostPort")},
	// A new consumer group would replay the input topic into the live output topic.
	{"no Kafka", []string{"spec"}, is("serverType")},
	{onePod, []string{"spec", components, predictors + ".svcOrchSpec"}, is("replicas")},
	{"no autoscaler or budget", []string{components}, is("hpaSpec", "kedaSpec", "pdbSpec")},
	{"no explainer", []string{predictors}, is("explainer")},
	// It could preempt other pods. Input.PriorityClass takes their place.
	{lowPriority, []string{pods}, is("priorityClassName", "priority", "preemptionPolicy")},
	// Test requests would show in the live model's metrics, which may drive its autoscaler.
	{"", annotations, is(sdep.ScrapeAnnotation)},
}

// removalsForTests are left out for a canary: its callers' requests belong in the payload log, and must not be cut off.
var removalsForTests = []removal{
	// It would feed drift detectors and audit trails.
	{"no payload logging", []string{predictors + ".graph.children"}, is("logger")},
	// A sleep that is longer than the copy's grace period is invalid.
	{"", []string{pods + ".containers.lifecycle", pods + ".initContainers.lifecycle"}, is("preStop")},
}

func is(keys ...string) func(string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}

// isPublishing finds the annotations by which a controller routes to a Service or a pod, or gives it a name or an address.
var isPublishing = regexp.MustCompile(`^(.*\.)?(` + strings.Join([]string{
	`getambassador\.io/`, `external-dns\.`, `service\.(beta\.|alpha\.)?kubernetes\.io/`,
	`cloud\.google\.com/(neg|load-balancer|l4|backend-config)`,
	`networking\.gke\.io/`, `metallb\.`, `cilium\.io/(global|shared)`, `(lbipam|service)\.cilium\.io/`, `io\.cilium/`,
	`kube-vip\.io/`, `consul\.hashicorp\.com/`,
	`dapr\.io/(app-id|enabled)`, `tailscale\.com/`, `traefik\.`, `konghq\.com/`, `fabric8\.io/expose`, `skupper\.io/`, `k8s\.ngrok\.com/`,
}, "|") + `)`).MatchString

// isTracking finds the labels and annotations by which a tool would take an object for its own, and prune it.
var isTracking = regexp.MustCompile(`^(.*\.)?(` + strings.Join([]string{
	`argoproj\.io/`, `app\.kubernetes\.io/(instance|managed-by)$`, `fluxcd\.io/`, `helm\.sh/`, `applyset\.kubernetes\.io/`, `k14s\.io/`,
	`config\.k8s\.io/`, `configmanagement\.gke\.io/`, `configsync\.gke\.io/`, `rio\.cattle\.io/`, `kubectl\.kubernetes\.io/`,
	`seldon\.io/last-applied`,
}, "|") + `)`).MatchString

// refuse finds what cannot be taken out without making it another model.
func (m maker) refuse() error {
	s, err := sdep.Decode(m.Copy.Model)
	if err != nil {
		return err
	}
	for _, w := range s.Workloads() {
		switch pod := &w.Component.Spec; {
		case pod.HostNetwork:
			return errors.New("its pods use the host's network, where they would answer on the live pods' ports")
		case sdep.Container(pod.Containers, sdep.ExecutorContainer) != nil:
			return errors.New("it brings its own executor container, whose settings may name the live model")
		}
	}
	if shared := m.writableShares(); len(shared) > 0 && !m.AllowSharedStorage {
		return fmt.Errorf("it could write to volume %s, which the live pods have too. "+
			"Mount that read-only, or accept it with --allow-shared-storage", shared[0])
	}
	return nil
}

// leaveSelectors drops only the user's labels that a selector asks for, since network policies and workload identity read the others.
func (m maker) leaveSelectors() error {
	s, err := sdep.Decode(m.Copy.Model)
	if err != nil {
		return err
	}
	for _, owner := range slices.Sorted(maps.Keys(m.Selectors)) {
		selector := m.Selectors[owner]
		if !slices.ContainsFunc(s.Workloads(), func(w *sdep.Workload) bool { return selector.Matches(labels.Set(w.PodLabels())) }) {
			continue
		}
		requirements, _ := selector.Requirements()
		askedFor := func(key string) bool {
			return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key && !r.Matches(labels.Set{}) })
		}
		if !m.remove(removal{"no label that " + owner + " selects", podLabels, askedFor}) {
			return fmt.Errorf("%s would select its pods (%s), and removing your own labels from the copy does not prevent that",
				owner, cmp.Or(selector.String(), "it selects all"))
		}
		return m.leaveSelectors() // the operator's default for a label may match another
	}
	return nil
}

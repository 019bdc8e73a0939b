package revision

import (
	"cmp"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A reader works back from a predictor's pod templates to a spec. What they do not show it takes from the live spec.
// Nothing that it returns is trusted before it has been proved.
type reader struct {
	*model
	state state
	// spec is the result, and predictor its part that is being read. own is that predictor in the live spec.
	spec           *sdep.SeldonDeployment
	predictor, own *sdep.Predictor
	// recorded is set if the predictor comes from the executor's record, which has none of the API server's defaults.
	recorded bool
	// early is set for the record of an executor in a pod of its own, which is taken before most additions.
	early bool
	// pinned has the ends of the paths whose values may be the operator's, and unread what could not be read.
	pinned, unread []string
	// unknown has the fields of the record that are not in this program's types, by path.
	unknown map[string]string
}

func (m *model) read(predictor string, s state) *reader {
	r := &reader{model: m, state: s, spec: &sdep.SeldonDeployment{}, own: predictorOf(m.live, predictor)}
	_ = sdep.Convert(m.object.Object, r.spec) // it has been decoded once already
	r.predictor = predictorOf(r.spec, predictor)

	if at, executor := s.executor(); executor != nil {
		r.early = at == executorSlot
		r.readRecord(executor)
		r.readAnnotations()
		r.readFlags(executor)
	} else {
		r.readTemplates()
	}
	for _, w := range workloadsOf(r.spec, predictor) {
		for i := range w.Component.Spec.Containers {
			name := w.Component.Spec.Containers[i].Name
			if w.Role == sdep.RunsModels && (r.recorded || s[slotOf(w)] != nil) {
				r.cleanContainer(w, containerOf(r.predictor, name))
			}
		}
	}
	r.cleanPredictor()
	r.readExplainer()
	return r
}

func (s state) executor() (slot, *corev1.Container) {
	for _, at := range slices.SortedFunc(maps.Keys(s), compareSlots) {
		if c := executorIn(s[at].template()); c != nil && variable(c, drift.PredictorVariable) != "" {
			return at, c
		}
	}
	return slot{}, nil
}

func (r *reader) readRecord(executor *corev1.Container) {
	var p sdep.Predictor
	text, err := base64.StdEncoding.DecodeString(variable(executor, drift.PredictorVariable))
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil || p.Name != r.own.Name {
		r.unread = append(r.unread, drift.PredictorVariable)
		return
	}
	r.unknown = unknownFields(text, &p)
	p.Traffic, p.Replicas, p.Explainer = r.predictor.Traffic, r.predictor.Replicas, r.predictor.Explainer
	*r.predictor, r.recorded = p, true
}

func (r *reader) readFlags(executor *corev1.Container) {
	for _, flag := range r.spec.Spec.ExecutorFlags() {
		// Some releases lack a flag.
		if value := sdep.FlagValue(executor, flag.Name); value != "" {
			*flag.Field = unlessDefault(value, flag.Default, *flag.Field)
		}
	}
	if sdep.FlagValue(executor, "--transport") == "" {
		r.readTransport()
	}
	for _, flag := range sdep.LoggerFlags {
		key, value := flag.Annotation, sdep.FlagValue(executor, flag.Name)
		if value == "" || r.spec.Annotation(key) == value {
			continue
		}
		delete(r.spec.Annotations, key)
		if !r.defaults.isDefault(executorFlag(flag.Name), value, r.live.Annotation(key) != "") {
			setKey(&r.spec.Annotations, key, value)
			r.notePinned(executorFlag(flag.Name), "["+key+"]")
		}
	}
}

// readTransport is for releases whose executor has no flag for it. The port that the record gives a node shows it too.
func (r *reader) readTransport() {
	for n := range r.predictor.Graph.All() {
		if e := n.Endpoint; e.GRPCPort != 0 && e.Type != "GRPC" {
			transport := "rest"
			if e.ServicePort == e.GRPCPort {
				transport = "grpc"
			}
			r.spec.Spec.Transport = unlessDefault(transport, "rest", r.live.Spec.Transport)
		}
	}
}

// notePinned is for a value that is kept, at a path that ends so. It may be the operator's own if the setting is unknown.
func (r *reader) notePinned(key defaultKey, end string) {
	if _, known := r.defaults[key]; !known {
		r.pinned = append(r.pinned, end)
	}
}

// cleanPredictor takes the operator's defaults out of all but the containers.
func (r *reader) cleanPredictor() {
	p := r.predictor
	if p.Labels["version"] == p.Name && r.own.Labels["version"] != p.Name {
		delete(p.Labels, "version")
	}
	for n := range p.Graph.All() {
		own := cmp.Or(r.own.Node(n.Name), &sdep.Node{})
		n.Implementation = unlessDefault(n.Implementation, "UNKNOWN_IMPLEMENTATION", own.Implementation)
		if n.Type == "" && n.Methods == nil && r.recorded {
			n.Implementation = cmp.Or(n.Implementation, "UNKNOWN_IMPLEMENTATION") // or else the type would have been filled in
		}
		if n.IsPrepackaged() || n.Implementation == "" && n.Methods == nil {
			n.Type = unlessDefault(n.Type, "MODEL", own.Type)
		}
		if p.HasContainer(n.Name) {
			kind := n.Endpoint.Type
			n.Endpoint = own.Endpoint // the operator overwrites all but its type
			n.Endpoint.Type = kind
		}
	}
	// The operator makes this entry for a prepackaged server that has none.
	bare := []sdep.Component{{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: p.Graph.Name}}}}}
	if p.Graph.IsPrepackaged() && encode(p.Components) == encode(bare) && !reflect.DeepEqual(r.own.Components, bare) {
		p.Components = nil
	}
}

// unlessDefault returns nothing for the standard value, unless the live spec spells that out too.
func unlessDefault[T comparable](value, standard, live T) T {
	if value == standard && live != standard {
		var none T
		return none
	}
	return value
}

func setKey(fields *map[string]string, key, value string) {
	if *fields == nil {
		*fields = map[string]string{}
	}
	(*fields)[key] = value
}

package drift

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// componentPrefix is cut from paths in the record, so that a field has the same
// path there as in the template, and one --ignore-field covers both.
var componentPrefix = regexp.MustCompile(`^componentSpecs\[\d+\]\.`)

// predictorRecord compares the predictor with ENGINE_PREDICTOR. A change
// anywhere in the predictor rolls the executor's pod, and shows only there.
func (c *comparison) predictorRecord(env []corev1.EnvVar) {
	i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == PredictorVariable })
	if i < 0 {
		c.differs(fieldpath.Key(executorPath+".env", PredictorVariable), "the predictor", "")
		return
	}
	got, err := decodePredictor(env[i].Value)
	if err != nil {
		c.differs(PredictorVariable, "the predictor", err.Error())
		return
	}
	stage := inRecord
	if c.Role == sdep.RunsExecutor {
		stage = inEarlyRecord
	}
	c.ignored = overwrittenEndpoints(c.Predictor, got)
	record := c.comparePredictor(got, stage)
	c.recorded = len(record.differences) == 0
	c.differences = append(c.differences, record.differences...)
	c.droppedEnv = append(c.droppedEnv, record.droppedEnv...)
	maps.Copy(c.assumed, record.assumed)
}

// comparePredictor changes got.
func (c *comparison) comparePredictor(got *sdep.Predictor, stage stage) *comparison {
	all := &comparison{assumed: map[string]assumption{}}
	want := *c.Predictor
	want.Labels = withVersion(c.Predictor)
	want.Graph, got.Graph = c.normalGraph(want.Graph, got), c.normalGraph(got.Graph, got)
	want.Traffic, want.Replicas, want.Explainer = got.Traffic, got.Replicas, got.Explainer // not recorded
	want.Components = slices.Clone(want.Components)
	for i := range min(len(want.Components), len(got.Components)) {
		workload := *c.Workload
		workload.Role, workload.Component = sdep.RunsModels, &c.Predictor.Components[i]
		one := &comparison{Workload: &workload, operator: c.operator, stage: stage, assumed: all.assumed}
		want.Components[i].Spec = *want.Components[i].Spec.DeepCopy()
		one.containers(&want.Components[i].Spec, &got.Components[i].Spec)
		all.differences = append(all.differences, one.differences...)
		all.droppedEnv = append(all.droppedEnv, one.droppedEnv...)
	}
	for _, d := range fieldpath.Diff("", &want, got) {
		d.Path = componentPrefix.ReplaceAllString(d.Path, "")
		all.differences = append(all.differences, d)
	}
	return all
}

// normalGraph returns a copy of a graph with the operator's defaults in, and what it overwrites out.
func (c *comparison) normalGraph(n sdep.Node, recorded *sdep.Predictor) sdep.Node {
	n.Type = n.EffectiveType()
	n.Implementation = cmp.Or(n.Implementation, "UNKNOWN_IMPLEMENTATION")
	if c.Predictor.HasContainer(n.Name) {
		n.Endpoint = sdep.Endpoint{Type: n.Endpoint.Type}
		// Operators that give a container one port only also fill in the type.
		if r := recorded.Node(n.Name); n.Endpoint.Type == "" && r != nil && r.Endpoint.ServicePort != 0 && r.Endpoint.HTTPPort == 0 {
			n.Endpoint.Type = "REST"
			if c.spec().Transport == "grpc" {
				n.Endpoint.Type = "GRPC"
			}
		}
	}
	n.Children = slices.Clone(n.Children)
	for i := range n.Children {
		n.Children[i] = c.normalGraph(n.Children[i], recorded)
	}
	return n
}

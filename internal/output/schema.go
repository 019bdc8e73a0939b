package output

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// schemaVersion changes only if a field is removed or changes its meaning. docs/output.schema.json describes these types.
const schemaVersion = 1

type head struct {
	SchemaVersion int       `json:"schemaVersion"`
	Type          string    `json:"type"`
	Time          time.Time `json:"time"`
	Namespace     string    `json:"namespace"`
	Name          string    `json:"name"`
}

func newHead(kind string, now time.Time, namespace, name string) head {
	return head{schemaVersion, kind, now.UTC(), namespace, name}
}

type appliedLine struct {
	head
	Kind      string `json:"kind"`
	Operation string `json:"operation"`
	Error     string `json:"error,omitempty"`
	DryRun    bool   `json:"dryRun,omitempty"`
}

type previewLine struct {
	head
	Message  string           `json:"message"`
	Changes  []status.Change  `json:"changes"`
	Effects  []effectBody     `json:"effects"`
	Warnings []status.Warning `json:"warnings"`
	Notes    []string         `json:"notes,omitempty"`
}

type effectBody struct {
	Action     string `json:"action"`
	Deployment string `json:"deployment"`
	Message    string `json:"message"`
}

type logLine struct {
	head
	ObjectKind string `json:"objectKind,omitempty"`
	Pod        string `json:"pod"`
	Container  string `json:"container"`
	Message    string `json:"message"`
}

type messageLine struct {
	head
	ObjectKind string        `json:"objectKind,omitempty"`
	Reason     status.Reason `json:"reason"`
	Message    string        `json:"message"`
	Details    []string      `json:"details,omitempty"`
	Next       string        `json:"next,omitempty"`
}

type transitionLine struct {
	head
	ObjectKind     string                 `json:"objectKind,omitempty"`
	Kind           tracker.TransitionKind `json:"kind"`
	ElapsedSeconds float64                `json:"elapsedSeconds"`
	Reason         status.Reason          `json:"reason"`
	Message        string                 `json:"message"`
	OperatorState  string                 `json:"operatorState"`
	Pods           status.Counts          `json:"pods"`
}

type releaseLine struct {
	head
	RolledBack bool         `json:"rolledBack"`
	Objects    []objectBody `json:"objects"`
	Next       []string     `json:"next"`
}

type objectBody struct {
	Kind      string       `json:"kind"`
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	State     report.State `json:"state"`
	Why       string       `json:"why,omitempty"`
}

func newReleaseLine(live *report.Live, now time.Time) releaseLine {
	line := releaseLine{
		head:       newHead("release", now, "", ""),
		RolledBack: live.RolledBack(),
		Objects:    []objectBody{},
		Next:       list(live.Next),
	}
	for _, o := range live.Objects {
		line.Objects = append(line.Objects, objectBody{o.Kind, o.Namespace, o.Name, o.State, o.Why})
	}
	return line
}

type resultLine struct {
	head
	resultBody
	Rollback *resultBody `json:"rollback,omitempty"`
	Undo     string      `json:"undo,omitempty"`
	// SinceServing is only in a one-shot status.
	SinceServing []status.Change `json:"sinceServing,omitempty"`
	// ExitCode is the whole command's.
	ExitCode int `json:"exitCode"`
}

type resultBody struct {
	Kind          string           `json:"kind"`
	CopyOf        string           `json:"copyOf,omitempty"`
	CanaryOf      string           `json:"canaryOf,omitempty"`
	Applied       bool             `json:"applied"`
	Changed       bool             `json:"changed"`
	Outcome       tracker.Outcome  `json:"outcome"`
	Reason        status.Reason    `json:"reason"`
	Message       string           `json:"message"`
	Next          string           `json:"next"`
	OperatorState string           `json:"operatorState"`
	Pods          status.Counts    `json:"pods"`
	ServingPods   int              `json:"servingPods"`
	Outage        string           `json:"outage,omitempty"`
	Predictors    []predictorBody  `json:"predictors,omitempty"`
	SpecWrite     writeBody        `json:"specWrite,omitzero"`
	Routes        []status.Route   `json:"routes,omitempty"`
	Problem       *problemBody     `json:"problem,omitempty"`
	Changes       []status.Change  `json:"changes"`
	Drift         []status.Drift   `json:"drift"`
	StalePods     []status.Pod     `json:"stalePods"`
	Predictions   []predictionBody `json:"predictions,omitempty"`
	Callers       []callersBody    `json:"callers,omitempty"`
	Canaries      []string         `json:"canaries,omitempty"`
	Flips         []flipBody       `json:"debouncedFlips"`
	Warnings      []status.Warning `json:"warnings"`
	Notes         []string         `json:"notes"`
	SkippedChecks []string         `json:"skippedChecks"`
	Durations     durationsBody    `json:"durations"`
}

type predictorBody struct {
	Name          string        `json:"name"`
	Traffic       int32         `json:"traffic"`
	Shadow        bool          `json:"shadow"`
	Nodes         []status.Node `json:"nodes"`
	Restarts      int32         `json:"restarts"`
	ServingPods   int           `json:"servingPods"`
	ServingModels []string      `json:"servingModels"`
}

func newPredictorBodies(now status.Report) []predictorBody {
	var all []predictorBody
	for _, p := range now.Predictors {
		own := status.Report{
			Deployments: slices.DeleteFunc(slices.Clone(now.Deployments), func(d status.Deployment) bool { return d.Predictor != p.Name }),
		}
		nodes := slices.DeleteFunc(slices.Clone(now.Nodes), func(n status.Node) bool { return n.Predictor != p.Name })
		serving := describe.Serving(own)
		all = append(all, predictorBody{
			p.Name, trafficOf(p, now), p.Shadow, list(nodes), describe.Restarts(own), len(serving), list(describe.Models(serving)),
		})
	}
	return all
}

type problemBody struct {
	Reason     status.Reason `json:"reason"`
	Message    string        `json:"message"`
	Predictor  string        `json:"predictor"`
	Deployment string        `json:"deployment"`
	Pod        string        `json:"pod"`
	Container  string        `json:"container"`
	Details    []string      `json:"details"`
	Events     []string      `json:"events"`
	Logs       []string      `json:"logs"`
	Since      time.Time     `json:"since,omitzero"`
}

type writeBody struct {
	Manager string    `json:"manager"`
	Time    time.Time `json:"time"`
}

type predictionBody struct {
	Pod            string                   `json:"pod"`
	Outcome        status.PredictionOutcome `json:"outcome"`
	Status         int                      `json:"status"`
	LatencySeconds float64                  `json:"latencySeconds"`
	Transport      string                   `json:"transport"`
	WhyREST        string                   `json:"whyREST,omitempty"`
	Requests       int                      `json:"requests"`
	Sent           int                      `json:"sent"`
}

func newPredictionBody(p status.Prediction) predictionBody {
	body := predictionBody{
		Pod: p.Pod, Outcome: p.Outcome, Status: p.Status, LatencySeconds: p.Latency.Round(time.Microsecond).Seconds(),
		Transport: "rest", WhyREST: p.WhyREST, Requests: max(p.Requests, p.OneOf, 1), Sent: p.Sent,
	}
	if p.OverGRPC {
		body.Transport = "grpc"
	}
	if p.Requests == 0 && p.Outcome != status.PredictionUnreachable {
		body.Sent = 1
	}
	return body
}

type flipBody struct {
	AtSeconds     float64 `json:"atSeconds"`
	LengthSeconds float64 `json:"lengthSeconds"`
	Cause         string  `json:"cause"`
}

type durationsBody struct {
	TotalSeconds       float64 `json:"totalSeconds"`
	ReconcilingSeconds float64 `json:"reconcilingSeconds"`
	UnreachableSeconds float64 `json:"unreachableSeconds"`
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// list keeps an empty list from becoming null, over which jq's .[] fails.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func newResultBody(r tracker.Result) resultBody {
	body := resultBody{
		Kind: kube.FromPublic(r.Kind, r.Namespace, r.Name).Kind, Applied: r.Applied, Changed: r.Changed, Outcome: r.Outcome,
		Reason: r.Reason, Message: r.Message, Next: r.Next,
		OperatorState: r.Report.Operator.State, Pods: r.Report.Counts, ServingPods: len(describe.Serving(r.Report)),
		SpecWrite: writeBody{r.Report.SpecWrite.Manager, r.Report.SpecWrite.Time.UTC()}, Routes: r.Report.Routes,
		Changes: list(r.Changes), Drift: list(r.Report.Drift), StalePods: list(r.Report.StalePods), Flips: []flipBody{},
		Warnings: list(r.Warnings), Notes: list(r.Report.Notes), SkippedChecks: list(r.Report.Skipped),
		Durations: durationsBody{seconds(r.Elapsed), seconds(r.Reconciling), seconds(r.Unreachable)},
	}
	if r.Kind == "" || r.Kind == kube.Copy {
		body.Predictors = newPredictorBodies(r.Report)
	}
	body.Callers = newCallersBodies(r.Report.Traffic)
	for _, pod := range r.Report.Canaries {
		body.Canaries = append(body.Canaries, pod.Name)
	}
	if r.Kind == kube.Canary {
		body.Kind, body.CanaryOf = sdep.Kind, r.Name
	}
	if r.Report.NotServing {
		body.Outage = describe.NotServing
	}
	if body.CopyOf = r.Report.CopyOf; r.Kind == kube.Copy {
		body.Kind, body.CopyOf = sdep.Kind, r.Name
	}
	for _, p := range r.Report.Predictions {
		if p.Outcome != "" {
			body.Predictions = append(body.Predictions, newPredictionBody(p))
		}
	}
	for _, flip := range r.Flips {
		body.Flips = append(body.Flips, flipBody{seconds(flip.At), seconds(flip.Length), flip.Cause})
	}
	if p := r.Problem; p != nil {
		body.Problem = &problemBody{
			p.Reason, p.Message, p.Predictor, p.Deployment, p.Pod, p.Container, list(p.Details), list(p.Events), list(p.Logs),
			describe.Began(*p).UTC(),
		}
	}
	return body
}

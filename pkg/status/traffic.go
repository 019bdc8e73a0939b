package status

import (
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Traffic is what callers' requests have got, by the executors' own counters. It leaves out the plugin's requests.
type Traffic struct {
	// Duration is for how long the requests have been counted.
	Duration   time.Duration      `json:"duration"`
	Predictors []PredictorTraffic `json:"predictors"`
	// Fault says why the counters of a new pod, or of all the old pods, could not be read in the last round.
	Fault string `json:"fault,omitempty"`
}

// PredictorTraffic compares the new pods of one predictor with the pods that callers knew before.
// Outside a wait, all of a predictor's pods count as new.
type PredictorTraffic struct {
	Predictor string `json:"predictor"`
	// Changed is set if the rollout gives the predictor new pods.
	Changed bool     `json:"changed,omitempty"`
	New     Requests `json:"new"`
	// Old is of the predictor OldPredictor. That is empty if there have been no pods to compare with.
	Old          Requests `json:"old,omitzero"`
	OldPredictor string   `json:"oldPredictor,omitempty"`
	// Together has the parts of New and Old that came while both sides served, with one entry for each ratio of pods.
	Together []Overlap `json:"together,omitempty"`
	// Pod is the new pod with the most errors, and Container is the one whose log is most likely to explain them.
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// An Overlap is what both sides got during the same time.
type Overlap struct {
	// Tenths is the new pods' share of all serving pods.
	Tenths int      `json:"tenths"`
	New    Requests `json:"new"`
	Old    Requests `json:"old"`
}

// Requests counts those for predictions.
type Requests struct {
	Total int `json:"total"`
	// ServerErrors are answers such as 500, and ClientErrors are answers such as 400.
	ServerErrors int `json:"serverErrors,omitempty"`
	ClientErrors int `json:"clientErrors,omitempty"`
	// Seconds sums up the latency of the good answers.
	Seconds float64 `json:"seconds,omitempty"`
	// BucketSeconds and BucketSquares sum up that latency and its square as the histogram's buckets have them.
	// They give its variance.
	BucketSeconds float64 `json:"bucketSeconds,omitempty"`
	BucketSquares float64 `json:"bucketSquares,omitempty"`
}

// Good returns the number of answers that were no error.
func (r Requests) Good() int { return r.Total - r.ServerErrors - r.ClientErrors }

// MeanLatency is that of the good answers, or zero.
func (r Requests) MeanLatency() time.Duration {
	return time.Duration(r.Seconds / float64(max(r.Good(), 1)) * float64(time.Second))
}

// Plus returns the sum of two counts.
func (r Requests) Plus(more Requests) Requests { return r.add(more, 1) }

// Minus returns what has been counted since an earlier count.
func (r Requests) Minus(earlier Requests) Requests { return r.add(earlier, -1) }

func (r Requests) add(other Requests, sign int) Requests {
	r.Total += sign * other.Total
	r.ServerErrors += sign * other.ServerErrors
	r.ClientErrors += sign * other.ClientErrors
	r.Seconds += float64(sign) * other.Seconds
	r.BucketSeconds += float64(sign) * other.BucketSeconds
	r.BucketSquares += float64(sign) * other.BucketSquares
	return r
}

// findCanaries returns the pods of copies that serve this model's callers for a while.
func (ev *evaluation) findCanaries() (canaries []Pod) {
	for _, pod := range ev.snapshot.Pods {
		if copyName := pod.Labels[sdep.CanaryLabel]; copyName != "" && ev.isBehindService(pod) && kube.IsActive(pod) {
			canaries = append(canaries, viewPod(pod))
			ev.note("pod " + pod.Name + " is a canary: it runs the release that is being tried as " + copyName +
				", and gets a share of the calls")
		}
	}
	return canaries
}

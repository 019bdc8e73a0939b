package describe

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// NotServing is how every view tells of an outage.
const NotServing = "no pod is serving"

// Pods yields each pod with its Deployment.
func Pods(r status.Report) iter.Seq2[status.Deployment, status.Pod] {
	return func(yield func(status.Deployment, status.Pod) bool) {
		for _, d := range r.Deployments {
			for _, rs := range d.ReplicaSets {
				for _, pod := range rs.Pods {
					if !yield(d, pod) {
						return
					}
				}
			}
		}
	}
}

func podsWhere(r status.Report, matches func(pod status.Pod, old bool) bool) (all []status.Pod) {
	for d, pod := range Pods(r) {
		if matches(pod, pod.Stale != "" || !d.CarriesSpec) {
			all = append(all, pod)
		}
	}
	return all
}

// Starting returns the new pods that are not ready yet.
func Starting(r status.Report) []status.Pod {
	return podsWhere(r, func(p status.Pod, old bool) bool { return !old && !p.Ready && !p.Terminating && !p.Finished })
}

// Serving returns the ready pods that callers can reach, of any spec.
func Serving(r status.Report) []status.Pod {
	return podsWhere(r, func(p status.Pod, _ bool) bool { return p.Ready && !p.Unreachable })
}

// StillServing returns those of them that run another spec.
func StillServing(r status.Report) []status.Pod {
	return podsWhere(r, func(p status.Pod, old bool) bool { return old && p.Ready && !p.Unreachable })
}

// Awaited returns the pod that the report's message is about, or the zero value.
func Awaited(r status.Report) status.Pod {
	for _, pod := range Starting(r) {
		if r.Activity != "" && pod.Activity == r.Activity {
			return pod
		}
	}
	for _, pod := range r.StalePods {
		if r.Awaiting == status.StalePods && !pod.Finished {
			return pod
		}
	}
	return status.Pod{}
}

// Restarts counts those of the pods that are alive.
func Restarts(r status.Report) (total int32) {
	for _, pod := range Pods(r) {
		if !pod.Finished {
			total += pod.Restarts
		}
	}
	return total
}

// Models lists what pods serve. A prepackaged server's image is the same for every model, so a modelUri comes first.
func Models(pods []status.Pod) []string {
	var models []string
	for _, pod := range pods {
		if model := cmp.Or(pod.ModelURI, pod.Image); model != "" && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models
}

// PodsWithModels returns "2 pods with gs://models/churn/1".
func PodsWithModels(pods []status.Pod) string {
	text, models := words.Count(len(pods), "pod"), Models(pods)
	if len(models) == 0 {
		return text
	}
	return text + " with " + words.Some(models, 3)
}

// ShortName leaves out the Deployment's name, with which a pod's starts.
func ShortName(pod status.Pod) string {
	if i := strings.LastIndex(pod.Name, "-"+pod.Hash+"-"); pod.Hash != "" && i > 0 {
		return "…" + pod.Name[i:]
	}
	return pod.Name
}

// Routes words a split of traffic that differs from the spec's.
func Routes(routes []status.Route) string {
	var all []string
	for _, r := range routes {
		text := fmt.Sprintf("%s gets %d%%", cmp.Or(r.Predictor, r.Service), r.Got)
		if r.Got != r.Want {
			text += fmt.Sprintf(" (spec: %d%%)", r.Want)
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

// TrueFirst orders by a flag.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// DeploymentOf returns the name of a pod's Deployment, or "" if the report has no such pod.
func DeploymentOf(report status.Report, pod string) string {
	for d, p := range Pods(report) {
		if p.Name == pod {
			return d.Name
		}
	}
	return ""
}

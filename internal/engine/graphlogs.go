package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// maxSuspects bounds the logs that are read for one bad prediction.
const maxSuspects = 12

var errorLine = regexp.MustCompile(`(?i)error|exception|traceback|panic`)

// logOfFailedNode goes by the logs of a graph's nodes, since the executor passes an error on without saying whose it is.
// A log that has the answer's message is the one; failing that, one with an error, and then that of the named container.
func logOfFailedNode(named cluster.Container, s status.Snapshot, p status.Problem, read func(cluster.Container) []string) []string {
	others, isCanary := canaryContainers(s, p.Pod)
	if !isCanary {
		others = graphContainers(s, p.Predictor)
	}
	others = slices.DeleteFunc(others, func(c cluster.Container) bool { return c == named })
	suspects := append([]cluster.Container{named}, others...)
	suspects = suspects[:min(len(suspects), maxSuspects)]
	logs := make([][]string, len(suspects))
	var group sync.WaitGroup
	for i, c := range suspects {
		group.Go(func() { logs[i] = read(c) })
	}
	group.Wait()
	hasMessage := func(line string) bool {
		return slices.ContainsFunc(p.Details, func(detail string) bool { return strings.Contains(line, detail) })
	}
	for _, tells := range []func(string) bool{hasMessage, errorLine.MatchString} {
		i := slices.IndexFunc(logs, func(lines []string) bool { return slices.ContainsFunc(lines, tells) })
		if i == 0 {
			break
		} else if i > 0 {
			return append(logs[i], fmt.Sprintf("(from container %s of pod %s)", suspects[i].Name, suspects[i].Pod))
		}
	}
	return logs[0]
}

// canaryContainers lists those beside the executor, if the pod is a canary. The live pods' logs say nothing about a canary.
func canaryContainers(s status.Snapshot, name string) (all []cluster.Container, isCanary bool) {
	for _, pod := range s.Pods {
		if pod.Name != name || pod.Labels[sdep.CanaryLabel] == "" {
			continue
		}
		for _, c := range pod.Spec.Containers {
			if c.Name != sdep.ExecutorContainer {
				all = append(all, cluster.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: c.Name})
			}
		}
		return all, true
	}
	return nil, false
}

// graphContainers lists the nodes of a predictor, in its up-to-date pods.
func graphContainers(s status.Snapshot, predictor string) (all []cluster.Container) {
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return nil
	}
	report := status.Evaluate(s, status.Options{})
	for _, pod := range s.Pods {
		w := sdep.Find(spec.Workloads(), describe.DeploymentOf(report, pod.Name))
		if w == nil || w.Predictor.Name != predictor ||
			slices.ContainsFunc(report.StalePods, func(stale status.Pod) bool { return stale.Name == pod.Name }) {
			continue
		}
		for _, c := range pod.Spec.Containers {
			if w.Predictor.Node(c.Name) != nil {
				all = append(all, cluster.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: c.Name})
			}
		}
	}
	return all
}

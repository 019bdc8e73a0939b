package kubelet

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func serveLog(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	name, query := r.PathValue("container"), r.URL.Query()
	status := containerStatus(pod, name)
	previous, restarted := query.Get("previous") == "true", status.LastTerminationState.Terminated != nil
	switch {
	case previous && !restarted:
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name), http.StatusBadRequest)
	case previous && status.State.Terminated != nil:
		// The kubelet keeps one dead container, and says so with status 200 when asked for the one before.
		fmt.Fprint(w, "unable to retrieve container logs for containerd://0123456789abcdef")
	case !restarted && status.State.Running == nil && status.State.Terminated == nil:
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", name, pod.Name), http.StatusBadRequest)
	default:
		lines := logLines(pod, status)
		lines = lines[len(lines)-atMost(query.Get("tailLines"), len(lines)):]
		var text strings.Builder
		for _, line := range lines {
			if query.Get("timestamps") == "true" {
				text.WriteString(time.Now().UTC().Format(time.RFC3339Nano) + " ")
			}
			text.WriteString(line + "\n")
		}
		fmt.Fprint(w, text.String()[:atMost(query.Get("limitBytes"), text.Len())])
	}
}

// atMost applies a query's limit, which the API server has validated, if there is one.
func atMost(limit string, size int) int {
	n, err := strconv.Atoi(limit)
	if err != nil {
		return size
	}
	return min(n, size)
}

func logLines(pod *corev1.Pod, status corev1.ContainerStatus) []string {
	const traceback = "Traceback (most recent call last):"
	switch m := marker(pod); {
	case m == "badpredict" && status.Name != executorContainer:
		return []string{traceback, "ValueError: " + wrongFeatures}
	case m == "picky" && status.Name != executorContainer:
		return []string{traceback, "ValueError: Input contains NaN"}
	case m == "bigmodel" && status.State.Running != nil && pod.Status.Phase == corev1.PodPending:
		var lines []string
		for percent := 0; percent <= min(4*int(time.Since(status.State.Running.StartedAt.Time).Seconds()), 100); percent += 4 {
			lines = append(lines, fmt.Sprintf("Transferred: %d%%", percent))
		}
		return lines
	case status.LastTerminationState.Terminated == nil && (status.State.Terminated == nil || status.State.Terminated.ExitCode == 0):
		return []string{"Starting " + status.Name, "Loaded /mnt/models/model.joblib"}
	default:
		return []string{traceback, "FileNotFoundError: /mnt/models/model.joblib"}
	}
}

package wait

import (
	"regexp"
	"slices"

	"example.com/kubectl-seldon/pkg/status"
)

// A copy needs room beside the live pods, which the release itself may not.
var (
	mayLackRoom = []status.Reason{status.VolumeMount, status.PodsForbidden, status.PodsEvicted, status.OperatorError, status.ProgressDeadlineExceeded}
	noRoom      = regexp.MustCompile(`cannot be scheduled|exceeded quota|Multi-Attach|[Pp]reempt`)
)

func lacksRoom(p *status.Problem) bool {
	return p != nil && (p.Reason == status.Unschedulable ||
		slices.Contains(mayLackRoom, p.Reason) && (noRoom.MatchString(p.Message) || slices.ContainsFunc(p.Details, noRoom.MatchString)))
}

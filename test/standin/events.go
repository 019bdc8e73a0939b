package standin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
)

// eventSink leaves out reportingComponent, as the operator's older client-go does: only source names the operator.
type eventSink struct{ record.EventSink }

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	event = event.DeepCopy()
	event.ReportingController = ""
	return s.EventSink.Create(event)
}

// announce records a Normal event on the sdep.
func (p *pass) announce(reason, format string, args ...any) {
	p.events.Eventf(p.stored, corev1.EventTypeNormal, reason, format, args...)
}

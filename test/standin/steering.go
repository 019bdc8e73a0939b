package standin

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Annotations on a Namespace with which a test steers the stand-in there. A change takes effect at once.
const (
	// Paused, when "true", makes it do nothing.
	Paused = "sandbox.test/paused"
	// Delay, a duration, is how long it takes to react to each new generation.
	Delay = "sandbox.test/delay"
	// Flip, a duration, is how long it reports a write conflict as Failed in each update, as operators before 1.3 do.
	Flip = "sandbox.test/flip"
	// Legacy, when "true", makes it leave no seldon.io/last-applied record and never recreate a Deployment, like 1.13.
	Legacy = "sandbox.test/legacy"
)

type steering struct {
	paused, legacy bool
	delay, flip    time.Duration
}

func steeringOf(namespace *corev1.Namespace) (steering, error) {
	duration := func(key string) (time.Duration, error) {
		text, ok := namespace.Annotations[key]
		if !ok {
			return 0, nil
		}
		d, err := time.ParseDuration(text)
		if err != nil {
			return 0, fmt.Errorf("annotation %s of namespace %s: %w", key, namespace.Name, err)
		}
		return d, nil
	}
	delay, delayErr := duration(Delay)
	flip, flipErr := duration(Flip)
	return steering{
		paused: namespace.Annotations[Paused] == "true" || namespace.Labels[labelController] != "",
		legacy: namespace.Annotations[Legacy] == "true",
		delay:  delay,
		flip:   flip,
	}, errors.Join(delayErr, flipErr)
}

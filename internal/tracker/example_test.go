package tracker_test

import (
	"fmt"
	"time"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

func ExampleTracker() {
	start := time.Now()
	t := tracker.New(tracker.Target{Namespace: "models", Name: "churn"}, nil, start, tracker.Options{Timeout: 20 * time.Second})
	snapshot := status.Snapshot{Outage: "the API server is down"}
	update := t.Observe(start, snapshot)
	for update.Result == nil {
		update = t.Observe(update.Wake, snapshot)
	}
	fmt.Println(update.Outcome, update.Reason, update.Elapsed)
	// Output: TimedOut Unreachable 20s
}

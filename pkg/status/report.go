package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
)

// A Report says where a rollout stands in one Snapshot.
type Report struct {
	// Available means that every pod runs the spec, that nothing else does, and that the operator agrees.
	Available bool
	// Awaiting and Message name the first thing that keeps it from being Available.
	Awaiting Reason
	Message  string
	// Activity is what an awaited pod is doing, or is empty. Message ends with it.
	Activity string
	// Next is advice for when that does not come. It may be empty.
	Next string

	// NotServing is set if a model that has served before has no ready pod that callers can reach, although its spec asks for one.
	NotServing bool
	// CopyOf names the model of which this is a copy, made by kubectl seldon try. Otherwise it is empty.
	CopyOf string
	// SpecWrite is the last write by a manager that owns a part of the spec. It is zero without managedFields.
	SpecWrite   Write
	Operator    Operator
	Predictors  []Predictor
	Nodes       []Node
	Deployments []Deployment
	Counts      Counts
	// StalePods includes evicted and completed pods, which are not waited for.
	StalePods []Pod
	Drift     []Drift
	// Routes has the actual split of traffic, if that differs from the spec's.
	Routes []Route
	// UnreadableShift is a kind of route that may not be read, if the last change may be a shift of traffic that shows nowhere else.
	UnreadableShift string
	// Unproven has the changes whose old and new results look alike, so that only time can settle them.
	Unproven []Drift
	// Predictions has an entry for each pod that is to be asked for one by now.
	Predictions []Prediction
	// Traffic is that of the Snapshot. Canaries are the pods of copies that are behind this model's Services.
	Traffic  *Traffic
	Canaries []Pod
	// Problems are in the order of how directly they name a cause.
	Problems []Problem
	Warnings []Warning
	Notes    []string
	// Skipped names the checks that could not be made.
	Skipped []string
}

// A Write says who wrote to an object, and when, to the second.
type Write struct {
	// Manager is the field manager, such as helm or kubectl-edit.
	Manager string
	Time    time.Time
}

// A Route is the percentage of traffic that one Service should get, and the one that it gets.
type Route struct {
	// Predictor is empty for one that has left the spec, or has become a shadow.
	Predictor string `json:"predictor"`
	Service   string `json:"service"`
	Want      int32  `json:"want"`
	Got       int32  `json:"got"`
}

// Operator is what is known of the operator's own view.
type Operator struct {
	// State and Description are the status as it stands, which may be about an earlier spec.
	State, Description string
	// Reacted is set once the operator has shown that it ran since the Origin.
	Reacted bool
	// Unseen is the time of a write to the spec that the operator shows no sign of having read, or zero.
	// The Report may be Available meanwhile, on pods that the operator is about to replace.
	Unseen time.Time
	// Doubt says why waiting a little does not settle Unseen or Report.Unproven. It is empty if it does.
	Doubt string
	// Silence names the likely causes while something is awaited from an operator that has not reacted.
	Silence string
}

// Predictor is one entry of spec.predictors.
type Predictor struct {
	Name    string
	Traffic int32
	Shadow  bool
}

// A Node is one of a predictor's graph that has a container, as the spec asks for it.
type Node struct {
	Predictor string `json:"-"`
	Name      string `json:"name"`
	// Image is empty for a prepackaged server until the operator has chosen it.
	Image    string `json:"image"`
	ModelURI string `json:"modelUri"`
}

// Counts sums up pods.
type Counts struct {
	// Wanted is the number of Ready pods that the wait asks for.
	Wanted int32 `json:"wanted"`
	// Updated pods run this spec and are not shutting down. Ready counts those of them that are ready.
	Updated int32 `json:"updated"`
	Ready   int32 `json:"ready"`
	// Old pods are alive and run anything else.
	Old int32 `json:"old"`
}

// A Deployment is one that the spec calls for, or that the SeldonDeployment still owns.
type Deployment struct {
	// Kind is set only for a plain workload, which is then the Report's one Deployment and gives its name to the one Predictor.
	Kind string
	Name string
	// Predictor is empty for a Deployment that has left the spec.
	Predictor string
	// Missing is set until it has been created.
	Missing  bool
	Deleting bool
	// CarriesSpec is set if its pod template is the one that the spec calls for.
	CarriesSpec bool
	Counts      Counts
	// ReplicaSets has the current one first, then the old ones that have pods.
	ReplicaSets []ReplicaSet
	// OldReplicaSets counts all but the current one, with or without pods.
	OldReplicaSets int
}

// A ReplicaSet is one version of a Deployment's pods.
type ReplicaSet struct {
	Name, Hash string
	// Current is set if its template equals the Deployment's.
	Current bool
	Pods    []Pod
}

// A Pod is a pod as kubectl would sum it up.
type Pod struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
	// Image is that of the first container, which is a model's where there is one.
	Image   string    `json:"image"`
	Created time.Time `json:"created"`
	// State is Ready, Terminating, or what keeps it from being ready.
	State       string `json:"state"`
	Restarts    int32  `json:"restarts"`
	Ready       bool   `json:"ready"`
	Terminating bool   `json:"terminating"`
	// Unreachable is set for a ready pod that answers no caller: no Service selects it, or another part of its graph is down.
	Unreachable bool `json:"-"`
	// Finished is set for an evicted or completed pod.
	Finished bool `json:"finished"`
	// Stale says why the pod is stale, and is empty if it is not.
	Stale string `json:"why,omitempty"`
	// Activity is what it is doing, such as "pulling image x", and Since when that began. A ready or finished pod has neither.
	Activity string    `json:"activity,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// Container is the one that it waits for, if any.
	Container string `json:"container,omitempty"`
	// ModelURI is what its first model initializer downloads, if it has one.
	ModelURI string `json:"modelUri,omitempty"`
	// LastCrash is when a container last ended in a series of short runs, or zero.
	LastCrash time.Time `json:"-"`
	// Failing is set while a container has failed, or cannot be pulled or created.
	Failing bool `json:"-"`
}

// Drift is one difference between the spec and an object. A side that has nothing there is empty.
type Drift struct {
	// Object is a kind and a name.
	Object string `json:"object"`
	Path   string `json:"path"`
	Want   string `json:"want"`
	Got    string `json:"got"`
}

// String names the difference, without its object.
func (d Drift) String() string {
	switch {
	case d.Want == "" && d.Got == "":
		return d.Path
	case d.Got == "" && d.Want == fieldpath.Hidden:
		return d.Path + " is missing"
	case d.Want == "" && d.Got == fieldpath.Hidden:
		return d.Path + " has a value that the spec does not ask for"
	case d.Got == "":
		return fmt.Sprintf("%s is missing, but the spec asks for %s", d.Path, d.Want)
	case d.Want == "":
		return fmt.Sprintf("%s is %s, which the spec does not ask for", d.Path, d.Got)
	case d.Want == d.Got: // both are masked
		return d.Path + " has another value than in the spec"
	default:
		return fmt.Sprintf("%s is %s, but the spec asks for %s", d.Path, d.Got, d.Want)
	}
}

// A Change is one thing that an apply changed in the spec. A side that has nothing there is empty.
type Change struct {
	Path string `json:"path"`
	From string `json:"from"`
	To   string `json:"to"`
}

// String names the change.
func (c Change) String() string {
	switch where, isRestart := strings.CutSuffix(c.Path, sdep.RestartPath); {
	case isRestart && c.To == "":
		return strings.TrimRight(cmp.Or(where, "spec"), ". ") + " loses the annotation from its last restart"
	case isRestart:
		return strings.TrimSpace(strings.TrimRight(strings.TrimSuffix(where, "spec."), ". ") + " restarted")
	case c.From+c.To == fieldpath.Elided && c.From == "":
		return c.Path + " added"
	case c.From+c.To == fieldpath.Elided:
		return c.Path + " removed"
	case c.From == "":
		return c.Path + " added: " + c.To
	case c.To == "":
		return c.Path + " removed: " + c.From
	case c.From == c.To: // both are masked
		return c.Path + " changed"
	default:
		return c.Path + ": " + c.From + " → " + c.To
	}
}

// Patience is the number of debounces for which a problem must last before it ends a wait.
type Patience int

// The degrees of patience.
const (
	Never        Patience = -1
	AtOnce       Patience = 0
	OneDebounce  Patience = 1
	SixDebounces Patience = 6
)

// A Problem is evidence against this spec.
type Problem struct {
	Reason Reason
	// Key is the same in every Report for as long as it is the same problem.
	Key      string
	Patience Patience
	// Vague is set while the cluster no longer shows the cause that an earlier Report may have had.
	Vague bool
	// Since is when the cluster's own timestamps say that it began, or zero.
	Since time.Time
	Tries Tries

	Message string
	// The objects that it is about, as far as it is about any.
	Predictor, Deployment, Pod, Container string
	// Restarts is the container's count. Crashed says that it has run, so that it has logs which bear on the problem.
	Restarts int32
	Crashed  bool
	// PreviousLogs says that those logs are the previous run's, since the container waits to start or runs again.
	PreviousLogs bool
	// ModelURI is what the container downloads, if it is a model initializer.
	ModelURI string
	Details  []string
	// PodEvents are the pod's last warnings, oldest first. Events has the same as "reason: message".
	PodEvents []Event
	Events    []string
	// Logs are the container's last lines. A Snapshot has none, so they are for the caller to fill in.
	Logs []string
	// Next is what to do about it.
	Next string
}

// Tries says how the cluster's own attempts stand. The kubelet and the controllers back off, and
// leave their last error in place meanwhile. With the zero value, only Patience counts.
type Tries struct {
	// Past is set if the last try was before the Origin. Such a problem ends no wait, but counts for a single look.
	Past bool
	// UnderWay is set during a new try. The problem's timer stands still, and it ends no wait.
	UnderWay bool
	// Needed is set if the cause may go away between tries, so that one must fail after the Patience has run out.
	Needed bool
	// LongestGap is how long that try may take to come, after which it is taken to have failed unseen. Zero is no limit.
	LongestGap time.Duration
	// First and Last are when tries failed, by the cluster's clock. Next is when another is due
	// or, while one is under way, by when it would have failed like the last. Each may be zero.
	First, Last, Next time.Time
}

// An Event is the reason and the message of a Kubernetes event.
type Event struct {
	Reason, Message string
}

// A Warning is worth knowing, and does not keep a rollout from being Available.
type Warning struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

func (o Options) shown(d fieldpath.Difference) fieldpath.Difference {
	if o.ShowEnvValues {
		return d
	}
	return redact.Difference(d)
}

// drift names the differences that are not ignored.
func (o Options) drift(object string, differences []fieldpath.Difference) []Drift {
	var all []Drift
	for _, d := range differences {
		if o.ignores(d.Path) {
			continue
		}
		d = o.shown(d)
		if d.Order {
			d.Want, d.Got = "the order "+d.Want, "in the order "+d.Got
		}
		all = append(all, Drift{Object: object, Path: d.Path, Want: d.Want, Got: d.Got})
	}
	return all
}

package status

// A Reason names what is awaited, what went wrong, or what is warned of. More may be added.
type Reason string

// What a rollout that has not converged still awaits.
const (
	NotApplied       Reason = "NotApplied"
	NotReconciled    Reason = "NotReconciled"
	PodsNotReady     Reason = "PodsNotReady"
	StalePods        Reason = "StalePods"
	OperatorNotReady Reason = "OperatorNotReady"
	NotPredicted     Reason = "NotPredicted"
	NotStable        Reason = "NotStable"
	JobNotComplete   Reason = "JobNotComplete"
)

// Problems that can end a wait.
const (
	SelectorImmutable        Reason = "SelectorImmutable"
	OperatorError            Reason = "OperatorError"
	OperatorBlocked          Reason = "OperatorBlocked"
	StuckAtZero              Reason = "StuckAtZero"
	SpecNotHonoured          Reason = "SpecNotHonoured"
	ProgressDeadlineExceeded Reason = "ProgressDeadlineExceeded"
	ImagePull                Reason = "ImagePull"
	ContainerConfig          Reason = "ContainerConfig"
	CrashLoop                Reason = "CrashLoop"
	OutOfMemory              Reason = "OutOfMemory"
	ModelDownload            Reason = "ModelDownload"
	BadPrediction            Reason = "BadPrediction"
	PodsForbidden            Reason = "PodsForbidden"
	PodsEvicted              Reason = "PodsEvicted"
	JobFailed                Reason = "JobFailed"
	NoEndpoints              Reason = "NoEndpoints"
)

// Problems that never end a wait by themselves, since autoscalers and big models are slow.
const (
	Unschedulable Reason = "Unschedulable"
	VolumeMount   Reason = "VolumeMount"
	ProbeFailing  Reason = "ProbeFailing"
	PodSandbox    Reason = "PodSandbox"
	ReadinessGate Reason = "ReadinessGate"
	RuntimeBusy   Reason = "RuntimeBusy"
)

// Warnings.
const (
	RewriteLoop    Reason = "RewriteLoop"
	MixedDigests   Reason = "MixedDigests"
	Restarting     Reason = "Restarting"
	ScaledToZero   Reason = "ScaledToZero"
	Recreate       Reason = "Recreate"
	ValueIgnored   Reason = "ValueIgnored"
	ForeignPods    Reason = "ForeignPods"
	OperatorSilent Reason = "OperatorSilent"
)

// Warnings that are given before an apply.
const (
	StaleExport      Reason = "StaleExport"
	NotWaitedFor     Reason = "NotWaitedFor"
	ConfigChanged    Reason = "ConfigChanged"
	MissingReference Reason = "MissingReference"
	ServiceRemoved   Reason = "ServiceRemoved"
	NeverCalled      Reason = "NeverCalled"
	Downtime         Reason = "Downtime"
	CapacityDrop     Reason = "CapacityDrop"
	EvictionBlocked  Reason = "EvictionBlocked"
)

// NoRoom is why the wait for a copy has timed out if the cluster, and not the model, kept it from starting.
const NoRoom Reason = "NoRoom"

// The verdicts on callers' requests, and on a canary.
const (
	ErrorRate Reason = "ErrorRate"
	TooSlow   Reason = "TooSlow"
	NoTraffic Reason = "NoTraffic"
	// CanaryServing is what is awaited while a canary has callers, and CanaryLost says that its pod has gone.
	CanaryServing Reason = "CanaryServing"
	CanaryLost    Reason = "CanaryLost"
)

// Why a wait lost its target.
const (
	SpecChanged Reason = "SpecChanged"
	Deleted     Reason = "Deleted"
)

// Why the job could not be done. Unreachable is also what a wait awaits during an outage.
const (
	Usage        Reason = "Usage"
	BadManifest  Reason = "BadManifest"
	Rejected     Reason = "Rejected"
	Forbidden    Reason = "Forbidden"
	NotFound     Reason = "NotFound"
	NotInstalled Reason = "NotInstalled"
	Unreachable  Reason = "Unreachable"
)

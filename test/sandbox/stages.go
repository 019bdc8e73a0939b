//go:build unix

package sandbox

import (
	"bytes"
	_ "embed"
	"fmt"
	"text/template"
)

//go:embed kwok.yaml.tmpl
var kwokTemplate string

// stage is one step in the life of a simulated pod.
type stage struct {
	Name string
	// Markers lists the sim-* markers that take this step, "ok" standing for none. Empty means all.
	Markers string
	// Policies lists the restart policies that take it. Empty means all.
	Policies string
	// From lists where the pod may stand: new, pulling, initializing, running, ready, or the reason why its container is not running.
	From string
	// Restarts, if set, is the restart count that the pod must have.
	Restarts string
	Millis   int
	// To is left empty for the start of a pull, which changes no status.
	To     podStatus
	Events []event
}

// podStatus gives container states as YAML, which may hold KWOK's template actions.
type podStatus struct {
	Phase string
	// Marked is the state of the containers that carry the marker, and Others that of the rest, if it differs.
	Marked, Others string
	// Init is the state of the init containers while they are not done. Last and Restart are then theirs.
	Init, Last string
	Restart    int
	Ready      bool
}

type event struct {
	Type, Reason, Message string
	// OfContainer ties the event to the container with the marker, which is $c in the message.
	OfContainer bool
}

// stop is the end of a deleted pod's containers, for the pods that are, or are not, marked sim-linger.
type stop struct {
	Name, Operator string
	Millis         int
}

func waiting(reason, message string) string {
	return fmt.Sprintf("{waiting: {reason: %s, message: '%s'}}", reason, message)
}

func terminated(reason string, code int) string {
	return fmt.Sprintf("{terminated: {reason: %s, exitCode: %d, startedAt: {{ Now | Quote }}, finishedAt: {{ Now | Quote }} }}", reason, code)
}

func stages() []stage {
	const (
		running  = "{running: {startedAt: {{ Now | Quote }} }}"
		pull     = `failed to pull and unpack image "{{ .image }}": failed to resolve reference "{{ .image }}": `
		noSecret = `secret "model-credentials" not found`
		crashing = "crash, crashonce, latecrash"
		// Those after ok differ only in what their model answers.
		healthy = "ok, badpredict, wrongpredict, slowpredict, once, warmup, nan, empty, refuse, hangup, picky, retrained, reshaped, laggy"
		// Only a Job's pods have a restart policy other than Always.
		restarts, finishes = "Always, OnFailure", "OnFailure, Never"
	)
	var (
		notFound    = waiting("ErrImagePull", "rpc error: code = NotFound desc = "+pull+"{{ .image }}: not found")
		timedOut    = waiting("ErrImagePull", pull+"failed to do request: net/http: TLS handshake timeout")
		pullBackOff = waiting("ImagePullBackOff", `Back-off pulling image "{{ .image }}"`)
		backOff     = waiting("CrashLoopBackOff", "back-off 10s restarting failed container={{ .name }} pod={{ $.metadata.name }}")
		failed, oom = terminated("Error", 1), terminated("OOMKilled", 137)

		started = podStatus{Phase: "Running", Marked: running}
		ready   = podStatus{Phase: "Running", Marked: running, Ready: true}

		completed = podStatus{Phase: "Succeeded", Marked: terminated("Completed", 0)}

		pulling    = event{"Normal", "Pulling", `Pulling image "{{ $c.image }}"`, true}
		pulled     = []event{{"Normal", "Pulled", `Successfully pulled image "{{ $c.image }}"`, true}}
		pullFailed = []event{pulling, {Type: "Warning", Reason: "Failed", Message: "Error: ErrImagePull"}}
		restarting = []event{{Type: "Warning", Reason: "BackOff", Message: "Back-off restarting failed container"}}
	)
	failure := func(message string) []event {
		return []event{{Type: "Warning", Reason: "Failed", Message: "Error: " + message}}
	}
	exited := func(state string) podStatus {
		return podStatus{Phase: "Failed", Marked: state, Others: completed.Marked}
	}
	stuck := func(state string) podStatus { return podStatus{Phase: "Pending", Marked: state, Others: running} }
	down := func(state, last string) podStatus {
		return podStatus{Phase: "Running", Marked: state, Others: running, Last: last}
	}
	restarted := func(last string) podStatus {
		return podStatus{Phase: "Running", Marked: running, Last: last, Restart: 1}
	}
	initializing := func(state, last string, restart int) podStatus {
		return podStatus{Phase: "Pending", Marked: waiting("PodInitializing", ""), Init: state, Last: last, Restart: restart}
	}
	// The kubelet seldom sees a container that exits at once as running: it alternates between terminated and waiting.
	crashedAgain := podStatus{Phase: "Running", Marked: failed, Others: running, Last: failed, Restart: 1}
	return []stage{
		{"create", "", "", "new", "", 100, podStatus{Phase: "Pending", Marked: waiting("ContainerCreating", "")}, nil},
		{"start", healthy + ", slow, linger, unready, oom, " + crashing, "", "ContainerCreating", "", 400, started, nil},
		{"ready", healthy + ", linger, flakypull, slowpull, bigmodel, latecrash", "", "running", "", 1000, ready, nil},
		{"slow", "slow", "", "running", "", 25000, ready, nil},
		{"complete", healthy + ", slow, linger, flakypull, slowpull, crashonce", finishes, "ready", "", 1000, completed, nil},

		{"missing", "missing", "", "ContainerCreating, ImagePullBackOff", "", 1500, stuck(notFound), pullFailed},
		{"flaky", "flakypull, slowpull", "", "ContainerCreating", "", 1000, stuck(timedOut), pullFailed},
		{"pull-backoff", "missing, flakypull, slowpull", "", "ErrImagePull", "", 1500, stuck(pullBackOff), failure("ImagePullBackOff")},
		{"retry", "flakypull", "", "ImagePullBackOff", "", 9000, podStatus{}, []event{pulling}},
		{"pulled", "flakypull", "", "pulling", "", 1000, started, pulled},
		{"slow-retry", "slowpull", "", "ImagePullBackOff", "", 1500, podStatus{}, []event{pulling}},
		{"slow-pulled", "slowpull", "", "pulling", "", 25000, started, pulled},
		{"nosecret", "nosecret", "", "ContainerCreating", "", 500, stuck(waiting("CreateContainerConfigError", noSecret)), failure(noSecret)},

		{"crash", "crash", restarts, "running", "", 700, down(failed, ""), nil},
		{"crash-once", "crashonce", restarts, "running", "0", 700, down(failed, ""), nil},
		{"recover", "crashonce", restarts, "running", "1", 1000, ready, nil},
		{"late-crash", "latecrash", restarts, "ready", "", 5000, down(failed, ""), nil},
		{"crash-backoff", crashing, restarts, "Error", "", 700, down(backOff, failed), restarting},
		{"crash-again", "crash", restarts, "CrashLoopBackOff", "", 3700, crashedAgain, nil},
		{"crash-restart", "crashonce, latecrash", restarts, "CrashLoopBackOff", "", 3000, restarted(failed), nil},
		{"fail", "crash, crashonce", "Never", "running", "", 700, exited(failed), nil},
		{"late-fail", "latecrash", "Never", "ready", "", 5000, exited(failed), nil},

		{"oom", "oom", restarts, "running", "", 700, down(oom, ""), nil},
		{"oom-backoff", "oom", restarts, "OOMKilled", "", 700, down(backOff, oom), restarting},
		{"oom-restart", "oom", restarts, "CrashLoopBackOff", "", 3000, restarted(oom), nil},
		{"oom-fail", "oom", "Never", "running", "", 700, exited(oom), nil},

		{"init-start", "nomodel, bigmodel", "", "ContainerCreating", "", 400, initializing(running, "", 0), nil},
		{"init-fail", "nomodel", "", "initializing", "", 700, initializing(failed, "", 0), nil},
		{"init-backoff", "nomodel", "", "Error", "", 700, initializing(backOff, failed, 0), restarting},
		{"init-fail-again", "nomodel", "", "CrashLoopBackOff", "", 3700, initializing(failed, failed, 1), nil},
		{"init-done", "bigmodel", "", "initializing", "", 25000, started, nil},
	}
}

func kwokConfig(kubelet port) ([]byte, error) {
	// KWOK's own templates use the usual braces.
	t, err := template.New("kwok.yaml").Delims("<<", ">>").Parse(kwokTemplate)
	if err != nil {
		return nil, err
	}
	var config bytes.Buffer
	err = t.Execute(&config, struct {
		Stages            []stage
		Stops             []stop
		Completed, Killed string
		KubeletPort       port
	}{stages(), []stop{{"stop", "NotIn", 1200}, {"linger", "In", 25000}}, terminated("Completed", 0), terminated("Error", 143), kubelet})
	return config.Bytes(), err
}

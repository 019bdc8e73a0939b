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
	// From lists where the pod may stand: new, running, ready, or the reason why its container is not running.
	From string
	// Restarts, if set, is the restart count that the pod must have.
	Restarts string
	Millis   int
	To       podStatus
	Event    *warning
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

type warning struct{ Reason, Message string }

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
	)
	var (
		notFound    = waiting("ErrImagePull", "rpc error: code = NotFound desc = "+pull+"{{ .image }}: not found")
		timedOut    = waiting("ErrImagePull", pull+"failed to do request: net/http: TLS handshake timeout")
		pullBackOff = waiting("ImagePullBackOff", `Back-off pulling image "{{ .image }}"`)
		backOff     = waiting("CrashLoopBackOff", "back-off 10s restarting failed container={{ .name }} pod={{ $.metadata.name }}")
		failed, oom = terminated("Error", 1), terminated("OOMKilled", 137)

		started = podStatus{Phase: "Running", Marked: running}
		ready   = podStatus{Phase: "Running", Marked: running, Ready: true}

		pullFailed = &warning{"Failed", "Error: ErrImagePull"}
		restarting = &warning{"BackOff", "Back-off restarting failed container"}
	)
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
	return []stage{
		{"create", "", "new", "", 100, podStatus{Phase: "Pending", Marked: waiting("ContainerCreating", "")}, nil},
		{"start", "ok, slow, linger, unready, oom, " + crashing, "ContainerCreating", "", 400, started, nil},
		{"ready", "ok, linger, flakypull, latecrash", "running", "", 1000, ready, nil},
		{"slow", "slow", "running", "", 25000, ready, nil},

		{"missing", "missing", "ContainerCreating, ImagePullBackOff", "", 1500, stuck(notFound), pullFailed},
		{"flaky", "flakypull", "ContainerCreating", "", 1000, stuck(timedOut), pullFailed},
		{"pull-backoff", "missing, flakypull", "ErrImagePull", "", 1500, stuck(pullBackOff), &warning{"Failed", "Error: ImagePullBackOff"}},
		{"pulled", "flakypull", "ImagePullBackOff", "", 10000, started, nil},
		{"nosecret", "nosecret", "ContainerCreating", "", 500, stuck(waiting("CreateContainerConfigError", noSecret)), &warning{"Failed", "Error: " + noSecret}},

		{"crash", "crash", "running", "", 700, down(failed, ""), nil},
		{"crash-once", "crashonce", "running", "0", 700, down(failed, ""), nil},
		{"recover", "crashonce", "running", "1", 1000, ready, nil},
		{"late-crash", "latecrash", "ready", "", 5000, down(failed, ""), nil},
		{"crash-backoff", crashing, "Error", "", 700, down(backOff, failed), restarting},
		{"crash-restart", crashing, "CrashLoopBackOff", "", 3000, restarted(failed), nil},

		{"oom", "oom", "running", "", 700, down(oom, ""), nil},
		{"oom-backoff", "oom", "OOMKilled", "", 700, down(backOff, oom), restarting},
		{"oom-restart", "oom", "CrashLoopBackOff", "", 3000, restarted(oom), nil},

		{"init-start", "nomodel", "ContainerCreating", "", 400, initializing(running, "", 0), nil},
		{"init-fail", "nomodel", "running", "", 700, initializing(failed, "", 0), nil},
		{"init-backoff", "nomodel", "Error", "", 700, initializing(backOff, failed, 0), restarting},
		{"init-restart", "nomodel", "CrashLoopBackOff", "", 3000, initializing(running, failed, 1), nil},
	}
}

func kwokConfig(containerLogPath string) ([]byte, error) {
	// KWOK's own templates use the usual braces.
	t, err := template.New("kwok.yaml").Delims("<<", ">>").Parse(kwokTemplate)
	if err != nil {
		return nil, err
	}
	var config bytes.Buffer
	err = t.Execute(&config, struct {
		Stages             []stage
		Completed, LogPath string
	}{stages(), terminated("Completed", 0), containerLogPath})
	return config.Bytes(), err
}

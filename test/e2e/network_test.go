//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"example.com/kubectl-seldon/test/sandbox"
	"example.com/kubectl-seldon/test/standin"
)

// quiet checks that client-go has kept its troubles to itself.
func (r result) quiet() {
	r.t.Helper()
	if r.stderr != "" {
		r.t.Fatalf("noise on stderr:\n%s", r.stderr)
	}
}

// heldUpgrade starts an upgrade through the proxy that the operator does not act on until release is called.
func (u *user) heldUpgrade(p *proxy, args ...string) (running *process, release func()) {
	u.t.Helper()
	u.deploy(model{})
	u.steer(standin.Paused, "true")
	running = p.user.start(append([]string{"apply", "--wait", "--verbose", "-f", u.manifest(model{tag: "2"})}, args...)...).prints("NotReconciled")
	return running, func() { u.steer(standin.Paused, "") }
}

func TestAPIServerRestartIsRiddenOut(t *testing.T) {
	u := soleUser(t)
	u.deploy(model{})
	p := u.start("apply", "--wait", "-f", u.manifest(model{tag: "2", replicas: 2})).prints("PodsNotReady")
	u.must(box.Kill(sandbox.APIServer))
	p.prints("the wait is paused")
	u.must(box.Restart(t.Context(), sandbox.APIServer))
	p.prints("answers again")
	// The cluster's own controllers back off for much longer.
	for _, part := range []sandbox.Part{sandbox.Node, sandbox.Controllers, sandbox.Operator} {
		u.must(box.Kill(part))
		u.must(box.Restart(t.Context(), part))
	}
	p.wait().exits(0).quiet()
	u.onlyRuns("2", 2)
}

func TestBrokenWatchesAreRiddenOut(t *testing.T) {
	type hook = func(http.ResponseWriter, *http.Request) bool
	for name, c := range map[string]struct {
		hook hook
		// shown is set if the fault is an outage.
		shown bool
	}{
		"503": {func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, 503, "ServiceUnavailable") }, true},
		"429": {func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Retry-After", "1")
			return refuse(w, 429, "TooManyRequests")
		}, true},
		"only the watch of pods": {func(w http.ResponseWriter, r *http.Request) bool {
			return isWatch(r) && strings.HasSuffix(r.URL.Path, "/pods") && refuse(w, 500, "InternalError")
		}, true},
		"410": {func(w http.ResponseWriter, r *http.Request) bool {
			if isWatch(r) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `{"type":"ERROR","object":`+statusJSON(410, "Expired")+"}\n")
			}
			return isWatch(r)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			p := u.proxy()
			running, release := u.heldUpgrade(p)
			var faults atomic.Int32
			p.intercept(func(w http.ResponseWriter, r *http.Request) bool { return c.hook(w, r) && faults.Add(1) > 0 })
			p.reset()
			u.until("it has met the fault twice", func() bool { return faults.Load() >= 2 })
			if c.shown {
				running.prints("the wait is paused")
				release()
				u.seldon("status", "-w", "churn").exits(0)
				if !running.running() {
					t.Fatalf("it decided during the outage:\n%s", running.output())
				}
			}
			p.heal()
			release()
			running.wait().exits(0).quiet()
			u.onlyRuns("2", 1)
		})
	}
}

func TestSilentConnectionIsNoticed(t *testing.T) {
	u := newUser(t)
	p := u.proxy()
	running, release := u.heldUpgrade(p)
	p.silence()
	release()
	running.wait().exits(0).quiet()
	u.onlyRuns("2", 1)
}

// A proxy may keep a connection alive and yet pass on no events. A Failed that cleared meanwhile must not count.
func TestDeafWatchCannotFailAHealthyRollout(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	u.steer(standin.Paused, "true")
	setState := func(state string) {
		u.kubectl("patch", "sdep", "churn", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status":{"state":%q,"description":"a hiccup"}}`, state))
	}
	setState("Failed")
	p := u.proxy()
	p.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if isWatch(r) {
			w.Header().Set("Content-Type", "application/json")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
		return isWatch(r)
	})
	trace := u.file("trace", "")
	running := p.user.start("status", "-w", "churn", "--debounce=10s", "--trace-file", trace).prints("a hiccup")
	setState("Available")
	running.wait().exits(0)
	u.seldon("replay", trace).exits(0)
}

func TestNoDebounceRunsDuringAnOutage(t *testing.T) {
	u := newUser(t)
	p := u.proxy()
	trace := u.file("trace", "")
	running := p.user.start("apply", "--wait", "--debounce=5s", "--timeout=20s", "--trace-file", trace, "-f", u.manifest(model{tag: "sim-missing"})).prints("ImagePull")
	p.intercept(func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, 503, "ServiceUnavailable") })
	p.reset()
	running.wait().exits(4).says("TimedOut after 20s (Unreachable)").quiet()
	u.seldon("replay", trace).exits(4).says("(Unreachable)")
}

func TestExpiredTokenIsRenewedByTheCredentialPlugin(t *testing.T) {
	u := newUser(t)
	p := u.proxy()
	token := u.file("token", "first")
	helper := u.file("login", `#!/bin/sh
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' "$(cat `+token+`)"`)
	p.user = p.user.withConfig(func(k *kubeconfig) { k.Token, k.Exec = "", execPlugin(helper) })
	accept := func(valid string) {
		p.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") != "Bearer "+valid {
				return refuse(w, 401, "Unauthorized")
			}
			r.Header.Set("Authorization", "Bearer "+box.Config().BearerToken)
			return false
		})
	}
	accept("first")
	running, release := u.heldUpgrade(p)
	u.must(os.WriteFile(token, []byte("second"), 0o600))
	accept("second")
	p.reset()
	release()
	running.wait().exits(0).quiet()
}

func TestCredentialPluginThatHangsDoesNotOutlastTheTimeout(t *testing.T) {
	u := newUser(t)
	login := u.file("login", "#!/bin/sh\nwhile kill -0 $PPID 2>/dev/null; do sleep 1; done")
	u.withConfig(func(k *kubeconfig) { k.Token, k.Exec = "", execPlugin(login) }).seldon("status", "-w", "churn", "--timeout=1s").exits(4)
}

func execPlugin(command string) *clientcmdapi.ExecConfig {
	return &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: command, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
}

func TestOIDCProviderIsKnown(t *testing.T) {
	u := newUser(t)
	p := u.proxy()
	const token = "e30.eyJleHAiOjk5OTk5OTk5OTl9.x" // it expires in 2286, so the issuer is never asked
	p.user.withConfig(func(k *kubeconfig) {
		k.Token, k.AuthProvider = "", &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{"idp-issuer-url": k.Server, "client-id": "test", "id-token": token}}
	}).seldon("status").exits(1).says("does not accept your credentials")
	if got := p.seen()[0].Header.Get("Authorization"); got != "Bearer "+token {
		t.Errorf("Authorization: %s", got)
	}
}

func TestRequestsAreFewNarrowAndFresh(t *testing.T) {
	u := newUser(t)
	u.deploy(model{replicas: 3})
	p := u.proxy()
	p.user.seldon("apply", "--wait", "--request-timeout=5s", "-f", u.manifest(model{replicas: 3, tag: "2"})).exits(0)
	watches, writes := 0, 0
	for _, r := range p.seen() {
		query := r.URL.Query()
		switch path := r.URL.Path; {
		case !strings.HasPrefix(r.UserAgent(), "kubectl-seldon/"):
			t.Errorf("the user agent is %s", r.UserAgent())
		case strings.Contains(path, "openapi"), strings.Contains(path, "/pods/"), query.Has("sendInitialEvents"), query.Get("resourceVersion") == "0":
			t.Errorf("unwanted request: %s", r.URL)
		case strings.HasSuffix(path, "/pods") && !strings.Contains(query.Get("labelSelector"), " in (churn"):
			t.Errorf("not narrowed: %s", r.URL)
		case isWatch(r):
			watches++
		case r.Method != http.MethodGet && !strings.HasSuffix(path, "selfsubjectaccessreviews"):
			writes++
		}
	}
	if watches > 15 || writes != 1 {
		t.Errorf("%d watches and %d writes, want at most 15 and just the apply", watches, writes)
	}
}

func isPatch(r *http.Request) bool { return r.Method == http.MethodPatch }

func TestApplyRetriesWhatPasses(t *testing.T) {
	for reason, code := range map[string]int{"Conflict": 409, "InternalError": 500} {
		t.Run(reason, func(t *testing.T) {
			u := newUser(t)
			u.deploy(model{})
			p := u.proxy()
			var attempts atomic.Int32
			p.intercept(func(w http.ResponseWriter, r *http.Request) bool {
				return isPatch(r) && attempts.Add(1) <= 2 && refuse(w, code, reason)
			})
			p.user.seldon("apply", "--wait", "-f", u.manifest(model{tag: "2"})).exits(0).quiet()
			u.onlyRuns("2", 1)
		})
	}
}

func TestApplyGivesUpOnAWebhookThatStaysDown(t *testing.T) {
	u := newUser(t)
	p := u.proxy()
	p.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "seldondeployments") && refuse(w, 500, "failed calling webhook")
	})
	p.user.seldon("apply", "--wait", "-f", u.manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", model{}, "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")).
		exits(1).says("(Rejected)", "Applied: configmap/a, configmap/b\n", "Not applied: seldondeployment.machinelearning.seldon.io/churn\n", "check that the operator")
}

func TestLostAnswerIsFoundOut(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	p := u.proxy()
	loseOne := func() {
		var lost atomic.Bool
		p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if isPatch(r) && !lost.Swap(true) {
				p.forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			return false
		})
	}
	loseOne()
	p.user.seldon("apply", "--wait", "-f", u.manifest(model{tag: "2"})).exits(0).says("was lost", "churn configured").omits("unchanged")
	u.onlyRuns("2", 1)

	loseOne()
	p.user.seldon("restart", "churn", "--wait").exits(0).omits("unchanged")
	if got := u.get("sdep/churn", "{.metadata.generation}"); got != "3" {
		t.Errorf("the generation is %s: the restart was not written exactly once", got)
	}

	arrived := make(chan struct{})
	p.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isPatch(r) {
			close(arrived)
			<-r.Context().Done()
		}
		return isPatch(r)
	})
	running := p.user.start("apply", "--wait", "-f", u.manifest(model{tag: "3"}))
	<-arrived
	running.signal(syscall.SIGINT).wait().exits(130).says("Perhaps applied: seldondeployment")
}

package rollout_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func withCanaryFor(long time.Duration) scene.Options {
	return scene.Atomically(tracker.Options{}).Canary(long)
}

// whileCanaryServes calls then with the canary's pod, a moment after it has been labelled.
func whileCanaryServes(s *scene.Scene, then func(pod *unstructured.Unstructured)) {
	var once sync.Once
	s.OnWrite(func(r fakeapi.Request, written *unstructured.Unstructured) {
		if r.Resource == "pods" {
			once.Do(func() { time.AfterFunc(time.Second, func() { then(written) }) })
		}
	})
}

func TestCanaryStopsWhatOnlyCallersShow(t *testing.T) {
	for next, says := range map[string]string{"model:picky": "ErrorRate", "model:strict": "ErrorRate", "model:slow": "TooSlow"} {
		scene.Simulate(t, func(s *scene.Scene) {
			callers, o := s.Released(image(s, "model:1")).Call("main"), withCanaryFor(5*time.Minute)
			o.Rules.Traffic.MaxSlowdown = 2
			leftNoCopy(s.Apply(o, image(s, next)).Gives(tracker.Failed).Says(says, "beside 2 live pods", "about 33%").Runs("model:1"))
			if got := callers.Got(); got.Total-got.Good() > 30 || s.Model().GetGeneration() != 1 || !s.Untouched || s.Results[0].Kind != kube.Canary {
				s.T.Errorf("callers got %+v; %+v", got, s.Summary)
			}
		})
	}
}

func TestFailedCanaryWithASeparateExecutorPointsAtTheModel(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		model := scene.Model{Spec: `annotations: {seldon.io/engine-separate-pod: "true"}`}
		callers := s.Released(s.Manifest(model)).Call("main")
		whileCanaryServes(s, func(canary *unstructured.Unstructured) {
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "model:picky"}}}}
			pod.Name = canary.GetName()
			for range 50 {
				callers.Send(pod)
			}
		})
		model.Image = "model:2"
		s.Apply(withCanaryFor(time.Minute), s.Manifest(model)).Gives(tracker.Failed)
		if p := s.Results[0].Problem; p.Container != "classifier" || !strings.Contains(p.Pod, "-try-") || !strings.Contains(p.Pod, "classifier") {
			s.T.Errorf("the log is that of %s in %s", p.Container, p.Pod)
		}
	})
}

func TestCanaryWithAnotherSettingForTLSIsRefused(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		s.Apply(withCanaryFor(time.Minute), s.Manifest(scene.Model{Predictor: "ssl: {certSecretName: cert}"}),
			s.Object(`{apiVersion: v1, kind: Secret, metadata: {name: cert}}`))
		leftNoCopy(s.Fails(trial.Unsafe).Says("TLS").Omits("serves as a canary"))
	})
}

func TestGoodCanaryIsDrainedAndThenReleased(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		var steps []string
		var start time.Time
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.IsWrite() && r.Verb != "create" && (r.Resource != "jobs" || r.Verb == "delete") {
				start = kube.Earlier(start, time.Now())
				steps = append(steps, fmt.Sprint(r.Verb, " ", r.Resource, " ", time.Since(start).Round(time.Second)))
			}
			return nil
		})
		leftNoCopy(s.Apply(withCanaryFor(time.Minute), image(s, "model:2")).Gives(tracker.Available).Omits("ForeignPods").Runs("model:2"))
		if want := []string{"patch pods 0s", "patch pods 1m0s", "delete jobs 1m3s", "patch seldondeployments 1m3s"}; !slices.Equal(steps, want) {
			s.T.Errorf("the writes were %q", steps)
		}
	})
}

func TestCanaryWithNoCallersProvesNothing(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call()
		leftNoCopy(s.Apply(withCanaryFor(time.Minute), image(s, "model:2")).Gives(tracker.TimedOut).Says("NoTraffic", "got 0 requests").HasImage("model:1"))
	})
}

func TestWithNoLivePodOrNoChangeThereIsNoCanary(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Call()
		s.Apply(withCanaryFor(time.Hour), image(s, "model:1")).Gives(tracker.Available).Says("there is no canary: no live pod")
		s.Apply(withCanaryFor(time.Hour), image(s, "model:1")).Gives(tracker.Available).Says("there is no canary: this release replaces no pod")
		// A new predictor gets no canary either, so its rollout needs requests of its own.
		s.Apply(withCanaryFor(time.Hour), withCanary(s, "model:2")).Gives(tracker.TimedOut).Says("NoTraffic")
	})
}

func TestNewPredictorBesideACanaryNeedsRequestsOfItsOwn(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		next := s.Manifest(scene.Model{Image: "model:2", Predictor: "traffic: 90"})
		addCanary(s, next, "model:2")
		s.Apply(withCanaryFor(time.Minute), next).Gives(tracker.TimedOut).Says("serves as a canary", "predictor canary gets no canary", "NoTraffic")
	})
}

func TestJobThatCallersHaveFailedFailsAgain(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:picky")).Call("main")
		s.Apply(withCanaryFor(time.Minute), image(s, "model:picky")).Gives(tracker.Failed).Says("ErrorRate").Wrote(0)
	})
}

func TestCanaryThatCannotBeJudgedDoesNotGoOnServing(t *testing.T) {
	isCanary := func(pod string) bool { return strings.Contains(pod, "-try-") }
	for name, pods := range map[string]func(string) bool{
		"the canary":    isCanary,
		"the live pods": func(pod string) bool { return !isCanary(pod) },
	} {
		t.Run(name, func(t *testing.T) {
			scene.Simulate(t, func(s *scene.Scene) {
				callers, start := s.Released(image(s, "model:1")).Call("main"), time.Now()
				time.AfterFunc(30*time.Second, func() { callers.CutOff(pods) })
				leftNoCopy(s.Apply(withCanaryFor(time.Hour), image(s, "model:2")).Gives(tracker.TimedOut).Says("Unreachable").HasImage("model:1"))
				if took := time.Since(start); took > 2*time.Minute {
					s.T.Errorf("it served for %s", took)
				}
			})
		})
	}
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main").CutOff(isCanary)
		leftNoCopy(s.Apply(withCanaryFor(time.Hour), image(s, "model:2")).Fails(status.Unreachable).Omits("serves as a canary"))
	})
}

func TestErrorsCountThatCameWhileTheCanaryCouldNotBeRead(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		callers := s.Released(image(s, "model:1")).Call("main")
		whileCanaryServes(s, func(*unstructured.Unstructured) {
			<-time.After(10 * time.Second)
			callers.CutOff(func(pod string) bool { return strings.Contains(pod, "-try-") })
			<-time.After(2 * time.Second)
			for _, pod := range s.Behind("churn-main") {
				pod.Spec.Containers[0].Image = "model:picky"
				for i := 0; i < 50 && pod.Labels[sdep.CanaryLabel] != ""; i++ {
					callers.Send(pod)
				}
			}
			<-time.After(2 * time.Second)
			callers.CutOff(nil)
		})
		s.Apply(withCanaryFor(time.Minute), image(s, "model:2")).Gives(tracker.Failed).Says("ErrorRate", "50 server errors")
	})
}

func TestCanaryLeavesBudgetsAloneAndIsTakenOutOfEveryService(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		model := scene.Model{Predictor: "labels: {team: risk, tier: gold}"}
		s.Released(s.Manifest(model)).Call("main")
		s.Put(s.Object(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {tier: gold}}}}`))
		s.Put(s.Object(`{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {team: risk}, ports: [{port: 8000, targetPort: 8000}]}}`))
		var labels []map[string]string
		s.OnWrite(func(r fakeapi.Request, written *unstructured.Unstructured) {
			if r.Resource == "pods" {
				labels = append(labels, written.GetLabels())
			}
		})
		model.Image = "model:2"
		s.Apply(withCanaryFor(time.Minute), s.Manifest(model)).Gives(tracker.Available)
		if in, out := labels[0], labels[1]; in["tier"] != "" || in["team"] != "risk" || out["team"] != "" || out[sdep.PredictorLabel] != "" {
			s.T.Errorf("it served with %v, and was left with %v", in, out)
		}
	})
}

func TestSignalTakesTheCanaryOutFirst(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		ctx, signal := context.WithCancel(s.T.Context())
		defer signal()
		signalled, behind := make(chan time.Time, 1), make(chan int, 1)
		whileCanaryServes(s, func(*unstructured.Unstructured) {
			signalled <- time.Now()
			signal()
			<-time.After(time.Millisecond)
			behind <- len(s.Behind("churn-main"))
		})
		s.ApplyUntil(ctx, withCanaryFor(time.Hour), image(s, "model:2")).Gives(tracker.Interrupted)
		if took, pods := time.Since(<-signalled), <-behind; took >= 5*time.Second || pods != 2 {
			s.T.Errorf("it took %s, and %d pods were behind the Service just after the signal", took, pods)
		}
		leftNoCopy(s.HasImage("model:1"))
	})
}

func TestCanaryThatCrashesOrGoesDoesNotPass(t *testing.T) {
	for says, happen := range map[string]func(*scene.Scene, *unstructured.Unstructured){
		"TimedOut CanaryLost": func(s *scene.Scene, pod *unstructured.Unstructured) { s.Delete(pod) },
		"Failed CrashLoop": func(s *scene.Scene, pod *unstructured.Unstructured) {
			containers, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "status", "containerStatuses")
			containers.([]any)[0].(map[string]any)["restartCount"] = int64(1)
			s.Put(pod)
		},
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(image(s, "model:1")).Call("main")
			whileCanaryServes(s, func(pod *unstructured.Unstructured) { happen(s, pod) })
			leftNoCopy(s.Apply(withCanaryFor(time.Minute), image(s, "model:2")).Says(says).HasImage("model:1"))
		})
	}
}

func TestNoCanaryServesIfTheTimeThatIsLeftCannotSuffice(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		o := scene.Atomically(tracker.Options{Timeout: time.Minute}).Canary(time.Minute)
		leftNoCopy(s.Apply(o, image(s, "model:2")).Says("--canary").Omits("serves as a canary").HasImage("model:1"))
	})
}

func TestCanaryIsWhatTheLivePodsAreAndNobodysPod(t *testing.T) {
	const pod = `lifecycle: {preStop: {exec: {command: [drain]}}}`
	scene.Simulate(t, func(s *scene.Scene) {
		model := scene.Model{Predictor: "labels: {team: risk, version: v1}", Container: pod, Graph: "type: MODEL, logger: {mode: all}", Pod: "terminationGracePeriodSeconds: 40"}
		s.Released(s.Manifest(model)).Call("main")
		model.Image, model.Predictor = "model:2", "labels: {team: risk, version: v2}"
		whileCanaryServes(s, func(pod *unstructured.Unstructured) {
			labels, owners := pod.GetLabels(), pod.GetOwnerReferences()
			if labels["version"] != "v1" || labels[sdep.IDLabel] != "churn" || labels["pod-template-hash"] != "" || !strings.Contains(labels["seldon-app-svc-classifier"], "-try-") {
				s.T.Errorf("its labels are %v", labels)
			}
			if len(owners) != 1 || owners[0].Kind != kube.Job {
				s.T.Errorf("its owners are %v", owners)
			}
			copied := fmt.Sprint(s.All("seldondeployments")[1].Object["spec"])
			for _, kept := range []string{"logger", "preStop", "terminationGracePeriodSeconds:40"} {
				if !strings.Contains(copied, kept) {
					s.T.Errorf("the copy lacks %s", kept)
				}
			}
			o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}}
			fleet, err := rollout.Status(s.T.Context(), rollout.Command{Client: s.Client()}, o, false)
			if row := fleet.Rows[0]; err != nil || row.Outcome != tracker.Available || len(row.Report.Canaries) != 1 || len(row.Warnings) > 0 {
				s.T.Errorf("status gives %+v and %v", row.Result, err)
			}
		})
		s.Apply(withCanaryFor(30*time.Second), s.Manifest(model)).Gives(tracker.Available)
	})
}

func networkPolicy(spec string) string {
	return `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: guard}, spec: ` + spec + `}`
}

func TestCanaryThatCouldNotServeAsTheLivePodsDoIsRefused(t *testing.T) {
	const (
		ofNode   = `{matchLabels: {seldon-app-svc-classifier: churn-main-classifier}}`
		byTeam   = `{apiVersion: v1, kind: Service, metadata: {name: direct}, spec: {selector: {team: risk}, ports: [{port: 9000}]}}`
		separate = `annotations: {seldon.io/engine-separate-pod: "true"}`
	)
	istio := func(kind string) string {
		return `{apiVersion: security.istio.io/v1beta1, kind: ` + kind + `, metadata: {name: guard}, spec: {selector: ` + ofNode + `}}`
	}
	for name, c := range map[string]struct {
		around []string
		// spec is that of both versions, and next that of the release alone.
		spec, next, says string
	}{
		"a policy on a label that it can take": {around: []string{networkPolicy(`{podSelector: {matchLabels: {seldon-deployment-id: churn, team: risk}}}`)}},
		"a policy on all pods":                 {around: []string{networkPolicy(`{podSelector: {}}`)}},
		"a Service that it can stay out of":    {around: []string{byTeam}},
		"a policy on a label that it cannot":   {around: []string{networkPolicy(`{podSelector: ` + ofNode + `}`)}, says: "NetworkPolicy guard"},
		"a policy that names it as a peer":     {around: []string{networkPolicy(`{podSelector: {matchLabels: {app: db}}, ingress: [{from: [{podSelector: ` + ofNode + `}]}]}`)}, says: "NetworkPolicy guard"},
		"an AuthorizationPolicy":               {around: []string{istio("AuthorizationPolicy")}, says: "AuthorizationPolicy guard"},
		"a PeerAuthentication":                 {around: []string{istio("PeerAuthentication")}, says: "PeerAuthentication guard"},
		"a policy on the label of a Service":   {around: []string{byTeam, networkPolicy(`{podSelector: {matchLabels: {team: risk}}}`)}, says: "NetworkPolicy guard"},
		"a policy on another pod of the graph": {around: []string{networkPolicy(`{podSelector: {matchLabels: {seldon-deployment-id: churn}}}`)}, spec: separate, says: "NetworkPolicy guard"},
		"a Service that passes the executor by": {says: "Service direct", around: []string{
			`{apiVersion: v1, kind: Service, metadata: {name: direct}, spec: {selector: {seldon-app: churn-main}, ports: [{port: 9000}]}}`}},
		"a policy on the executor's pod of a graph": {around: []string{networkPolicy(`{podSelector: {matchLabels: {seldon-app: churn-main}}}`)}, spec: separate},
		"another protocol":                          {next: "protocol: v2", says: "speaks the v2 protocol"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.Simulate(t, func(s *scene.Scene) {
				s.Released(s.Manifest(scene.Model{Predictor: "labels: {team: risk}", Spec: c.spec})).Call("main")
				for _, object := range c.around {
					s.Put(s.Object(object))
				}
				s.Apply(withCanaryFor(10*time.Second), s.Manifest(scene.Model{Image: "model:2", Predictor: "labels: {team: risk}", Spec: cmp.Or(c.next, c.spec)}))
				if c.says == "" {
					s.Gives(tracker.Available).Says("serves as a canary")
				} else {
					s.Fails(trial.Unsafe).Says(c.says).Wrote(0)
				}
			})
		})
	}
}

func TestCanaryNeedsToReadThePolicies(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Deny(func(need cluster.Need) bool {
			return strings.HasSuffix(need.Resource.Resource, "policies") || need.Verb == "patch" && need.Resource.Resource == "pods"
		})
		s.Apply(withCanaryFor(time.Minute), image(s, "model:2")).Fails(status.Forbidden).Says("networkpolicies", "authorizationpolicies", "patch pods").Wrote(0)
	})
}

func TestReplayOfACanaryGivesItsVerdict(t *testing.T) {
	for next, want := range map[string]tracker.Outcome{"model:picky": tracker.Failed, "model:2": tracker.Available} {
		path := filepath.Join(t.TempDir(), "trace")
		var live report.Result
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(image(s, "model:1")).Call("main")
			o := withCanaryFor(20*time.Second + time.Second/2)
			o.Trace, s.Err = trace.Create(s.T.Context(), path, false)
			s.Delay(time.Millisecond, scene.Verb("list")) // a trace tells the rounds of a wait apart by their times
			live = s.Apply(o, image(s, next)).Gives(want).Results[0]
			if err := o.Trace.Close(); err != nil {
				s.T.Fatal(err)
			}
		})
		got := replay(t, path).Gives(want).Results[0]
		if got.Key() != live.Key() || got.Message != live.Message || !slices.Equal(describe.Callers(got.Report.Traffic), describe.Callers(live.Report.Traffic)) {
			t.Errorf("replayed as %+v", got)
		}
	}
}

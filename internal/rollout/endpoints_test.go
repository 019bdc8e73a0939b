package rollout_test

import (
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// renamed gives the Deployment another name, and so its pods another label app.
var renamed = scene.Model{Image: "model:2", Component: "metadata: {name: scorer}"}

// front returns a Service of the user's own.
func front(s *scene.Scene, labels, selector string) *unstructured.Unstructured {
	return s.Object(`{apiVersion: v1, kind: Service, metadata: {name: front, labels: {` + labels + `}}, spec: {selector: {` + selector + `}, ports: [{port: 8000}]}}`)
}

func TestServiceInTheManifestsMustStillSelectThePods(t *testing.T) {
	const byApp, byPredictor = "app: churn-main-0-classifier", "seldon-app: churn-main"
	for name, c := range map[string]struct{ was, is, says string }{
		"the label changes":      {was: byApp, is: byApp, says: "it selects the label app=churn-main-0-classifier, and the pods have app=churn-main-0-scorer"},
		"a mistyped selector":    {was: byPredictor, is: "seldon-app: churn-mian", says: "seldon-app=churn-mian"},
		"a label that none has":  {was: byPredictor, is: byPredictor + ", tier: gold", says: "tier=gold, which the pods lack"},
		"a label that stays":     {was: byPredictor, is: byPredictor},
		"it follows the label":   {was: byApp, is: "app: churn-main-0-scorer"},
		"it is someone else's":   {was: "app: shop", is: "app: shop"},
		"it moves to other pods": {was: byApp, is: "seldon-app: fraud-main"},
	} {
		for _, mayList := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				scene.Simulate(t, func(s *scene.Scene) {
					s.Released(front(s, "", c.was), s.Manifest(scene.Model{}), s.Manifest(scene.Model{Name: "fraud"}))
					s.Refuse(http.StatusForbidden, "no", func(r fakeapi.Request) bool {
						return !mayList && r.Resource == "services" && (r.Verb == "list" || r.Verb == "watch")
					})
					s.Apply(scene.Atomically(tracker.Options{}), front(s, "", c.is), s.Manifest(renamed))
					if c.says == "" {
						s.Gives(tracker.Available).Omits("NoEndpoints")
						return
					}
					s.Gives(tracker.Failed).Says("Failed NoEndpoints", c.says, "rollback Available").HasImage("model:1")
				})
			})
		}
	}
}

func TestServiceThatTheOperatorWouldDeleteRefusesARollbackMode(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(front(s, "", "seldon-app: churn-main"), s.Manifest(scene.Model{}))
		labelled, next := front(s, "seldon-deployment-id: churn", "seldon-app: churn-main"), s.Manifest(scene.Model{Image: "model:2"})
		const says = "Failed NoEndpoints the operator deletes Service front"
		s.Apply(scene.Atomically(tracker.Options{}), labelled, next).Gives(tracker.Failed).Says(says).Wrote(0)
		s.Forget().Apply(scene.Waiting(tracker.Options{}), labelled, next).Gives(tracker.Failed).Says(says).HasImage("model:2")
	})
}

func TestServiceThatIsDeletedDuringTheWaitFailsIt(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		service := front(s, "", "seldon-app: churn-main")
		s.Released(service, s.Manifest(scene.Model{}))
		time.AfterFunc(time.Second, func() {
			if err := s.Client().Core.Services(s.Key.Namespace).Delete(s.T.Context(), "front", metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
		})
		s.Apply(scene.Waiting(tracker.Options{}), service, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Failed).Says("Service front does not exist")
	})
}

func TestRetryAndLateWaitNoticeAnEmptyService(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		service, next := front(s, "", "tier: gold"), s.Manifest(scene.Model{Predictor: "labels: {tier: silver}"})
		s.Released(service, s.Manifest(scene.Model{Predictor: "labels: {tier: gold}"}))
		s.Apply(scene.Options{}, service, next).Gives()
		<-time.After(time.Minute)

		waiting, manifests := scene.Waiting(tracker.Options{}), s.Manifests(service, next)
		s.Forget().Apply(waiting, service, next).Gives(tracker.Failed).Says("Failed NoEndpoints")
		s.Forget().Ended(rollout.Watch(s.T.Context(), s.Command(waiting), rollout.StatusOptions{Manifests: &manifests})).Gives(tracker.Failed).Says("Failed NoEndpoints")
		waiting.Rules.IgnoreFields = []string{"endpoints[front]"}
		s.Forget().Apply(waiting, service, next).Gives(tracker.Available).Omits("NoEndpoints")
	})
}

func TestDiscardedValueRefusesBeforeTheFirstWrite(t *testing.T) {
	for says, next := range map[string]scene.Model{
		"keeps its cluster IP": {Spec: "annotations: {seldon.io/headless-svc: 'true'}"},
		"env[PREDICTOR_ID]":    {Container: "env: [{name: PREDICTOR_ID, value: other}]"},
		"endpoint.httpPort":    {Graph: "endpoint: {httpPort: 8080}"},
		"gives for replicas":   {Component: "replicas: 2, hpaSpec: {maxReplicas: 3}"},
		"labels[seldon-app]":   {Predictor: "labels: {seldon-app: other}"},
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(s.Manifest(scene.Model{}))
			s.Apply(scene.Waiting(tracker.Options{}).FailingOn(status.ValueIgnored), s.Manifest(next)).Gives(tracker.Failed).Says(says).Wrote(0)
		})
	}
}

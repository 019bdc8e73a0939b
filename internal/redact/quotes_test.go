package redact_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

func TestEveryQuoteOfAnUpdateIsMaskedInACopy(t *testing.T) {
	const secret = "hunter2-hunter2"
	build := func(text string) tracker.Update {
		problem := status.Problem{Pod: secret, Message: text, Details: []string{text}, Events: []string{text}, PodEvents: []status.Event{{Message: text}}, ModelURI: text}
		report := status.Report{Message: text, Activity: text, Operator: status.Operator{Description: text}, Problems: []status.Problem{problem}}
		return tracker.Update{Name: secret, Message: text, Report: report, Problems: []tracker.Pending{{Problem: problem}}, Transitions: []tracker.Transition{{Message: text}},
			Result: &tracker.Result{Message: text, Report: report, Problem: &problem, Flips: []tracker.Flip{{Cause: text}}}}
	}
	masker := redact.New(&unstructured.Unstructured{Object: map[string]any{"kind": "Secret", "stringData": map[string]any{"key": secret}}})
	original := build(secret)
	if got := redact.Quotes(masker, original); !reflect.DeepEqual(got, build(fieldpath.Hidden)) {
		t.Errorf("names must stay, and all else be masked: %+v\n%+v", got, got.Result)
	}
	if !reflect.DeepEqual(original, build(secret)) {
		t.Errorf("the original has changed: %+v", original)
	}
}

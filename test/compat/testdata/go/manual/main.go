// This program uses the Go names that the manual of the last release shows. It is compiled, and never run.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

func main() {
	var answer, previous *unstructured.Unstructured
	target, err := wait.Written(answer, previous)
	if err != nil {
		panic(err)
	}
	target.Predict = &wait.Request{Request: []byte("{}")}
	result, err := wait.For(context.Background(), &rest.Config{}, target, wait.Options{Timeout: 30 * time.Minute})
	if forbidden, ok := errors.AsType[*wait.ForbiddenError](err); ok {
		fmt.Println(forbidden.Missing)
	}
	fmt.Println(result.Outcome == wait.Available, status.Evaluate(status.Snapshot{}, status.Options{}).Available)
}

package wait_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"example.com/kubectl-seldon/pkg/wait"
)

// To wait for a write of your own, make the Target with [wait.Written], as the program in examples/go does.
func ExampleFor() {
	config, err := clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
	if err != nil {
		log.Fatal(err)
	}
	result, err := wait.For(context.Background(), config, wait.Target{Namespace: "models", Name: "churn"}, wait.Options{Timeout: 30 * time.Minute})
	if err != nil {
		log.Fatalf("%v; next: %s", err, result.Next)
	}
	fmt.Println(result.Message)
}

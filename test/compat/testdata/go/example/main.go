// This program points a SeldonDeployment at another model, and waits until that is rolled out:
//
//	go run ./examples/go churn gs://models/churn/2
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/kubectl-seldon/pkg/wait"
)

var sdeps = schema.GroupVersionResource{Group: "machinelearning.seldon.io", Version: "v1", Resource: "seldondeployments"}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: NAME MODEL_URI")
	}
	if err := deploy(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func deploy(ctx context.Context, name, uri string) error {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, configErr := kubeconfig.ClientConfig()
	namespace, _, namespaceErr := kubeconfig.Namespace()
	if err := errors.Join(configErr, namespaceErr); err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	models := client.Resource(sdeps).Namespace(namespace)

	previous, err := models.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/predictors/0/graph/modelUri", "value": %q}]`, uri)
	answer, err := models.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return err
	}

	// The objects of a typed clientset do as well.
	target, err := wait.Written(answer, previous)
	if err != nil {
		return err
	}
	result, err := wait.For(ctx, config, target, wait.Options{Timeout: 30 * time.Minute}, func(u wait.Update) {
		for _, t := range u.Transitions {
			fmt.Println(t.Message)
		}
	})
	if err != nil {
		return err // result has the outcome, the reason and the failing container's last log lines
	}
	fmt.Println(result.Outcome, "after", result.Elapsed.Round(time.Second))
	return nil
}

// Command renderings records what a real operator makes of each spec in a file of cases, as test data:
//
//	SELDON_OPERATOR=... go run ./test/cmd/sandbox run -- go run ./test/cmd/renderings CASES OUTPUT
package main

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/tracetest"
)

func main() {
	if len(os.Args) != 3 || os.Getenv("KUBECONFIG") == "" {
		log.Fatal("usage: KUBECONFIG=FILE renderings CASES OUTPUT")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, casesFile, output string) error {
	all, err := readCases(casesFile)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return err
	}
	namespace, err := podlessNamespace(ctx, client)
	if err != nil {
		return err
	}
	var accepted []tracetest.Rendering
	for _, r := range all {
		if _, err := client.Dynamic.Resource(sdep.Resource).Namespace(namespace).Create(ctx, r.SeldonDeployment, metav1.CreateOptions{FieldValidation: "Strict"}); err != nil {
			log.Printf("left out %s %s: %v", r.Base, r.Field, err)
			continue
		}
		accepted = append(accepted, r)
	}
	watcher := watch.New(client, watch.Scope{Namespace: namespace})
	err = wait.PollUntilContextTimeout(ctx, 15*time.Second, 30*time.Minute, false, func(ctx context.Context) (bool, error) {
		err := watcher.ListOnce(ctx)
		for _, key := range watcher.Store.SeldonDeployments() {
			if watcher.Store.Find(key).Object["status"] == nil {
				return false, err
			}
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return write(output, accepted, watcher.Store, namespace)
}

func podlessNamespace(ctx context.Context, client *cluster.Client) (string, error) {
	name := metav1.ObjectMeta{Name: "renderings-" + rand.String(4)}
	if _, err := client.Core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: name}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	none := corev1.ResourceList{"count/replicasets.apps": resource.MustParse("0")}
	_, err := client.Core.ResourceQuotas(name.Name).Create(ctx, &corev1.ResourceQuota{ObjectMeta: name, Spec: corev1.ResourceQuotaSpec{Hard: none}}, metav1.CreateOptions{})
	return name.Name, err
}

func write(path string, all []tracetest.Rendering, objects *store.Store, namespace string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	zip, err := gzip.NewWriterLevel(file, gzip.BestCompression)
	if err != nil {
		return err
	}
	for _, r := range all {
		snapshot := objects.Snapshot(kube.ModelKey(namespace, r.SeldonDeployment.GetName()))
		if state, _, _ := unstructured.NestedString(snapshot.SeldonDeployment.Object, "status", "state"); state == sdep.StateFailed {
			log.Printf("left out %s %s: %v", r.Base, r.Field, snapshot.SeldonDeployment.Object["status"].(map[string]any)["description"])
			continue
		}
		r.SeldonDeployment = snapshot.SeldonDeployment
		for _, d := range snapshot.Deployments {
			delete(d.Annotations, drift.LastAppliedAnnotation) // the template must speak for itself
			d.Status.Reset()
			r.Deployments = append(r.Deployments, d)
		}
		for _, other := range snapshot.Others {
			if other.GetKind() != drift.Service && other.GetKind() != drift.VirtualService {
				r.Others = append(r.Others, other)
			}
		}
		if err := json.NewEncoder(zip).Encode(r); err != nil {
			return fmt.Errorf("%s %s: %w", r.Base, r.Field, err)
		}
	}
	return errors.Join(zip.Close(), file.Close())
}

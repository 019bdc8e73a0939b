//go:build unix

// Package e2e runs the built plugin, through a real kubectl, against the sandbox.
package e2e

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/test/sandbox"
)

// patience bounds every wait of a test. It is never waited out when the test passes.
const patience = 3 * time.Minute

var (
	box    *sandbox.Sandbox
	client kubernetes.Interface
	// root is the module's folder, and plugin the binary, in a folder of its own.
	root, plugin string
	namespaces   atomic.Int32
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped with -short: these tests start a cluster")
		return
	}
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	root, err = sandbox.ModuleRoot()
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "seldon-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	plugin = filepath.Join(dir, "kubectl-seldon")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", plugin, filepath.Join(root, "cmd", "seldonctl")).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building the plugin: %w\n%s", err, out)
	}
	box, err = sandbox.Start(context.Background(), sandbox.Options{})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	rest.SetDefaultWarningHandler(rest.NoWarnings{}) // the server warns of the executor's ports at each write to a Deployment
	client, err = kubernetes.NewForConfig(box.Config())
	if err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// A user works in a namespace of their own, with a kubeconfig that points at it.
type user struct {
	t          testing.TB
	namespace  string
	kubeconfig string
	// env is added to the environment of commands, and stdin is their input.
	env   []string
	stdin string
}

// newUser also makes the test parallel.
func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return soleUser(t)
}

// soleUser is for tests that disturb the whole cluster, and for benchmarks.
func soleUser(t testing.TB) *user {
	t.Helper()
	u := &user{t: t, namespace: fmt.Sprintf("test-%d", namespaces.Add(1))}
	_, err := client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.namespace}}, metav1.CreateOptions{})
	u.must(err)
	t.Cleanup(func() { // crash loops would otherwise keep the cluster busy
		u.must(client.CoreV1().Namespaces().Delete(context.Background(), u.namespace, metav1.DeleteOptions{}))
	})
	return u.withConfig(func(*kubeconfig) {})
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// file writes a file, and returns its path.
func (u *user) file(name, content string) string {
	u.t.Helper()
	path := filepath.Join(u.t.TempDir(), name)
	u.must(os.WriteFile(path, []byte(content), 0o700))
	return path
}

// manifest writes the documents into one file.
func (u *user) manifest(documents ...any) string {
	u.t.Helper()
	var text []string
	for _, d := range documents {
		text = append(text, fmt.Sprint(d))
	}
	return u.file("manifest.yaml", strings.Join(text, "\n---\n"))
}

func (u *user) with(env ...string) *user {
	other := *u
	other.env = append(append([]string{}, u.env...), env...)
	return &other
}

func (u *user) piping(stdin string) *user {
	other := *u
	other.stdin = stdin
	return &other
}

// environment takes nothing from the caller's but PATH.
func (u *user) environment() []string {
	path := strings.Join([]string{filepath.Dir(plugin), filepath.Dir(box.Kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))
	return append([]string{"PATH=" + path, "KUBECONFIG=" + u.kubeconfig, "HOME=" + filepath.Dir(u.kubeconfig)}, u.env...)
}

// start starts kubectl seldon.
func (u *user) start(args ...string) *process {
	u.t.Helper()
	return u.spawn(box.Kubectl, append([]string{"seldon"}, args...)...)
}

// seldon runs kubectl seldon to its end.
func (u *user) seldon(args ...string) result {
	u.t.Helper()
	return u.start(args...).wait()
}

// kubectl runs a command that must work, and returns its output.
func (u *user) kubectl(args ...string) string {
	u.t.Helper()
	return strings.TrimSpace(u.spawn(box.Kubectl, args...).wait().exits(0).stdout)
}

// get returns a JSONPath of an object.
func (u *user) get(object, path string) string {
	u.t.Helper()
	return u.kubectl("get", object, "-o", "jsonpath="+path)
}

// deploy rolls a manifest out.
func (u *user) deploy(documents ...any) {
	u.t.Helper()
	u.seldon("apply", "--wait", "-f", u.manifest(documents...)).exits(0)
}

// steer sets one of the stand-in's annotations on the namespace or, with no value, removes it.
func (u *user) steer(annotation, value string) {
	u.t.Helper()
	if box.RealOperator() {
		u.t.Skip("only the stand-in can be steered")
	}
	change := annotation + "=" + value
	if value == "" {
		change = annotation + "-"
	}
	u.kubectl("annotate", "--overwrite", "namespace", u.namespace, change)
}

func (u *user) until(what string, holds func() bool) {
	u.t.Helper()
	until(u.t, what, holds)
}

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// A model prints as a manifest. Its zero value is churn, at version 1 with one replica.
type model struct {
	name, tag string
	// replicas is left out if it is negative.
	replicas int
	// These are further fields of the metadata, spec, predictor, component and container, in YAML's flow style.
	metadata, spec, predictor, component, container string
}

// deployment is the name of the zero model's Deployment.
const deployment = "churn-main-0-classifier"

func (m model) String() string {
	replicas := ""
	if m.replicas >= 0 {
		replicas = fmt.Sprintf("replicas: %d, ", cmp.Or(m.replicas, 1))
	}
	return fmt.Sprintf(`apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata: {name: %s, %s}
spec: {predictors: [{name: main, %sgraph: {name: classifier, type: MODEL},
  componentSpecs: [{spec: {containers: [{name: classifier, image: "registry.example/classifier:%s", %s}]}, %s}], %s}], %s}
`, cmp.Or(m.name, "churn"), m.metadata, replicas, cmp.Or(m.tag, "1"), m.container, m.component, m.predictor, m.spec)
}

// onlyRuns checks, with no help from the plugin, that these many pods exist, all ready and all of this tag.
func (u *user) onlyRuns(tag string, replicas int) {
	u.t.Helper()
	pods, err := client.CoreV1().Pods(u.namespace).List(u.t.Context(), metav1.ListOptions{})
	u.must(err)
	ready := 0
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if image := pod.Spec.Containers[0].Image; !strings.HasSuffix(image, ":"+tag) {
			u.t.Fatalf("pod %s still runs %s", pod.Name, image)
		}
		if pod.DeletionTimestamp == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
			ready++
		}
	}
	if ready != replicas {
		u.t.Fatalf("%d pods are ready, want %d", ready, replicas)
	}
}

//go:build unix

package e2e

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/test/standin"
)

// These tests run each recipe's own command, taken from its file, with only the Roles that it names.

// impossibleResources fails a rollout with no debounce to wait out, so that a recipe's flags can stay as they are.
const impossibleResources = "resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}"

func recipe(path string) string { return filepath.Join(root, "examples", "ci", path) }

func (u *user) parse(text string, into any) {
	u.t.Helper()
	u.must(yaml.Unmarshal([]byte(text), into))
}

// addRole applies one of examples/rbac, and returns its name.
func (u *user) addRole(name string) string {
	u.t.Helper()
	u.kubectl("apply", "-f", filepath.Join(root, "examples", "rbac", name+".yaml"))
	return "seldon-" + name
}

// asAccount returns the user with the rights of a ServiceAccount that exists.
func (u *user) asAccount(name string) *user {
	u.t.Helper()
	token := u.token(name, readSdeps)
	return u.withConfig(func(k *kubeconfig) { k.Token = token })
}

// rollsOutThenFails gives a recipe a first release, an upgrade and a broken upgrade. It returns the last result.
func (u *user) rollsOutThenFails(deploy func(model) *process) result {
	u.t.Helper()
	for _, tag := range []string{"1", "2"} {
		deploy(model{tag: tag}).wait().exits(0).says("churn Available").omits("skipped", "may not")
		u.onlyRuns(tag, 1)
	}
	return deploy(model{tag: "3", container: impossibleResources}).wait().exits(3).says("(OperatorError)")
}

func TestExampleRolesAllowWhatTheySay(t *testing.T) {
	u := newUser(t)
	applier, watcher := u.as(u.addRole("apply")), u.as(u.addRole("watch"))
	applier.deploy(model{})
	applier.seldon("restart", "churn", "--wait").exits(0).omits("skipped", "may not")
	applier.seldon("apply", "--wait", "--server-side", "--force-conflicts", "-f", u.manifest(model{tag: "2"})).exits(0)
	applier.seldon("apply", "--atomic", "--max-restarts=1", "-f", u.manifest(model{tag: "sim-crash"})).exits(3).says("FileNotFoundError")
	watcher.seldon("status", "-w", "churn").exits(0).omits("skipped", "may not")
	u.onlyRuns("2", 1)

	watcher.seldon("apply", "-f", u.manifest(model{})).exits(1).says("Forbidden")
	applier.seldon("apply", "--wait", "--recreate", "-f", u.manifest(model{})).exits(1).says("delete deployments.apps")
}

func TestExampleRolesWorkWithoutTheirOptionalRules(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"apply", "watch"} {
		required, _, found := strings.Cut(u.contentOf(root, "examples", "rbac", name+".yaml"), "# Optional")
		if !found {
			t.Fatalf("%s.yaml marks nothing as optional", name)
		}
		u.kubectl("apply", "-f", u.manifest(required))
	}
	u.as("seldon-apply").deploy(model{})
	u.as("seldon-watch").seldon("status", "-w", "churn").exits(0)
	u.onlyRuns("1", 1)
}

type githubSteps []struct {
	Name, Run string
	Env, With map[string]string
}

// startScript runs a recipe's lines from a file, as runners do. With -c, a shell would exec a lone command by itself.
func (u *user) startScript(shell, lines string) *process {
	u.t.Helper()
	return u.spawn(shell, "-e", u.file("step.sh", lines+"\n"))
}

// rollsBackWhenCancelled starts a release that never gets ready, and signals only the process that the runner has started.
func (u *user) rollsBackWhenCancelled(signal syscall.Signal, deploy func(model) *process) {
	u.t.Helper()
	job := deploy(model{tag: "sim-unready"}).prints("PodsNotReady")
	job.signal(signal).wait().exits(128 + int(signal)).says("restored: churn")
	u.seldon("status", "-w", "churn").exits(0)
	u.onlyRuns("2", 1)
}

// startStep runs a step as GitHub's runner does, given pairs of an expression and its value.
func (u *user) startStep(steps githubSteps, name string, expressions ...string) *process {
	u.t.Helper()
	for _, step := range steps {
		if step.Name != name {
			continue
		}
		if strings.Contains(step.Run, "${{") {
			u.t.Fatalf("%q interpolates into its script", name)
		}
		for variable, value := range step.Env {
			u = u.with(variable + "=" + strings.NewReplacer(expressions...).Replace(value))
		}
		return u.with("GITHUB_ACTIONS=true").startScript("bash", step.Run)
	}
	u.t.Fatalf("there is no step %q", name)
	return nil
}

func TestRecipeForGitHubActions(t *testing.T) {
	u := newUser(t)
	// actionlint checks a workflow against the inputs of its action only where GitHub would find both.
	repository := t.TempDir()
	u.must(os.CopyFS(filepath.Join(repository, ".github"), os.DirFS(recipe("github"))))
	develop(t, repository, "git", "init", "--quiet")
	develop(t, repository, tool(t, "actionlint"))

	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct{ Steps githubSteps }
	}
	u.parse(u.contentOf(recipe("github/actions/seldon-apply/action.yml")), &action)
	manifest := u.file("my $(model).yaml", "")
	expressions := []string{"${{ runner.temp }}", t.TempDir(), "${{ inputs.manifest }}", manifest}
	expressions = append(expressions, "${{ inputs.request }}", u.file("my request.json", seldonRequest))
	for name, input := range action.Inputs { // the first pair for an expression wins
		expressions = append(expressions, "${{ inputs."+name+" }}", input.Default)
	}
	runner := u.as(u.addRole("apply"), u.addRole("predict"))
	deploy := func(m model) *process {
		u.must(os.WriteFile(manifest, []byte(m.String()), 0o600))
		return runner.startStep(action.Runs.Steps, "Apply and wait", expressions...)
	}
	u.rollsOutThenFails(deploy).says("::error title=churn Failed")

	upload := action.Runs.Steps[len(action.Runs.Steps)-1]
	u.seldon("replay", strings.NewReplacer(expressions...).Replace(upload.With["path"])).exits(3).says("(OperatorError)")
	u.rollsBackWhenCancelled(syscall.SIGINT, deploy)
}

func TestRecipeForPullRequests(t *testing.T) {
	u := newUser(t)
	var workflow struct {
		Jobs map[string]struct {
			If    string
			Steps []struct{ Run string }
		}
	}
	u.parse(u.contentOf(recipe("github/workflows/try.yml")), &workflow)
	job := workflow.Jobs["try"]
	if job.If != "github.event.pull_request.head.repo.full_name == github.repository" {
		t.Errorf("it may run for a fork: %q", job.If)
	}
	u.deploy(model{})
	runner := u.as(u.addRole("try"))
	checkout := filepath.Dir(runner.kubeconfig)
	u.must(os.WriteFile(filepath.Join(checkout, "requests.jsonl"), []byte(u.contentOf(u.requests(3, 2))), 0o600))
	for tag, code := range map[string]int{"sim-retrained": 0, "sim-picky": 3} {
		u.must(os.WriteFile(filepath.Join(checkout, "model.yaml"), []byte(model{tag: tag}.String()), 0o600))
		runner.startScript("bash", job.Steps[len(job.Steps)-1].Run).wait().exits(code).endsWith(untouched)
	}
	u.must(os.WriteFile(filepath.Join(checkout, "model.yaml"), []byte(model{tag: "sim-unready"}.String()), 0o600))
	runner.startScript("bash", job.Steps[len(job.Steps)-1].Run).prints("PodsNotReady").signal(syscall.SIGINT).wait().exits(130)
	if left := u.kubectl("get", "jobs", "-o", "name"); left != "" {
		t.Errorf("a cancelled run has left %s", left)
	}
}

func TestRecipeForGitLab(t *testing.T) {
	u := newUser(t)
	var jobs map[string]struct {
		Script    []string
		Artifacts struct{ Paths []string }
	}
	u.parse(u.contentOf(recipe("gitlab/gitlab-ci.yml")), &jobs)
	runner := u.as(u.addRole("apply"), u.addRole("predict")).with("CI=true", "PATH="+filepath.Dir(plugin)) // the image has no kubectl
	checkout := filepath.Dir(runner.kubeconfig)
	u.must(os.WriteFile(filepath.Join(checkout, "request.json"), []byte(seldonRequest), 0o600))
	deploy := func(m model) *process {
		u.must(os.WriteFile(filepath.Join(checkout, "model.yaml"), []byte(m.String()), 0o600))
		return runner.startScript("sh", strings.Join(jobs["deploy"].Script, "\n"))
	}
	u.rollsOutThenFails(deploy)
	u.seldon("replay", filepath.Join(checkout, jobs["deploy"].Artifacts.Paths[0])).exits(3).says("(OperatorError)")
	u.rollsBackWhenCancelled(syscall.SIGTERM, deploy)
}

// startContainer runs a container's command, with a file of this content standing in for the one at path.
func (u *user) startContainer(c corev1.Container, path, content string) *process {
	u.t.Helper()
	args := slices.Concat(c.Command, c.Args)
	file := u.manifest(content)
	for i := range args {
		args[i] = strings.Replace(args[i], path, file, 1)
	}
	scratch := u.t.TempDir()
	u.t.Cleanup(func() {
		if written, err := os.ReadDir(scratch); err != nil || len(written) > 0 {
			u.t.Errorf("the container's file system is read-only, but the command wrote %v (%v)", written, err)
		}
	})
	return u.with("HOME="+scratch, "TMPDIR="+scratch).spawn(filepath.Join(filepath.Dir(plugin), args[0]), args[1:]...)
}

// getsNoSidecar checks a pod for both of the ways in which Istio is told to leave it alone.
func (u *user) getsNoSidecar(pod metav1.ObjectMeta) {
	u.t.Helper()
	if key := "sidecar.istio.io/inject"; pod.Labels[key] != "false" || pod.Annotations[key] != "false" {
		u.t.Errorf("Istio would inject its sidecar into %+v", pod)
	}
}

func TestRecipeForArgoWorkflows(t *testing.T) {
	u := newUser(t)
	var template struct {
		Spec struct {
			Templates []struct {
				ServiceAccountName string
				Metadata           metav1.ObjectMeta
				Inputs             struct{ Artifacts []struct{ Path string } }
				Container          corev1.Container
			}
		}
	}
	u.parse(u.contentOf(recipe("argo-workflows/template.yaml")), &template)
	step := template.Spec.Templates[0]
	u.getsNoSidecar(step.Metadata)
	u.addRole("apply")
	u.kubectl("apply", "-f", recipe("argo-workflows/account.yaml"))
	pod := u.asAccount(step.ServiceAccountName)
	deploy := func(m model) *process {
		return pod.startContainer(step.Container, step.Inputs.Artifacts[0].Path, m.String())
	}
	u.rollsOutThenFails(deploy)
	u.rollsBackWhenCancelled(syscall.SIGTERM, deploy)
}

func TestRecipeForArgoCD(t *testing.T) {
	u := newUser(t)
	u.addRole("watch")
	u.kubectl("label", "namespace", u.namespace, "pod-security.kubernetes.io/warn=restricted")
	app := t.TempDir()
	u.must(os.CopyFS(app, os.DirFS(recipe("argo-cd"))))
	// Argo CD marks what it applies, so the cluster's copy is never quite the hook's.
	u.must(os.WriteFile(filepath.Join(app, "kustomization.yaml"), []byte(u.contentOf(app, "kustomization.yaml")+
		"labels: [{pairs: {app.kubernetes.io/instance: app}}]\ncommonAnnotations: {argocd.argoproj.io/tracking-id: app}\n"), 0o600))

	u.rollsOutThenFails(func(m model) *process {
		edited := strings.Replace(u.contentOf(recipe("argo-cd/model.yaml")), "classifier:1", "classifier:"+m.tag+"\n                "+m.container, 1)
		u.must(os.WriteFile(filepath.Join(app, "model.yaml"), []byte(edited), 0o600))
		var job batchv1.Job
		var synced string
		for document := range strings.SplitSeq(u.kubectl("kustomize", app), "\n---\n") {
			switch {
			case strings.Contains(document, "\nkind: Job\n"): // no container runs here
				u.parse(u.kubectl("create", "--dry-run=server", "--warnings-as-errors", "-o", "json", "-f", u.manifest(document)), &job)
			case strings.Contains(document, "\nkind: SeldonDeployment\n"):
				synced = document
			default:
				u.kubectl("apply", "-f", u.manifest(document))
			}
		}
		u.getsNoSidecar(job.Spec.Template.ObjectMeta)
		spec := job.Spec.Template.Spec
		mounted := u.get("configmap/"+spec.Volumes[0].ConfigMap.Name, `{.data.model\.yaml}`)
		hook := u.asAccount(spec.ServiceAccountName).startContainer(spec.Containers[0], spec.Containers[0].VolumeMounts[0].MountPath+"/model.yaml", mounted)
		hook.prints("NotApplied") // it does not pass on the previous release
		u.kubectl("apply", "-f", u.manifest(synced))
		return hook
	})
}

func TestRecipeForHelm(t *testing.T) {
	u := newUser(t)
	if !box.RealOperator() {
		u.steer(standin.Delay, "1s") // Helm returns while the status is still that of the previous release
	}
	role := u.addRole("apply")
	runner := u.as(role).with("PATH=" + u.links(map[string]string{"helm": tool(t, "helm"), "kubectl": box.Kubectl, "kubectl-seldon": plugin}) + ":" + os.Getenv("PATH"))
	u.kubectl("apply", "-f", recipe("helm/role.yaml"))
	u.kubectl("create", "rolebinding", "helm", "--role=helm-releases", "--serviceaccount="+u.namespace+":"+role+"-user")
	u.token(role+"-user", authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"})
	deploy := func(m model) *process {
		values := u.file("values.yaml", "image: registry.example.com/classifier:"+m.tag+"\n"+m.container)
		return runner.spawn(recipe("helm/deploy.sh"), u.namespace, "churn", recipe("helm/chart"), "--values", values)
	}
	u.rollsOutThenFails(deploy).says("To roll back: helm rollback churn")
	deploy(model{tag: "sim-unready"}).prints("PodsNotReady").signal(syscall.SIGTERM).wait().exits(143).says("Interrupted")
}

// The current context leads nowhere, so each of the script's commands fails unless it gets the flag.
func TestRecipeForHelmKeepsToOneCluster(t *testing.T) {
	u := newUser(t)
	config, err := clientcmd.LoadFromFile(u.kubeconfig)
	u.must(err)
	working, broken := config.CurrentContext, u.file("kubeconfig", "")
	config.CurrentContext = "absent"
	u.must(clientcmd.WriteToFile(*config, broken))
	runner := u.with("KUBECONFIG="+broken, "PATH="+u.links(map[string]string{"helm": tool(t, "helm"), "kubectl": box.Kubectl, "kubectl-seldon": plugin})+":"+os.Getenv("PATH"))
	deploy := func(flags ...string) result {
		return runner.spawn(recipe("helm/deploy.sh"), append([]string{u.namespace, "churn", recipe("helm/chart")}, flags...)...).wait()
	}
	for _, flags := range [][]string{{"--kube-context", working}, {"--kube-context=" + working}, {"--kubeconfig", u.kubeconfig}, {"--kubeconfig=" + u.kubeconfig}} {
		deploy(flags...).exits(0).says("churn Available")
	}
	deploy("--kube-context", working, "--kube-apiserver=https://127.0.0.1:1").exits(1).says("would reach Helm alone")
}

func TestInClusterConfiguration(t *testing.T) {
	u := newUser(t)
	// client-go reads a fixed path, so the command gets a /var/run of its own.
	private := []string{"--map-root-user", "--mount", "--propagation=private", "sh", "-e", "-c"}
	const mount = "mount --no-mtab -t tmpfs tmpfs /var/run\n"
	if out, err := exec.Command("unshare", append(private, mount)...).CombinedOutput(); err != nil {
		t.Skipf("no private mount namespace can be made here: %v: %s", err, out)
	}
	var secret string
	var server *url.URL
	u.as(u.addRole("apply")).withConfig(func(k *kubeconfig) {
		ca := string(k.CertificateAuthorityData)
		if ca == "" {
			ca = u.contentOf(k.CertificateAuthority)
		}
		secret = u.links(map[string]string{"token": u.file("token", k.Token), "ca.crt": u.file("ca.crt", ca), "namespace": u.file("namespace", u.namespace)})
		var err error
		server, err = url.Parse(k.Server)
		u.must(err)
	})
	// Should client-go pass over the pod's settings, KUBERNETES_MASTER makes it fail here, and not try localhost:8080.
	pod := u.with("KUBECONFIG="+u.file("empty", ""), "KUBERNETES_MASTER="+server.String(), "SECRET="+secret,
		"KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port())
	const script = mount + `mkdir -p /var/run/secrets/kubernetes.io
		ln -s "$SECRET" /var/run/secrets/kubernetes.io/serviceaccount
		exec kubectl-seldon apply --wait "$@"`

	for tag, flags := range map[string][]string{"1": nil, "2": {"--request-timeout=30s"}} {
		pod.spawn("unshare", slices.Concat(private, []string{script, "sh", "-f", u.manifest(model{tag: tag})}, flags)...).wait().exits(0)
		u.onlyRuns(tag, 1)
	}
}

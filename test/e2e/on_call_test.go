package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestOutageReadsAsOneInEveryView(t *testing.T) {
	u := newUser(t)
	u.deploy(model{name: "a"}, model{name: "b"})
	u.kubectl("apply", "-f", u.manifest(model{name: "a-new", tag: "sim-unready"}))
	u.kubectl("create", "quota", "full", "--hard", "pods=0")
	u.until("the quota counts", func() bool { return u.get("quota/full", "{.status.used}") != "" })
	follow := u.start("status", "--follow").prints("b: Available")
	u.kubectl("delete", "pods", "-l", "seldon-app=b-main")
	follow.prints("b: no pod is serving")

	if rows := strings.Split(u.seldon("status").stdout, "\n"); !regexp.MustCompile(`^b .* no pod is serving$`).MatchString(rows[1]) || strings.Contains(rows[2]+rows[3], "no pod") {
		t.Errorf("got %q", rows)
	}
	u.seldon("status", "b").says("no pod is serving")
	u.seldon("status", "b", "-o", "jsonpath={.items[0].outage}").says("no pod is serving")
	u.seldon("status", "-w", "b", "--timeout=8s").exits(4).says("Outage: no pod is serving")
	u.kubectl("delete", "sdep", "b")
	follow.prints("b: Superseded (Deleted): the SeldonDeployment was deleted").signal(syscall.SIGINT).wait().omits("NotApplied")
}

func TestStatusNoticesSettingsThatChangedUnderThePods(t *testing.T) {
	u := newUser(t)
	u.deploy(model{container: readsSettings}, fmt.Sprintf(settingsMap, "old"))
	u.seldon("status", "churn").exits(0).omits("ConfigChanged")
	writes := 0
	u.until("a write falls in a later second than the start", func() bool {
		writes++
		u.kubectl("patch", "configmap", "settings", "--field-manager=by-hand", "-p", fmt.Sprintf(`{"data": {"SCORE": "%d"}}`, writes))
		return strings.Contains(u.seldon("status", "churn").exits(0).stdout, "ConfigChanged")
	})
	u.seldon("status", "churn", "-o", "json").says("ConfigMap settings was written", "by by-hand", "seldon restart churn")
	u.seldon("status").exits(0).omits("ConfigChanged")
	u.as(u.addRole("watch")).seldon("status", "churn").exits(0).omits("ConfigChanged")
	u.seldon("restart", "churn", "--wait").exits(0).says("churn: restarted").omits("annotation")
	u.seldon("status", "churn").exits(0).omits("ConfigChanged")
	u.seldon("history", "churn").says("  restarted\n")
	u.kubectl("delete", "configmap", "settings")
	u.seldon("status", "churn").exits(0).says("MissingReference", "the next pod will not start")
}

func TestLogs(t *testing.T) {
	u := newUser(t)
	u.deploy(model{replicas: 2, container: "env: [{name: API_TOKEN, value: /mnt/models/model.joblib}]"})
	if all := u.seldon("logs", "churn", "--tail=1").exits(0).omits("model.joblib", "seldon-container-engine").stdout; strings.Count(all, " classifier │ Loaded") != 2 || strings.Count(all, "\n") != 2 {
		t.Errorf("got %s", all)
	}
	u.seldon("logs", "churn", "--all-containers", "--predictor=main", "--since=1h", "--show-env-values").exits(0).says("seldon-container-engine │", "model.joblib")
	u.seldon("logs", "churn", "--previous").exits(1).says("no container of churn has a log to show")
	u.seldon("logs", "churn", "--predictor=canary").exits(1).says(`no predictor "canary"`)
	u.allowed(`{apiGroups: [machinelearning.seldon.io, apps, ""], resources: [seldondeployments, deployments, replicasets, pods], verbs: [list, watch]}`).
		seldon("logs", "churn").exits(1).says("get pods/log")
	u.seldon("apply", "--wait", "--timeout=8s", "-f", u.manifest(model{tag: "sim-missing"})).exits(4)
	u.seldon("logs", "churn").exits(0).says("Loaded").omits("model.joblib") // the old pods still have the old spec's secrets
	follow := u.start("logs", "churn", "-f").prints("Loaded")
	u.deploy(model{tag: "sim-badpredict"})
	follow.prints("ValueError").signal(syscall.SIGINT).wait().exits(130).omits("Interrupted")
}

func TestScriptsAndShellsGetThePredictorsAndRevisions(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	first := u.get(u.firstPod(), "{.metadata.labels.pod-template-hash}")
	u.deploy(model{tag: "2"})
	u.seldon("status", "-o", `jsonpath={range .items[*].predictors[*]}{.name}{"\t"}{.traffic} {.restarts} {.nodes[0].image}{end}`).exits(0).endsWith("main\t100 0 registry.example/classifier:2")
	u.seldon("history", "churn", "-o", "go-template={{(index .revisions 0).hash}}").exits(0).endsWith(first)
	u.seldon("status", "-o", "jsonpath={.items[").exits(1).says("Usage")
	u.seldon("__complete", "undo", "churn", "--to", "").says(first + "\tregistry.example/classifier:1\n:4")
	u.seldon("__complete", "logs", "churn", "--predictor", "m").says("main\n:4")
	u.seldon("__complete", "apply", "--fail-on", "Recreate,Serv").says("Recreate,ServiceRemoved\n:4")
}

// BenchmarkFollow compares a dashboard's memory after 250 models have come and gone with that after 1,000.
func BenchmarkFollow(b *testing.B) {
	u := soleUser(b)
	p, metrics := u.start("status", "--follow").prints("yet"), map[string]float64{}
	for gone := 50; gone <= 1000; gone += 50 {
		var models []any
		for i := range 50 {
			models = append(models, model{name: fmt.Sprint("model-", gone+i)})
		}
		u.deploy(models...)
		u.kubectl("delete", "sdep", "--all", "--wait=false")
		u.until("the pods are gone", func() bool { return u.kubectl("get", "pods", "-o", "name") == "" })
		if gone%250 == 0 {
			_, metrics[fmt.Sprint("peak-MB-after-", gone)] = p.sample()
		}
	}
	report(b, metrics)
}

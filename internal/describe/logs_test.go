package describe

import (
	"testing"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

func TestGist(t *testing.T) {
	for line, want := range map[string]string{
		`{"level":"error","ts":1.5,"msg":"Ready check \"failed\"","error":"refused"} (3 times)`: `Ready check "failed": refused (3 times)`,
		`…-a b │ {"time": "2026-01-01", "message": "cut sh…`:                                    "…-a b │ cut sh…",
		`{"ts":1.5}`:             `{"ts":1.5}`,
		`got {"error":"no way"}`: `got {"error":"no way"}`,
	} {
		if got := Gist(line); got != want {
			t.Errorf("%s gave %s", line, got)
		}
	}
}

func TestRestartReadsAsOne(t *testing.T) {
	for change, want := range map[status.Change]string{
		{Path: "spec." + sdep.RestartPath, To: "a"}:                    "restarted",
		{Path: "spec.predictors[main]." + sdep.RestartPath, To: "a"}:   "main restarted",
		{Path: "spec.predictors[main]." + sdep.RestartPath, From: "a"}: "main loses the annotation from its last restart",
	} {
		if got := Change(change); got != want {
			t.Errorf("%v gave %q", change.Path, got)
		}
	}
}

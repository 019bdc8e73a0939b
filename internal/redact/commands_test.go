package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/test/fuzztest"
)

// commands have their arguments set apart by ¦. An empty result stands for the same again.
var commands = map[string]string{
	"sh¦-c¦curl -u reader:SECRET -H 'X-Api-Key: SECRET' https://hooks.example/T0/SECRET; serve": "sh¦-c¦curl -u (hidden) -H '(hidden)' https://hooks.example/(hidden); serve",
	"sh¦-ec¦export A=SECRET && login \"a /b 12\" 'SECRET 7 > /x":                                "sh¦-ec¦export A=(hidden) && (hidden) \"(hidden)\" (hidden)",

	"app¦reader:SECRET@tcp(db:3306)/x":      "app¦(hidden)",
	"mysql¦-pSECRET¦-a¦84629175":            "mysql¦-p(hidden)¦-a¦(hidden)",
	"app¦--new=SECRET¦--other¦SECRET":       "app¦--new=(hidden)¦--other¦(hidden)",
	"app¦--password¦1234¦PIN=1234":          "app¦--password¦(hidden)¦PIN=(hidden)",
	"app¦--token=/a/b¦--secret¦-v":          "app¦--token=(hidden)¦--secret¦(hidden)",
	"app¦U0VDUkVU==¦SECRET=¦/k3JxQ/7Zp":     "app¦(hidden)¦(hidden)¦(hidden)",
	"app¦redis://u:SE/CRET@db¦a://u:1@db/0": "app¦redis://(hidden)¦a://(hidden):(hidden)@db/(hidden)",
	"app¦s3://models/2?sig=SECRET":          "app¦s3://models/2?sig=(hidden)",

	"python¦-u¦serve.py¦--workers¦4¦--max-bytes=104857600¦--timeout=1.5s¦--log-level=DEBUG": "",
	"/bin/sh¦-c¦sleep 10 && curl -fsS http://localhost:9000/health > /dev/null":             "",
	"app¦--bind¦0.0.0.0:80¦--token-file=/run/token¦--user=$(USER)¦--empty=¦--use-auth=true": "",
}

func maskedCommand(t *testing.T, arguments []string) []string {
	t.Helper()
	var masked []string
	text := Difference(fieldpath.Difference{Path: "spec.containers[a].command", Want: marshal(arguments)}).Want
	if err := json.Unmarshal([]byte(text), &masked); err != nil {
		t.Fatal(err)
	}
	return masked
}

func TestCommandsShowOnlyWhatIsHarmless(t *testing.T) {
	for command, want := range commands {
		if want == "" {
			want = command
		}
		if got := strings.Join(maskedCommand(t, strings.Split(command, "¦")), "¦"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAScriptsCredentialsAreLearntButNotItsMessages(t *testing.T) {
	m := New(object(t, `{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{command: [sh, -c,
		"curl -u reader:lowercase https://hooks.example/T0/SECRET-path || echo 'ConnectionError: migration failed'"]}]}}}}`))
	if got := m.Text("lowercase SECRET-path ConnectionError: migration failed"); got != "(hidden) (hidden) ConnectionError: migration failed" {
		t.Error(got)
	}
}

// Whatever comes before it in a script, a generated key does not get through.
func FuzzCommand(f *testing.F) {
	for command := range commands {
		fuzztest.Seed(f, 20, []byte(strings.ReplaceAll(command, "¦", " ")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const key = "Zq8+Zq8Zq8"
		got := maskedCommand(t, []string{"sh", "-c", string(data) + " -x " + key})
		if strings.Contains(got[2], key) && !strings.Contains(string(data), key) {
			t.Error(got)
		}
	})
}

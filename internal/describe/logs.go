package describe

import (
	"encoding/json"
	"regexp"
	"strings"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// Gist returns a log line with its message and error in place of the JSON that has them, or else the line as it is.
// The JSON may be cut short.
func Gist(line string) string {
	var gist []string
	for _, match := range gistFields.FindAllStringSubmatch(line, -1) {
		var text string
		if json.Unmarshal([]byte(match[1]+`"`), &text) == nil && text != "" {
			gist = append(gist, text)
		}
	}
	start := strings.Index(line, `{"`)
	if start < 0 || len(gist) == 0 || start > 0 && !strings.HasSuffix(line[:start], "│ ") {
		return line
	}
	return line[:start] + strings.Join(gist, ": ") + repeats.FindString(line)
}

var (
	gistFields = regexp.MustCompile(`"(?:msg|message|event|error)": ?("(?:[^"\\]|\\.)*)`)
	repeats    = regexp.MustCompile(` \(\d+ times\)$`)
)

// A LogLine is one line of a pod's container.
type LogLine struct {
	// Key names the model or workload. Predictor is set only where the line must say which one it is from.
	Key       kube.Key
	Predictor string
	Pod       status.Pod
	Container string
	Text      string
}

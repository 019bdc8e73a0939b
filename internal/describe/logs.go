package describe

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Gist returns a log line with its message and error in place of the JSON that has them, or else the line as it is. The JSON may be cut short.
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

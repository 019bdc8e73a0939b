package redact

import (
	"regexp"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// spelledColor is a color code as a logger writes it inside a JSON string or a quoted one.
var spelledColor = regexp.MustCompile(`\\(?:u001[bB]|x1[bB]|033)\[[0-9;]*[mK]`)

// visible returns what a reader would see of a text. A secret that an escape code splits is whole again in it.
func visible(text string) string {
	if strings.Contains(text, `\`) {
		text = spelledColor.ReplaceAllString(text, "")
	}
	return words.Visible(text)
}

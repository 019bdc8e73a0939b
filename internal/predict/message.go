package predict

import (
	"bytes"
	"fmt"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// messageFields are where servers put the reason for an error, best first.
var messageFields = [][]string{{"status", "info"}, {"status", "reason"}, {"error"}, {"detail"}, {"message"}}

// errorMessage returns the reason that a server gives for an error, or else all that it said.
func errorMessage(body object, raw []byte) string {
	for _, path := range messageFields {
		text, _ := field(body, path...).(string)
		if text != "" {
			return lastOfTraceback(text)
		}
	}
	if faults := validationErrors(body["detail"]); len(faults) > 0 {
		return strings.Join(faults, "; ")
	}
	return lastOfTraceback(string(bytes.TrimSpace(raw)))
}

// validationErrors reads what FastAPI, and so MLServer, says of a malformed request.
func validationErrors(detail any) (all []string) {
	list, _ := detail.([]any)
	for _, item := range list {
		text, _ := field(item, "msg").(string)
		steps, _ := field(item, "loc").([]any)
		var place []string
		for _, step := range steps {
			place = append(place, fmt.Sprint(step))
		}
		if text != "" {
			all = append(all, strings.TrimPrefix(strings.TrimPrefix(strings.Join(place, "."), "body.")+": "+text, ": "))
		}
	}
	return all
}

// lastOfTraceback returns the line of a Python traceback that has the cause, and any other text as it is.
func lastOfTraceback(text string) string {
	if !strings.Contains(text, "Traceback (most recent call last):") {
		return text
	}
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// excerpt makes untrusted text safe to show, and cuts it to about limit bytes.
func (c Check) excerpt(text string, limit int) string {
	text = strings.TrimSpace(words.Line(c.masked(text)))
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

func (c Check) masked(text string) string {
	if c.Mask == nil {
		return text
	}
	return c.Mask(text)
}

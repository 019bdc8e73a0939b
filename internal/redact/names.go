package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	nameWord = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// credentialWord is matched against a name's words, in lower case and joined by spaces.
	credentialWord = regexp.MustCompile(
		`(passwords?|passwd|passphrase|passcode|secret|token|credentials?|authorization|signature|cookie)( |$)|` +
			`(api|access|secret|private|account|license|shared|subscription) ?keys?( |$)|` +
			`(^| )(pw|pwd|(db)?pass|pin|o?auth|creds?|bearer|jwt|sig|sas|dsn|conn(ection)? ?str(ing)?)( |$)|` +
			`(^| )key$`)
	// aboutCredential are the last words of names that say where a credential is, or of what sort.
	aboutCredential = []string{
		"name", "file", "path", "dir", "ref", "type", "class", "mode", "method", "url", "uri", "endpoint", "enabled", "limit", "length",
	}
)

// isCredential reports whether a value looks like a credential, going by its name.
func isCredential(name, value string) bool {
	return !isTrivial(value) && (namesCredential(name) || isWebhook(name, value))
}

// isWebhook reports whether a value is a webhook's URL, whose path is all that a caller needs.
func isWebhook(name, value string) bool {
	return strings.Contains(value, "://") && strings.Contains(strings.ToLower(name), "webhook")
}

func isTrivial(value string) bool { return value == "" || value == "true" || value == "false" }

func namesCredential(name string) bool {
	words := wordsOf(name)
	if name == "topologyKey" || endsInOneOf(words, aboutCredential) {
		return false
	}
	return credentialWord.MatchString(strings.Join(words, " "))
}

func wordsOf(name string) []string {
	words := nameWord.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

func endsInOneOf(words, endings []string) bool {
	return len(words) > 0 && slices.Contains(endings, words[len(words)-1])
}

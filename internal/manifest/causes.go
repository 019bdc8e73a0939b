package manifest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A parser's error may quote its input, which may be a Secret that nothing has learnt yet.
// So this file lists the messages that are known to quote nothing, and no other is passed on.

var (
	// fixedYAMLError matches those of the YAML scanner and parser.
	fixedYAMLError = regexp.MustCompile(`^(?:(?:did|could) not find|found|mapping (?:keys|values) are|block sequence entries|` +
		`control characters|invalid (?:leading|trailing|length|Unicode)|incomplete UTF|map merge|document contains|!!binary value) ` +
		`(?:[\w %<>-]|'.')*`)
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	jsonContext  = regexp.MustCompile(`' ((?:after|looking for|in string) [a-z :-]+)$`)

	secretMark   = regexp.MustCompile(`\bSecret\b|\bstringData\b`)
	secretFields = []string{"apiVersion", "kind", "metadata", "name", "namespace", "type", "data", "stringData"}
)

func invalidYAML(message string) string {
	const lead = "it is not valid YAML"
	switch {
	case unknownAlias.MatchString(message):
		return lead + ": a value that begins with * is an alias, and this one has no anchor; put the value in quotes"
	case strings.HasPrefix(message, "cannot decode "):
		return lead + ": a value is not of the type that its !! tag names; put the value in quotes"
	case strings.Contains(message, " map key"):
		return lead + ": a key is null, a list or a map; put a value that begins with { or [ in quotes"
	case fixedYAMLError.MatchString(message):
		return lead + ": " + fixedYAMLError.FindString(message)
	}
	return lead + "; put values that have special characters in quotes"
}

func invalidJSON(err *json.SyntaxError) string {
	const lead = "it is not valid JSON: there is an unexpected character"
	if match := jsonContext.FindStringSubmatch(err.Error()); match != nil {
		return lead + " " + match[1]
	}
	return lead
}

var (
	// kustomizeCause matches the parts of kustomize's errors that name only files, fields and objects.
	kustomizeCause = regexp.MustCompile(strings.Join([]string{
		`(?:lstat|stat|open) [^:\n]+: (?:no such file or directory|permission denied|not a directory)`,
		`unable to find one of [^\n]*? in directory '[^'\n]*'`,
		`Found multiple kustomization files under: \S+`,
		`security; file '[^'\n]*' is not in or below '[^'\n]*'`,
		`may not add resource with an already registered id: [\w./\[\]-]+`,
		`no (?:matches for Id|resource matches strategic merge patch) "?[\w./\[\]-]+"?`,
		`unknown field "[a-z][a-zA-Z]*"`,
		`in File: [^\s']+`,
		`(?:add|remove|replace|test|move|copy) operation does not apply`,
		`not a valid directory|file is not directory|cycle detected|kustomization.yaml is empty|must specify --enable-helm`,
		`invalid literal source|illegally repeats the key|missing metadata.name|missing kind|unable to parse SM or JSON patch`,
	}, "|"))
	nestedYAMLError = regexp.MustCompile(`(?:^| )yaml: (line \d+: )?(.*)`)
)

// kustomizeFailure words an error of kustomize, which repeats whole patches, objects and a secretGenerator's literals.
func kustomizeFailure(err error) string {
	var causes []string
	if match := nestedYAMLError.FindStringSubmatch(err.Error()); match != nil {
		causes = append(causes, match[1]+invalidYAML(match[2]))
	}
	for _, cause := range kustomizeCause.FindAllString(err.Error(), -1) {
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if len(causes) == 0 {
		causes = []string{"kustomize cannot build it"}
	}
	return strings.Join(causes, "; ") + " (kubectl kustomize gives the whole error, which may quote a Secret)"
}

package redact

import (
	"regexp"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/operator/drift"
)

// A credential in a command need have no name, so this file lists what is harmless, and all else is hidden.

const (
	// A segment of a path is in lower case or in CamelCase, which a generated key is not.
	segment  = `(?:[a-z0-9._*-]|[A-Z][a-z]{2}){1,30}`
	loopback = `(?:localhost|\d{1,3}(?:\.\d{1,3}){3})`
)

var (
	flagName   = regexp.MustCompile(`^(?:--?|-[a-zA-Z0-9]|-[a-zA-Z]{2,4}|--[a-z](?:[a-z0-9._-]|[A-Z][a-z])*)$`)
	scriptFlag = regexp.MustCompile(`^-[a-z]{0,4}c$`)
	// namedArgument is a flag or a variable with its value. The padding of base64 does not make one.
	namedArgument = regexp.MustCompile(`(?s)^(?:(--[\w./-]+)=(.*)|((?:-D?)?[a-z][a-z._-]*|[A-Z][A-Z_]*)=([^=].*))$`)
	// leadingName is an argument that may be the name of the next.
	leadingName = regexp.MustCompile(`^(?:--[\w.-]+|-[a-z._-]+|[A-Za-z][A-Za-z_.-]*:?)$`)
	programName = regexp.MustCompile(`^[a-z][a-z0-9._-]*$`)

	harmlessForm = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`-?\d{1,5}(?:\.\d+)?(?:e-?\d{1,2})?(?:%|ms|[smhd]|[kKMGT]i?B?)?`,
		`(?:\.{1,2}|~)?(?:/` + segment + `)+/?|[./]`,
		`(?:` + segment + `/)*` + segment + `\.(?:py|sh|js|jar|json|ya?ml|toml|ini|conf|txt|csv|sql|onnx|pt|pkl|joblib)`,
		loopback + `?:\d{1,5}|` + loopback,
		`\$\(\w+\)|\$\{\w+\}`,
	}, "|") + `)$`)
	digits = regexp.MustCompile(`^\d+$`)

	harmlessWords = strings.Fields(`
		true false yes no on off none auto debug info warn warning error http https grpc rest tcp json cpu gpu cuda
		sh bash env exec set pipefail export cd echo cat test touch sleep exit if then else fi for in while until do done [ ] !
		python python3 pip java node curl wget gunicorn uvicorn mlserver tritonserver seldon-core-microservice
		install run serve start`)

	// webAddress has a scheme, perhaps a user, a host, and the rest.
	webAddress = regexp.MustCompile(`(?s)^([a-z][a-z0-9+]*://)(?:(.*)@)?([a-z0-9.-]+(?::\d{1,5})?)([/?#].*)?$`)
	localHost  = regexp.MustCompile(`^` + loopback + `(?::|$)`)
	// storageAddress is that of a model or of data, whose path is no credential.
	storageAddress = regexp.MustCompile(`^(?:gs|s3a?|pvc|hdfs|hf|file|abfss?|wasbs?)://[^\s"'\\]*$`)

	// shellWord is one word of a script. A quote that is not closed takes in the rest.
	shellWord = regexp.MustCompile(`(?s)(?:[^\s;|&<>'"\\]|\\.?|"(?:[^"\\]|\\.?)*"?|'[^']*'?)+`)
)

// command masks the entries of a container's command or args in place. Only a command begins with its program.
func (w *walker) command(entries []any, beginsWithProgram bool) {
	previous := ""
	for i, entry := range entries {
		argument, ok := entry.(string)
		if !ok {
			entries[i] = w.value(place{}, entry)
			continue
		}
		// A script that is the first of args has its sh -c in the command.
		mayBeScript := scriptFlag.MatchString(previous) || i == 0 && !strings.HasPrefix(argument, "-")
		switch {
		case i == 0 && beginsWithProgram && programName.MatchString(argument):
		case mayBeScript && strings.ContainsAny(argument, " \n"):
			entries[i] = w.script(argument)
		default:
			entries[i] = w.argument(previous, argument)
		}
		previous = argument
	}
}

func (w *walker) script(text string) string {
	previous := ""
	return shellWord.ReplaceAllStringFunc(text, func(word string) string {
		if word == "\\\n" {
			return word
		}
		quote, bare := unquote(word)
		masked := w.argument(previous, bare)
		previous = bare
		return quote + masked + quote
	})
}

func unquote(word string) (quote, bare string) {
	if last := len(word) - 1; last > 0 && word[0] == word[last] && (word[0] == '"' || word[0] == '\'') {
		return word[:1], word[1:last]
	}
	return "", word
}

func (w *walker) argument(previous, argument string) string {
	if !leadingName.MatchString(previous) {
		previous = ""
	}
	isLongFlag := strings.HasPrefix(argument, "--")
	if !isLongFlag && isCredential(previous, argument) {
		return w.hide(argument)
	}
	if flagName.MatchString(argument) {
		return argument
	}
	if groups := namedArgument.FindStringSubmatch(argument); groups != nil {
		name := groups[1] + groups[3]
		return name + "=" + w.flagValue(name, groups[2]+groups[4])
	}
	if len(argument) > 2 && !isLongFlag && argument[0] == '-' && !harmlessForm.MatchString(argument) {
		return w.attachedValue(argument)
	}
	return w.flagValue(previous, argument)
}

// attachedValue is for a value that follows its flag with no space, as in mysql -pPASSWORD.
func (w *walker) attachedValue(argument string) string {
	flag, value := argument[:2], argument[2:]
	if !flagName.MatchString(flag) {
		return w.unknown(argument)
	}
	return flag + w.unknown(value)
}

// flagValue masks the value of a flag, or an argument that has none.
func (w *walker) flagValue(flag, value string) string {
	switch {
	case isCredential(flag, value):
		return w.hide(value)
	case drift.MayBeOwnFlag(flag), storageAddress.MatchString(value):
		return inText(value, w.hide)
	case isHarmless(value), strings.HasPrefix(flag, "--") && digits.MatchString(value):
		return value
	}
	if groups := webAddress.FindStringSubmatch(value); groups != nil {
		return w.address(groups[1], groups[2], groups[3], groups[4])
	}
	return w.unknown(value)
}

func isHarmless(value string) bool {
	return value == "" || slices.Contains(harmlessWords, strings.ToLower(value)) || drift.IsExplainerType(value) ||
		harmlessForm.MatchString(value)
}

// address shows the host of a URL. Its path may be a webhook's token.
func (w *walker) address(scheme, user, host, rest string) string {
	if strings.ContainsAny(user, "/?#") { // the @ may as well be in the path, and the host be no host
		return scheme + w.unknown(user+"@"+host+rest)
	}
	if name, password, ok := strings.Cut(user, ":"); ok {
		scheme += w.unknown(name) + ":" + w.hide(password) + "@"
	} else if user != "" {
		scheme += w.hide(user) + "@"
	}
	if len(rest) <= 1 || localHost.MatchString(host) && isHarmless(rest) {
		return scheme + host + rest
	}
	return scheme + host + rest[:1] + w.unknown(rest[1:])
}

var (
	// plainWord is a word of a sentence, or an identifier made of such words.
	plainWord   = regexp.MustCompile(`^\W*(?:[A-Z]?[a-z]{2,}[_./-]?)+\W*$`)
	userAndPass = regexp.MustCompile(`^[\w.-]+:([^/].*?)(?:@[^@]*)?$`)
)

// likelySecrets returns the parts of an unknown argument that are worth looking for in other text.
// Plain words are not, or a script's own messages could not be read in its log.
func likelySecrets(argument string) (all []string) {
	inText(argument, func(secret string) string {
		all = append(all, secret)
		return secret
	})
	for word := range strings.FieldsSeq(argument) {
		word = strings.Trim(word, `"'`)
		if groups := userAndPass.FindStringSubmatch(word); groups != nil {
			all = append(all, groups[1])
		}
		parts := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(`"',;:=@/?&()[]{}`, r) })
		all = append(all, slices.DeleteFunc(append(parts, word), func(part string) bool {
			return plainWord.MatchString(part) || isHarmless(part)
		})...)
	}
	return all
}

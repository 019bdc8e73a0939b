package redact

import (
	"regexp"
	"strings"

	"example.com/kubectl-seldon/internal/fieldpath"
)

// A hider returns what takes the place of a secret.
type hider func(secret string) string

func hidden(string) string { return fieldpath.Hidden }

var (
	// url has a scheme, perhaps a user, the readable part, and perhaps a query. A password may have any character.
	url = regexp.MustCompile(`([a-zA-Z][\w+.-]*://)(?:([^\s"'\\/?#:\[]*:[^\s"]*|[^\s"'\\/?#]+)@)?([^\s"'\\?]*)(?:\?([^\s"'\\]*[^\s"'\\:,.;]))?`)
	// hostAndPath is what looks like a user and a password if there is an @ in the path of a URL with a port.
	hostAndPath = regexp.MustCompile(`^(?:localhost|[\w-]+(?:\.[\w-]+)+):\d{2,5}/[^?:@]*$`)
	// dataSource is the form that database drivers take, with no scheme.
	dataSource = regexp.MustCompile(`([\w.-]+:)([^\s"']+)(@(?:tcp\(|unix\(|[\w.-]+(?:/|:\d{2,5}\b)))`)
	parameter  = regexp.MustCompile(`(^|&)([^=&]+)=([^&]+)`)
	// harmless are the parameters that pick a version of a model.
	harmless   = regexp.MustCompile(`(?i)^(version(id)?|rev(ision)?|ref|generation)$`)
	assignment = regexp.MustCompile(`([\w.-]+)(=)("[^"]*"|'[^']*'|[^\s"'\\,;&=][^\s"'\\,;&]*)`)
	// members are those of JSON, of JSON inside a JSON string, and of a Python dict. The groups are a name, a separator and a value.
	members = []*regexp.Regexp{
		regexp.MustCompile(`("[\w./-]+)("\s*:\s*")((?:[^"\\]|\\.)*)`),
		regexp.MustCompile(`("[\w./-]+)(\\"\s*:\s*\\")((?:[^"\\]|\\\\\\.|\\[^"])*)`),
		regexp.MustCompile(`('[\w./-]+)('\s*:\s*')([^']*)`),
		// The same with a number that is long enough to be a secret, and with a flat list.
		regexp.MustCompile(`(["'][\w./-]+)(\\?["']\s*:\s*)(\d{4,})`),
		regexp.MustCompile(`(["'][\w./-]+)(\\?["']\s*:\s*\[)([^\[\]{}]+)`),
		// A line of YAML, a header, and a map that is written with no quotes.
		regexp.MustCompile(`(?m)^([ \t-]*[\w./-]+)(: +)("[^"\n]*"|'[^'\n]*'|[^\s|>{\[]\S*$)`),
		regexp.MustCompile(`(\b[Xx]-[\w-]+)(: *)([^\s"'\\,;]+)`),
		regexp.MustCompile(`([{,][\w./-]+)(:)([^\s"'\\,{}\[\]]+)`),
	}
	spacedFlag = regexp.MustCompile(`(--[\w-]+)( +)([^\s"'\\-][^\s"'\\]*)`)
	scheme     = regexp.MustCompile(`((?i:authorization: *\w+)|Bearer)( +)([\w.~+/=-]+)`)
)

// inText hides what is a credential by its form: in a URL, after a name or a flag, in JSON, or in a header.
func inText(text string, hide hider) string {
	seen := visible(text)
	if masked := inVisibleText(seen, hide); masked != seen {
		return masked
	}
	return text
}

func inVisibleText(text string, hide hider) string {
	if !strings.ContainsAny(text, "=:") && !strings.Contains(text, "--") && !strings.Contains(text, "Bearer") {
		return text
	}
	for _, member := range members {
		text = replaceValues(member, text, ifCredential(hide))
	}
	// URLs are set apart, so that nothing in one is hidden twice.
	var out strings.Builder
	end := 0
	for _, at := range url.FindAllStringIndex(text, -1) {
		out.WriteString(outsideURLs(text[end:at[0]], hide))
		out.WriteString(inURL(text[at[0]:at[1]], hide))
		end = at[1]
	}
	return out.String() + outsideURLs(text[end:], hide)
}

func outsideURLs(text string, hide hider) string {
	if strings.Contains(text, "@") {
		text = dataSource.ReplaceAllStringFunc(text, func(match string) string {
			groups := dataSource.FindStringSubmatch(match)
			return groups[1] + hide(groups[2]) + groups[3]
		})
	}
	text = replaceValues(scheme, text, func(_, value string) string { return hide(value) })
	var named func(name, value string) string
	named = func(name, value string) string {
		if isCredential(name, value) {
			return hide(value)
		}
		return replaceValues(assignment, value, named) // as in --set=token=...
	}
	text = replaceValues(assignment, text, named)
	return replaceValues(spacedFlag, text, ifCredential(hide))
}

func ifCredential(hide hider) func(name, value string) string {
	return func(name, value string) string {
		if isCredential(name, value) {
			return hide(value)
		}
		return value
	}
}

// replaceValues is for a pattern whose groups are a name, a separator and a value.
func replaceValues(pattern *regexp.Regexp, text string, replace func(name, value string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		groups := pattern.FindStringSubmatch(match)
		return groups[1] + groups[2] + replace(groups[1], groups[3])
	})
}

func inURL(address string, hide hider) string {
	groups := url.FindStringSubmatch(address)
	out, user, readable, query := groups[1], groups[2], groups[3], groups[4]
	switch name, password, hasPassword := strings.Cut(user, ":"); {
	case user == "":
	case hostAndPath.MatchString(user), hasPassword && strings.HasPrefix(readable, "sha256:") && !strings.Contains(user, "@"):
		out += user + "@"
	case hasPassword:
		out += name + ":" + hide(password) + "@"
		if strings.Contains(password, "?") { // the @ may have been in the query, which then goes on
			readable = inQuery(readable, hide)
		}
	case strings.HasPrefix(strings.ToLower(out), "http"): // elsewhere it is a user or, on Azure, a container
		out += hide(user) + "@"
	default:
		out += user + "@"
	}
	out += outsideURLs(readable, hide) // connection strings have their settings there
	if query == "" {
		return out
	}
	return out + "?" + inQuery(query, hide)
}

func inQuery(query string, hide hider) string {
	return parameter.ReplaceAllStringFunc(query, func(match string) string {
		pair := parameter.FindStringSubmatch(match)
		if harmless.MatchString(pair[2]) {
			return match
		}
		return pair[1] + pair[2] + "=" + hide(pair[3])
	})
}

// echo finds the start of an object that a refusal repeats: as JSON, in Go's notation, or as either in quotes.
var echo = regexp.MustCompile(`Invalid value: (?:"(?:\{|&?map\[|\[)|(?:(?:\[\]|\*|map\[[\w.]+\])*[\w.]+)?[{\[])`)

// withoutEchoes cuts those objects out. They hold values of the stored object too, which no manifest shows.
func withoutEchoes(text string) string {
	const lead = "Invalid value: "
	var out strings.Builder
	for at := echo.FindStringIndex(text); at != nil; at = echo.FindStringIndex(text) {
		start := at[0] + len(lead)
		out.WriteString(text[:start] + fieldpath.Elided)
		text = text[start+valueLength(text[start:]):]
	}
	return out.String() + text
}

// valueLength returns where a value ends: at the first colon that is outside its quotes and brackets.
func valueLength(text string) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ':' && depth <= 0:
			return i
		}
	}
	return len(text)
}

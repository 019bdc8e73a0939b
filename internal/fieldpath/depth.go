package fieldpath

// Depth returns how deeply JSON is nested, and whether it closes all its brackets.
// It decodes nothing, so that limits can be checked first.
func Depth(text []byte) (deepest int, closed bool) {
	open, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			open++
			deepest = max(deepest, open)
		case c == '}' || c == ']':
			open--
		}
	}
	return deepest, open <= 0 && !quoted
}

package predict

import (
	"bytes"
	"strconv"
	"strings"
)

// nonFiniteWords are those that Python writes bare, although JSON does not allow them.
var nonFiniteWords = []string{"NaN", "Infinity", "-Infinity"}

// replaceNonFinite replaces those words outside of strings. A text that has none is not copied.
func replaceNonFinite(text []byte, replacement func(word string) string) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	replaced := make([]byte, 0, len(text))
	var copied int
	var inString bool
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			if word := nonFiniteAt(text[i:]); word != "" {
				replaced = append(append(replaced, text[copied:i]...), replacement(word)...)
				copied = i + len(word)
				i = copied - 1
			}
		}
	}
	return append(replaced, text[copied:]...)
}

func nonFiniteAt(text []byte) string {
	for _, word := range nonFiniteWords {
		if len(text) >= len(word) && string(text[:len(word)]) == word {
			return word
		}
	}
	return ""
}

// blankNonFinite keeps every offset. An empty list is valid only where a whole value is, unlike a digit or a string.
func blankNonFinite(text []byte) []byte {
	return replaceNonFinite(text, func(word string) string { return "[" + strings.Repeat(" ", len(word)-2) + "]" })
}

// quoteNonFinite spells the words as protobuf's JSON does.
func quoteNonFinite(text []byte) []byte { return replaceNonFinite(text, strconv.Quote) }

// nullForNaN spells a missing value as JSON does. An infinity is no missing value, and stays.
func nullForNaN(text []byte) []byte {
	return replaceNonFinite(text, func(word string) string { return strings.Replace(word, "NaN", "null", 1) })
}

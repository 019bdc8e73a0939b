package predict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A jsonObject is one in a file, checked but not decoded.
type jsonObject struct {
	text []byte
	// members are the values at its top, as text.
	members map[string][]byte
	line    int
	// place is as "line 7" or "item 7", or empty for the only object of a file.
	place string
}

func (o jsonObject) document(path string) Document {
	fields := object{}
	for key, value := range o.members {
		if string(value) != "null" {
			fields[key] = true
		}
	}
	return Document{Path: path, Name: o.place, Line: o.line, Text: o.text, fields: fields}
}

func (d *Documents) addJSON(path string, text []byte) error {
	var log payloadLog
	scanner := newJSONScanner(path, text, !d.areAnswers)
	err := scanner.scan(func(o jsonObject) error {
		switch {
		case !isEvent(o):
			return d.add(o.document(path))
		case d.areAnswers:
			return fmt.Errorf("%s is a CloudEvent, and not an answer", where(path, o.place))
		}
		request, found, err := log.unwrap(path, o)
		if err != nil || !found {
			return err
		}
		return d.add(request)
	})
	if note := log.note(); note != "" {
		d.Notes = append(d.Notes, path+": "+note)
	}
	return err
}

// A jsonScanner finds the objects of a text in one pass, and builds none of their values, which is what takes time.
type jsonScanner struct {
	path string
	// strict is the text with a valid value of the same length in the place of each NaN and Infinity.
	text, strict []byte
	decoder      *jsontext.Decoder
	// line is the number of the one that has the offset counted.
	line, counted int
}

// newJSONScanner takes valid UTF-8.
func newJSONScanner(path string, text []byte, allowNaN bool) *jsonScanner {
	s := &jsonScanner{path: path, text: text, strict: text, line: 1}
	if allowNaN {
		s.strict = blankNonFinite(text)
	}
	// The option lets half of a surrogate pair pass, as servers do.
	s.decoder = jsontext.NewDecoder(bytes.NewBuffer(s.strict), jsontext.AllowInvalidUTF8(true))
	return s
}

const jsonSpace = " \t\r\n"

// next returns the offset of the first byte, from the decoder's position on, that is not one of these.
func (s *jsonScanner) next(skipped string) int {
	return len(s.text) - len(bytes.TrimLeft(s.text[s.decoder.InputOffset():], skipped))
}

// lineAt takes offsets in rising order.
func (s *jsonScanner) lineAt(offset int) int {
	s.line += bytes.Count(s.text[s.counted:offset], []byte("\n"))
	s.counted = offset
	return s.line
}

// scan yields each object that stands alone or in a list.
func (s *jsonScanner) scan(yield func(jsonObject) error) error {
	for first := s.next(jsonSpace); s.next(jsonSpace) < len(s.text); {
		start := s.next(jsonSpace)
		if s.text[start] == '[' {
			if err := s.scanList(start, yield); err != nil {
				return err
			}
			continue
		}
		o, ok := s.readObject(start)
		if !ok {
			return s.explain(start, o.place, start == first)
		}
		if start == first && s.next(jsonSpace) == len(s.text) {
			o.place = ""
		}
		if err := yield(o); err != nil {
			return err
		}
	}
	return nil
}

func (s *jsonScanner) scanList(start int, yield func(jsonObject) error) error {
	listLine := s.lineAt(start)
	if _, err := s.decoder.ReadToken(); err != nil {
		return s.explain(start, "", false)
	}
	for item, lastLine := 1, listLine; s.decoder.PeekKind() != ']'; item++ {
		itemStart := s.next(jsonSpace + ",")
		o, ok := s.readObject(itemStart)
		if o.line == lastLine { // Python writes a whole list on one line
			o.place = fmt.Sprint("item ", item)
			if listLine > 1 {
				o.place += fmt.Sprint(" in line ", o.line)
			}
		}
		lastLine = o.line
		if !ok {
			if _, isJSON := firstValue(s.strict[start:]); !isJSON {
				itemStart = start
			}
			return s.explain(itemStart, o.place, false)
		}
		if err := yield(o); err != nil {
			return err
		}
	}
	if _, err := s.decoder.ReadToken(); err != nil {
		return s.explain(start, "", false)
	}
	return nil
}

// readObject returns the line and the place even if what starts there is no valid object.
func (s *jsonScanner) readObject(start int) (o jsonObject, ok bool) {
	o = jsonObject{line: s.lineAt(start), members: map[string][]byte{}}
	o.place = fmt.Sprint("line ", o.line)
	if token, err := s.decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return o, false
	}
	for {
		token, err := s.decoder.ReadToken()
		if err != nil {
			return o, false
		}
		if token.Kind() == '}' {
			o.text = s.text[start:s.decoder.InputOffset()]
			return o, true
		}
		name := token.String()
		value, err := s.decoder.ReadValue()
		if err != nil {
			return o, false
		}
		end := int(s.decoder.InputOffset())
		o.members[name] = s.text[end-len(value) : end]
	}
}

// explain says what is wrong with the value that starts at an offset.
func (s *jsonScanner) explain(start int, place string, isFirst bool) error {
	rest := s.strict[start:]
	value, isJSON := firstValue(rest)
	if !isJSON {
		value = rest
		// In JSON Lines, a line that is cut short must not take the next one with it.
		if line, next, _ := bytes.Cut(rest, []byte("\n")); bytes.HasPrefix(line, []byte("{")) && bytes.HasPrefix(next, []byte("{")) {
			value = line
		}
		value = bytes.TrimRight(value, jsonSpace)
	}
	_, err := parseOwn(value)
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		before := s.text[:start]
		if syntax.line == 1 {
			syntax.column += utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		}
		syntax.line += bytes.Count(before, []byte("\n"))
		place = ""
	}
	if isFirst && len(bytes.TrimSpace(rest[len(value):])) == 0 {
		place = ""
	}
	return fmt.Errorf("%s %w", where(s.path, place), cmp.Or(err, errors.New("is not valid JSON")))
}

func firstValue(text []byte) (value []byte, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(new(json.RawMessage))
	return text[:decoder.InputOffset()], err == nil
}

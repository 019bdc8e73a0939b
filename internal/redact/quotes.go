package redact

import "reflect"

// quoting lists the fields of a wait's updates, reports and results that may quote the cluster, by the name of their type.
var quoting = map[string][]string{
	"Update":     {"Message", "Report", "Problems", "Transitions", "Result"},
	"Result":     {"Message", "Report", "Problem", "Flips"},
	"Report":     {"Message", "Activity", "Operator", "Problems"},
	"Operator":   {"Description"},
	"Pending":    {"Problem"},
	"Problem":    {"Message", "Details", "Events", "PodEvents", "ModelURI"},
	"Event":      {"Message"},
	"Transition": {"Message"},
	"Flip":       {"Cause"},
}

// Quotes returns a value of one of those types with those fields masked. The original stays as it is.
func Quotes[T any](m *Masker, value T) T {
	m.mask(reflect.ValueOf(&value).Elem())
	return value
}

func (m *Masker) mask(v reflect.Value) {
	switch {
	case v.IsZero():
	case v.Kind() == reflect.String:
		v.SetString(m.Text(v.String()))
	case v.Kind() == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		m.mask(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			m.mask(v.Index(i))
		}
	default:
		for _, field := range quoting[v.Type().Name()] {
			m.mask(v.FieldByName(field))
		}
	}
}

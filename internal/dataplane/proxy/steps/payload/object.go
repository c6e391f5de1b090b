package payload

import (
	"encoding/json"
)

func MessageBody(text string) map[string]string { return map[string]string{"message": text} }

// Object is a JSON object whose fields users may name.
type Object map[string]any

func (o Object) Set(path []string, value json.RawMessage) {
	inner, isObject := o[path[0]].(Object)
	switch {
	case len(path) == 1 && value == nil:
		delete(o, path[0])
	case len(path) == 1:
		o[path[0]] = value
	case isObject:
		inner.Set(path[1:], value)
	case value != nil:
		inner = Object{}
		inner.Set(path[1:], value)
		o[path[0]] = inner
	}
}

// Flatten makes a name with one value a string, and one with more a list.
func Flatten(values map[string][]string, name func(string) string) Object {
	flat := make(Object, len(values))
	for key, list := range values {
		flat[name(key)] = list
		if len(list) == 1 {
			flat[name(key)] = list[0]
		}
	}
	return flat
}

package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonUnknownField is given for a field that the object's kind does not have.
const ReasonUnknownField = "UnknownField"

type file struct {
	*Reader
	name  string
	named bool
}

func (f *file) problem(line int, format string, args ...any) {
	f.Problems = append(f.Problems, Problem{File: f.name, Line: line, Message: fmt.Sprintf(format, args...)})
}

// readObject reads an object or a list. implied is the kind of a typed list's items, which name none.
func (f *file) readObject(value any, lines *position, implied schema.GroupVersionKind) {
	if items, isList := value.([]any); isList {
		for i, item := range items {
			f.readObject(item, lines.children[i], implied)
		}
		return
	}
	fields, _ := value.(map[string]any)
	apiVersion, _ := fields["apiVersion"].(string)
	kindName, _ := fields["kind"].(string)
	gvk := schema.FromAPIVersionAndKind(cmp.Or(apiVersion, implied.GroupVersion().String()), cmp.Or(kindName, implied.Kind))
	metadata, _ := fields["metadata"].(map[string]any)
	items, hasItems := fields["items"].([]any)
	switch {
	case value == nil:
	case hasItems && strings.HasSuffix(gvk.Kind, "List"):
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
		f.readObject(items, lines.child("items"), gvk)
	case templateAction.MatchString(apiVersion + kindName):
		f.problem(lines.line, unrendered)
	case gvk.Kind == "" || gvk.Version == "":
		// A file in a folder may be anything, but one with metadata was meant as an object.
		if f.named || metadata != nil {
			f.problem(lines.line, "is not a Kubernetes object, since it lacks apiVersion or kind")
		}
	case f.Wants(gvk) != "":
		f.decode(fields, metadata, lines, gvk)
	case !strings.HasSuffix(gvk.Kind, "List"):
		namespace, _ := metadata["namespace"].(string)
		name, _ := metadata["name"].(string)
		f.Skipped = append(f.Skipped, Skipped{Kind: gvk, Namespace: namespace, Name: name, File: f.name, Line: lines.line})
	}
}

func (f *file) decode(fields, metadata map[string]any, lines *position, gvk schema.GroupVersionKind) {
	// Their data may hold any text, other programs' templates included.
	searched := any(fields)
	at := lines
	if gvk.Kind == "ConfigMap" || gvk.Kind == "Secret" {
		searched, at = metadata["name"], lines.child("metadata")
	}
	if line, found := findTemplate(searched, at); found {
		f.problem(line, unrendered)
		return
	}
	if !f.checkStringMaps(metadata, lines) {
		return
	}
	created, err := f.Scheme.New(gvk.GroupKind().WithVersion(f.Wants(gvk)))
	object, isObject := created.(kind.Object)
	if err != nil || !isObject {
		f.problem(lines.line, "%s cannot be decoded", gvk.Kind)
		return
	}
	// Status is the server's to write, and older servers wrote other shapes.
	if gvk.Kind != "Service" {
		delete(fields, "status")
	}
	encoded, err := json.Marshal(fields)
	var unknown []error
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(encoded, object, strictjson.DisallowUnknownFields)
	}
	if err != nil {
		f.undecodable(err, gvk, lines)
		return
	}
	if object.GetName() == "" && object.GetGenerateName() == "" {
		f.problem(lines.lineOf("metadata"), "%s has no metadata.name", gvk.Kind)
		return
	}
	object.SetName(cmp.Or(object.GetName(), fmt.Sprintf("%s%d", object.GetGenerateName(), len(f.Objects))))
	read := &Object{Object: object, Kind: gvk, File: f.name, lines: lines}
	for _, err := range unknown {
		if fieldErr, ok := errors.AsType[strictjson.FieldError](err); ok {
			read.Findings.Add(report.Warnf(ReasonUnknownField, fieldErr.FieldPath(), "%s %s has no such field, so it is ignored", gvk.GroupVersion(), gvk.Kind).
				Fix("check its spelling, its indentation and the apiVersion"))
		}
	}
	f.Objects = append(f.Objects, read)
}

// undecodable quotes no value, which could be a Secret's.
func (f *file) undecodable(err error, gvk schema.GroupVersionKind, lines *position) {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		f.problem(lines.line, "%s cannot be decoded: %v", gvk.Kind, err)
		return
	}
	got, _, _ := strings.Cut(mismatch.Value, " ")
	wanted := map[string]string{"struct": "an object", "map": "an object", "slice": "a list", "string": "text", "bool": "true or false"}[mismatch.Type.Kind().String()]
	// Embedded Go structs appear in the path under their capitalised names.
	path := slices.DeleteFunc(strings.Split(mismatch.Field, "."), func(step string) bool { return step == "" || step[0] <= 'Z' })
	f.problem(lines.firstLineOf(path), "%s: %s must be %s, not a %s", gvk.Kind, strings.Join(path, "."), cmp.Or(wanted, "a whole number"), got)
}

// firstLineOf follows a path that names no list items, as far as that is unambiguous.
func (p *position) firstLineOf(path []string) int {
	for _, step := range path {
		if len(p.children) == 1 && p.children[0].key == "" {
			p = p.children[0]
		}
		next := p.child(step)
		if next == nil {
			break
		}
		p = next
	}
	return p.line
}

// checkStringMaps finds the commonest reason for the API server to refuse a manifest.
func (f *file) checkStringMaps(metadata map[string]any, lines *position) (valid bool) {
	valid = true
	for _, section := range []string{"annotations", "labels"} {
		values, _ := metadata[section].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			what := "a number"
			switch values[key].(type) {
			case string, nil:
				continue
			case bool:
				what = "a boolean"
			case map[string]any, []any:
				what = "structured data"
			}
			valid = false
			f.problem(lines.child("metadata").child(section).child(key).line,
				"the %s %q is read as %s, but must be a string; put its value in quotes", strings.TrimSuffix(section, "s"), key, what)
		}
	}
	return valid
}

func findTemplate(value any, at *position) (line int, found bool) {
	switch value := value.(type) {
	case string:
		return at.line, strings.Contains(value, "{{") && templateAction.MatchString(value)
	case []any:
		for i, item := range value {
			if line, found = findTemplate(item, at.children[i]); found {
				break
			}
		}
	case map[string]any:
		// A key may be repeated, and then only its last position describes the value.
		seen := make(map[string]bool, len(value))
		for _, child := range slices.Backward(at.children) {
			if seen[child.key] {
				continue
			}
			seen[child.key] = true
			if inner, ok := findTemplate(value[child.key], child); ok {
				line, found = inner, true
			}
		}
	}
	return line, found
}

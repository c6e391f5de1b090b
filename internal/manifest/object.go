package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	// problems counts its own. stopped is true once the rest of it is not to be read.
	problems int
	stopped  bool
}

const notAList = "has objects under items, but is not of kind List; if kubectl wrote it, it may have been cut short"

func (f *file) problem(line int, format string, args ...any) {
	f.problems++
	if f.problems > maxProblems {
		f.stop(errorAt(line, "has more than %d problems", maxProblems))
	} else if !f.stopped {
		f.Problems = append(f.Problems, Problem{File: f.name, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

func (f *file) stop(err *syntaxError) {
	if !f.stopped {
		f.stopped, f.Problems = true, append(f.Problems, Problem{File: f.name, Line: err.line, Message: err.message + "; the rest of the file was not read"})
	}
}

func (f *file) readDocument(parsed document, implied schema.GroupVersionKind) {
	if parsed.err != nil {
		f.problem(parsed.err.line, "%s", parsed.err.message)
	} else {
		f.readObject(parsed.value, parsed.lines, implied)
	}
}

func kindOf(fields map[string]any, implied schema.GroupVersionKind) schema.GroupVersionKind {
	apiVersion, _ := fields["apiVersion"].(string)
	kindName, _ := fields["kind"].(string)
	return schema.FromAPIVersionAndKind(cmp.Or(apiVersion, implied.GroupVersion().String()), cmp.Or(kindName, implied.Kind))
}

func itemKind(list schema.GroupVersionKind) schema.GroupVersionKind {
	list.Kind = strings.TrimSuffix(list.Kind, "List")
	return list
}

func namesKind(item any) bool {
	fields, _ := item.(map[string]any)
	return fields["kind"] != nil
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
	gvk := kindOf(fields, implied)
	metadata, _ := fields["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	items, hasItems := fields["items"].([]any)
	switch {
	case value == nil:
	// Some custom kinds end in List too, and those have names.
	case strings.HasSuffix(gvk.Kind, "List") && (hasItems || name == ""):
		if _, written := fields["items"]; !hasItems && (!written || fields["items"] != nil) {
			f.problem(lines.line, "is a %s, but has no list named items", gvk.Kind)
		}
		f.readObject(items, lines.child("items"), itemKind(gvk))
	case slices.ContainsFunc(items, namesKind) && name == "":
		f.problem(lines.line, notAList)
	case templateAction.MatchString(gvk.GroupVersion().String() + gvk.Kind):
		f.problem(lines.line, unrendered)
	case gvk.Kind == "" || gvk.Version == "":
		// A file in a folder may be anything, but one with metadata, or a kind and a spec, was meant as an object.
		if f.named || metadata != nil || gvk.Kind != "" && fields["spec"] != nil {
			f.problem(lines.line, "is not a Kubernetes object, since it lacks apiVersion or kind")
		}
	case f.Wants(gvk) != "":
		f.decode(fields, metadata, lines, gvk)
	default:
		namespace, _ := metadata["namespace"].(string)
		skipped := Skipped{Kind: gvk, Namespace: namespace, Name: name, File: f.name, Line: lines.line}
		f.Skipped = append(f.Skipped, skipped)
		if f.OnSkipped != nil {
			f.OnSkipped(skipped, fields)
		}
	}
}

// trim drops what no finding depends on, which is most of what kubectl prints.
func trim(fields, metadata map[string]any, gvk schema.GroupVersionKind) {
	delete(metadata, "managedFields")
	annotations, _ := metadata["annotations"].(map[string]any)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	if gvk.Kind == "Secret" && fields["type"] == "helm.sh/release.v1" {
		delete(fields, "data")
	}
	// Status is the server's to write, and older servers wrote other shapes.
	if gvk.Kind != "Service" {
		delete(fields, "status")
	}
}

func (f *file) decode(fields, metadata map[string]any, lines *position, gvk schema.GroupVersionKind) {
	trim(fields, metadata, gvk)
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
		f.problem(lines.firstLineOf([]string{"metadata"}), "%s has no metadata.name", gvk.Kind)
		return
	}
	object.SetName(cmp.Or(object.GetName(), fmt.Sprintf("%s%d", object.GetGenerateName(), len(f.Objects))))
	read := &Object{Object: object, Kind: gvk, File: f.name, lines: lines.outline(fields)}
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
	if badTime, ok := errors.AsType[*time.ParseError](err); ok {
		f.problem(lines.line, "%s: %q is not a time that Kubernetes reads; write it like 2026-01-31T08:00:00Z", gvk.Kind, badTime.Value)
		return
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		f.problem(lines.line, "%s cannot be decoded: %v", gvk.Kind, err)
		return
	}
	got, _, _ := strings.Cut(mismatch.Value, " ")
	if got == "number" && strings.ContainsAny(strings.TrimPrefix(mismatch.Value, got), ".eE") {
		got = "number with a point or an exponent"
	}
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
			line, found = findTemplate(item, at.children[i])
			if found {
				break
			}
		}
	case map[string]any:
		for _, child := range at.children {
			line, found = findTemplate(value[child.key], child)
			if found {
				break
			}
		}
	}
	return line, found
}

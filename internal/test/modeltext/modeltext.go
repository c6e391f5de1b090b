// Package modeltext writes the routing model as lines of text, so that golden tests can show what a setting changes.
package modeltext

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// digest matches the hashes of keys and certificates, which differ from run to run.
var digest = regexp.MustCompile(`[0-9a-f]{64,}`)

// Lines gives "path = value" for each exported field that is not zero.
func Lines(name string, model any) []string {
	var w writer
	w.value(name, reflect.ValueOf(model))
	return w.lines
}

// Changes gives the lines that only before has, marked "-", and then those that only after has, marked "+".
func Changes(before, after []string) []string {
	var changes []string
	added := slices.Clone(after)
	for _, line := range before {
		at := slices.Index(added, line)
		if at < 0 {
			changes = append(changes, "- "+line)
			continue
		}
		added = slices.Delete(added, at, at+1)
	}
	for _, line := range added {
		changes = append(changes, "+ "+line)
	}
	return changes
}

type writer struct{ lines []string }

func (w *writer) add(path string, value any) {
	line := fmt.Sprintf("%s = %v", path, value)
	w.lines = append(w.lines, digest.ReplaceAllString(line, "<digest>"))
}

func (w *writer) value(path string, v reflect.Value) {
	if v.IsZero() {
		return
	}
	if text, ok := summary(v.Interface()); ok {
		w.add(path, text)
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		w.value(path+"."+typeName(v), v.Elem())
	case reflect.Pointer:
		w.pointee(path, v.Elem())
	case reflect.Struct:
		w.fields(path, v)
	case reflect.Slice:
		w.list(path, v)
	case reflect.Map:
		start := len(w.lines)
		for _, key := range v.MapKeys() {
			w.value(fmt.Sprintf("%s[%v]", path, key), v.MapIndex(key))
		}
		slices.Sort(w.lines[start:])
	default:
		w.add(path, v)
	}
}

// pointee writes a zero value too, since a pointer to one differs from nil.
func (w *writer) pointee(path string, v reflect.Value) {
	switch {
	case !v.IsZero():
		w.value(path, v)
	case v.Kind() == reflect.Struct:
		w.add(path, "{}")
	default:
		w.add(path, v)
	}
}

func (w *writer) fields(path string, v reflect.Value) {
	for i := range v.NumField() {
		field := v.Type().Field(i)
		if field.IsExported() {
			w.value(path+"."+field.Name, v.Field(i))
		}
	}
}

// list names filters and statements by their type, so that a new one does not change the paths of the others.
func (w *writer) list(path string, v reflect.Value) {
	if v.Len() == 0 {
		return
	}
	switch v.Type().Elem().Kind() {
	case reflect.Interface:
		var order []string
		for i := range v.Len() {
			order = append(order, typeName(v.Index(i)))
		}
		w.add(path, order)
		for i := range v.Len() {
			w.value(path, v.Index(i))
		}
	case reflect.Struct, reflect.Pointer, reflect.Slice:
		for i := range v.Len() {
			w.value(fmt.Sprintf("%s[%d]", path, i), v.Index(i))
		}
	default:
		w.add(path, v)
	}
}

func typeName(v reflect.Value) string { return reflect.Indirect(v.Elem()).Type().Name() }

// summary gives one line for the types whose fields are hidden, long or different in each run.
func summary(value any) (text string, ok bool) {
	switch value := value.(type) {
	case *regexp.Regexp, *routing.Expression, netip.Prefix, time.Time:
		return fmt.Sprint(value), true
	case json.RawMessage:
		return string(value), true
	case routing.Template:
		return templateText(value), true
	case *routing.KeyPair:
		return "key pair of " + value.Source.Name, true
	case *routing.Authorities:
		return "authorities", true
	case *seclang.RuleSet:
		var directives []string
		for line := range strings.Lines(value.Text.Value()) {
			if strings.HasPrefix(line, "Include") || strings.HasPrefix(line, "SecRuleEngine") {
				directives = append(directives, strings.TrimSpace(line))
			}
		}
		return fmt.Sprintf("rules with %q", directives), true
	default:
		return "", false
	}
}

// variableNames has those that tests use. Others are written as numbers.
var variableNames = map[routing.Variable]string{
	routing.VarScheme:           "scheme",
	routing.VarConnectionScheme: "connection scheme",
	routing.VarHost:             "host",
	routing.VarPath:             "path",
	routing.VarRequestURI:       "request URI",
	routing.VarQuery:            "query",
	routing.VarClientAddress:    "client address",
	routing.VarHeader:           "header",
	routing.VarCookie:           "cookie",
	routing.VarQueryParam:       "parameter",
	routing.VarCapture:          "capture",
	routing.VarUpstreamHeader:   "backend's header",
	routing.VarUpstreamName:     "upstream",
}

func templateText(template routing.Template) string {
	var text strings.Builder
	for _, part := range template {
		name, named := variableNames[part.Variable]
		if !named {
			name = fmt.Sprintf("variable %d", part.Variable)
		}
		switch {
		case part.Variable == routing.Literal:
			text.WriteString(part.Text)
		case part.Custom != nil:
			text.WriteString("{" + strings.Join(Lines("", part.Custom), "; ") + "}")
		default:
			text.WriteString("{" + strings.TrimSpace(name+" "+part.Text) + "}")
		}
	}
	return text.String()
}

package wanted

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// annotations reads a member's annotations, under those of a Service if there
// is one. A bad value is reported on the member, and reads as absent.
type annotations struct {
	member  *Member
	service *corev1.Service
}

func (a annotations) onService(name string) (string, bool) {
	// A class's target type is not the Service's to change.
	setByClass := name == annotation.TargetType && a.member.fields[annotation.Field(name)] != ""
	if a.service == nil || setByClass {
		return "", false
	}
	value, ok := a.service.Annotations[annotation.Prefix+name]
	return value, ok
}

func (a annotations) lookup(name string) (string, bool) {
	value, ok := a.onService(name)
	if !ok {
		value, ok = a.member.Values[name]
	}
	return strings.TrimSpace(value), ok
}

func (a annotations) text(name, fallback string) string {
	if value, ok := a.lookup(name); ok {
		return value
	}
	return fallback
}

func (a annotations) invalid(name, remedy, format string, args ...any) {
	finding := report.Refusef(reason.Invalid, annotation.Field(name), format, args...).Fix("%s", remedy)
	if _, ok := a.onService(name); ok {
		finding.Field = "Service " + a.service.Name + " " + finding.Field
	}
	if g := GuardNamed(name); g.coverage != 0 {
		a.member.FailGuard(g, finding)
	} else {
		a.member.Hold(finding)
	}
}

// choice returns "" if the annotation is absent.
func (a annotations) choice(name string, choices ...string) string {
	value, ok := a.lookup(name)
	if ok && !slices.Contains(choices, value) {
		a.invalid(name, "use one of "+strings.Join(choices, ", "), "%q is not known", value)
		return ""
	}
	return value
}

func (a annotations) number(name string, fallback, least, most int32) int32 {
	value, ok := a.lookup(name)
	if !ok {
		return fallback
	}
	number, err := strconv.ParseInt(value, 10, 32)
	if err != nil || int32(number) < least || int32(number) > most {
		a.invalid(name, fmt.Sprintf("use a whole number from %d to %d", least, most), "%q is not allowed", value)
		return fallback
	}
	return int32(number)
}

func (a annotations) list(name string) []string {
	value, ok := a.lookup(name)
	items := annotation.SplitList(value)
	if ok && len(items) == 0 {
		a.invalid(name, "give values with commas between them, or remove it", "the list is empty")
	}
	return items
}

// In a list of pairs, a backslash makes the next character plain text.
var (
	pairItem    = regexp.MustCompile(`(?s)(\\.|[^,])+`)
	pairEscape  = regexp.MustCompile(`(?s)\\(.)`)
	pairEscaper = strings.NewReplacer(`\`, `\\`, ",", `\,`)
)

func (a annotations) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for _, item := range pairItem.FindAllString(a.text(name, ""), -1) {
		item = strings.TrimSpace(pairEscape.ReplaceAllString(item, "$1"))
		if item == "" {
			continue
		}
		key, value, ok := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" || !naming.TagText.MatchString(key) {
			a.invalid(name, "write key=value,key=value", "%q is not a pair", item)
			return map[string]string{}
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return pairs
}

func (a annotations) tags() map[string]string {
	tags := a.pairs(annotation.ResourceTags)
	if err := naming.CheckTags(tags); err != nil {
		a.invalid(annotation.ResourceTags, "change or remove it", "%v", err)
	}
	return tags
}

// decode reports whether the annotation is there and is JSON of that form. An
// unknown field is an error, since it may have been meant to narrow a rule.
func (a annotations) decode(name string, into any) bool {
	value, ok := a.lookup(name)
	if !ok {
		return false
	}
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && decoder.InputOffset() < int64(len(value)) {
		err = errors.New("there is text after the value")
	}
	if err != nil {
		a.invalid(name, "correct the JSON", "%v", err)
	}
	return err == nil
}

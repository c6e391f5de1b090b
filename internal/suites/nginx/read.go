package nginx

import (
	"errors"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// read parses the annotations, and reports each that cannot be carried out.
func (t *translation) read(keys []string) {
	isCanary := t.isCanary()
	for _, key := range keys {
		name, hasPrefix := strings.CutPrefix(key, Prefix)
		known := annotation.Lookup(name)
		value := strings.TrimSpace(t.Annotations[key])
		switch {
		case !hasPrefix || known == nil:
			t.readMisspelt(key, value)
		case isCanary && !known.InCanary:
			t.ignoreOnCanary(known, value)
		case known.NeedsNothing(value):
			t.Config.Findings.Add(report.Notef(reason.IgnoredAnnotation, annotation.Field(name), "%s has no effect here", name))
		case known.Support == annotation.Unsupported:
			t.reject(known, report.Warnf(reason.UnsupportedAnnotation, annotation.Field(name), "this annotation is not supported").Fix("%s", known.Meaning))
		default:
			t.readValue(known, value)
		}
	}
}

func (t *translation) ignoreOnCanary(known *annotation.Annotation, value string) {
	t.Config.Findings.Add(report.Notef(reason.IgnoredAnnotation, annotation.Field(known.Name), "a canary takes %s from its main Ingress, as in ingress-nginx", known.Name))
	if known.Restricts && !misplaced.SwitchedOff(value) {
		t.Config.Findings.Add(report.Warnf(reason.IgnoredAnnotation, "metadata.annotations", "a canary's own guards do not apply, as in ingress-nginx").
			Fix("keep them on the main Ingress only"))
	}
}

func (t *translation) readValue(known *annotation.Annotation, value string) {
	err := known.Parse(&t.Settings, value)
	if err == nil {
		t.warnOfIgnoredDirectives(known.Name, value)
		return
	}
	if errors.As(err, new(snippet.Error)) {
		t.rejectSnippet(known.Name, err)
		return
	}
	finding := report.Warnf(reason.InvalidAnnotation, annotation.Field(known.Name), "the value %q %v", parse.Clip(value), err).Fix("correct it, or remove the annotation")
	finding.AsOriginal = !parse.IsUnsupported(err)
	switch {
	case !t.isInUse(known), finding.AsOriginal && t.fallsBack(known):
		t.ignore(finding)
	case known.Otherwise != "":
		finding.Message += ", so " + known.Otherwise
		finding.AsOriginal = false
		t.Config.Findings.Add(finding)
	default:
		t.reject(known, finding)
	}
}

func (t *translation) warnOfIgnoredDirectives(name, value string) {
	if name != "configuration-snippet" && name != annotation.ServerSnippet {
		return
	}
	for _, warning := range snippet.Ignored(snippet.Parse(value).Directives) {
		t.Config.Findings.Add(report.Warnf(reason.UnsupportedSnippet, annotation.Field(name), "%v", warning).Fix("remove that directive"))
	}
}

// isInUse is false for an annotation that only tunes another, which is absent or off.
func (t *translation) isInUse(known *annotation.Annotation) bool {
	return known.Needs == "" || !misplaced.SwitchedOff(t.valueOf(known.Needs))
}

// fallsBack is true if the routes have been served with the annotation's default, whatever mistake was made in it.
func (t *translation) fallsBack(known *annotation.Annotation) bool {
	return known.FallsBack && t.inNginxClass()
}

func (t *translation) ignore(finding report.Finding) {
	finding.Message += ", so it is ignored"
	t.Config.Findings.Add(finding)
}

func (t *translation) isCanary() bool { return t.isTrue("canary") }

// isTrue reads an annotation before all are parsed. Parsing reports a malformed one.
func (t *translation) isTrue(name string) bool {
	value, _ := parse.Boolean(t.valueOf(name))
	return value
}

// reject reports an annotation that is not carried out, and fails closed if it restricts access.
func (t *translation) reject(known *annotation.Annotation, finding report.Finding) {
	switch {
	case !known.Restricts:
		t.ignore(finding)
	case known.HostWide:
		finding.Severity, finding.Message = report.Refusal, finding.Message+", so "+reason.HostsClosed
		t.closeHosts(finding)
	default:
		finding.Severity, finding.Message = report.Refusal, finding.Message+", so "+reason.RoutesClosed
		t.Close(finding)
	}
}

// invalid reports a fault that lies between annotations, or in what one names.
func (t *translation) invalid(name, remedy, format string, args ...any) {
	t.reject(annotation.Lookup(name), report.Warnf(reason.InvalidAnnotation, annotation.Field(name), format, args...).Fix("%s", remedy))
}

// ignored reports each of the named annotations that is present, and has nothing to act on.
func (t *translation) ignored(without string, names ...string) {
	for _, name := range names {
		if t.has(name) {
			finding := report.Warnf(reason.IgnoredAnnotation, annotation.Field(name), "this is ignored without %s, as in ingress-nginx", without).Fix("add that, or remove this")
			finding.AsOriginal = true
			t.Config.Findings.Add(finding)
		}
	}
}

// valueOf is an annotation's text, or "" if it is absent.
func (t *translation) valueOf(name string) string {
	return strings.TrimSpace(t.Annotations[Prefix+name])
}

func (t *translation) has(name string) bool {
	_, present := t.Annotations[Prefix+name]
	return present
}

// readMisspelt reports a name that ingress-nginx does not read, and closes the routes if it was meant as a guard.
func (t *translation) readMisspelt(key, value string) {
	name, hasWrongPrefix := annotation.CutWrongPrefix(key, t.Policy.Dialect)
	nearest, isSlip := annotation.Meant(name)
	at := report.AnnotationField(key)
	hasOldPrefix := strings.HasPrefix(key, annotation.OldPrefix)
	// Manifests often carry both spellings, and then the right one guards the route.
	alsoSpeltRight := isSlip && t.has(nearest.Name)
	repeatsDefault := isSlip && t.inNginxClass() && value == nearest.NginxDefault
	harmless := misplaced.SwitchedOff(value) || alsoSpeltRight || repeatsDefault
	if hasOldPrefix && harmless {
		t.Config.Findings.Add(report.Notef(reason.IgnoredAnnotation, at, "%s has no effect here, as in ingress-nginx", key))
		return
	}
	finding := report.Warnf(reason.UnknownAnnotation, at, "this annotation is unknown").Fix("the nearest known one is %s", nearest.Name)
	if hasOldPrefix {
		finding = report.Warnf(reason.UnsupportedAnnotation, at, "ingress-nginx no longer reads this prefix")
	}
	if hasWrongPrefix {
		finding = finding.Fix("write %s%s", Prefix, nearest.Name)
	}
	meantAsGuard := misplaced.SoundsLikeGuard(strings.ToLower(name))
	if isSlip {
		meantAsGuard = nearest.Restricts && !nearest.Directs && !t.fallsBack(nearest) && t.isInUse(nearest)
	}
	finding.AsOriginal = true
	t.reject(&annotation.Annotation{Restricts: meantAsGuard && !harmless, HostWide: isSlip && nearest.HostWide}, finding)
}

package nginx

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of this package's findings.
const (
	ReasonInvalidAnnotation     = "InvalidAnnotation"
	ReasonUnsupportedAnnotation = "UnsupportedAnnotation"
	ReasonUnknownAnnotation     = "UnknownAnnotation"
	ReasonIgnoredAnnotation     = "IgnoredAnnotation"
	ReasonUnsupportedSnippet    = "UnsupportedSnippet"
	ReasonConfigMapNotFound     = "ConfigMapNotFound"
	ReasonControllerConfigMap   = "ControllerConfigMap"
	ReasonInvalidPath           = "InvalidPath"
	ReasonBackendNotAllowed     = "BackendNotAllowed"
)

// settings are an Ingress's annotations, parsed. Parsers replace a field and
// never change what it points to, since the defaults are shared.
type settings struct {
	// inNginxClass is true under ingress-nginx's defaults.
	inNginxClass       bool
	namespace, ingress string
	// declared are the variables that snippets and maps make.
	declared map[string]*routing.CustomVariable
	// ownScheme has $scheme say how the request really came, as it does where the ConfigMap trusts forwarded headers.
	ownScheme bool
	accessLog bool

	paths     pathSettings
	backend   backendSettings
	balancing balancingSettings
	access    accessSettings
	host      hostSettings
	cors      corsSettings
	headers   headerSettings
	snippets  snippetSettings
	tracing   routing.Tracing
	firewall  firewallSettings
	fastCGI   fastCGISettings
	mirror    mirrorSettings
}

// defaults come from the registry's own parsers, so the docs cannot disagree with them.
var defaults = sync.OnceValue(func() (byDialect [routing.Kong + 1]settings) {
	for dialect := range byDialect {
		for _, annotation := range byName {
			value := annotation.Default
			if routing.Dialect(dialect) == routing.Nginx && annotation.NginxDefault != "" { //nolint:gosec // It indexes by dialect.
				value = annotation.NginxDefault
			}
			if value == "" || annotation.parse == nil {
				continue
			}
			if err := annotation.parse(&byDialect[dialect], value); err != nil {
				panic(fmt.Sprintf("the default of %s: %v", annotation.Name, err))
			}
		}
	}
	byDialect[routing.Nginx].inNginxClass = true
	return byDialect
})

// read parses the annotations, and reports each that cannot be carried out.
func (t *translation) read(keys []string) {
	isCanary := t.isCanary()
	for _, key := range keys {
		name, current := strings.CutPrefix(key, Prefix)
		annotation, value, field := byName[name], strings.TrimSpace(t.Annotations[key]), report.AnnotationField(key)
		switch {
		case !current || annotation == nil:
			t.readMisspelt(key, value)
		case isCanary && !annotation.inCanary:
			t.Config.Findings.Add(report.Notef(ReasonIgnoredAnnotation, field, "a canary takes %s from its main Ingress, as in ingress-nginx", name))
			if annotation.Restricts && !misplaced.SwitchedOff(value) {
				t.Config.Findings.Add(report.Warnf(ReasonIgnoredAnnotation, "metadata.annotations", "a canary's own guards do not apply, as in ingress-nginx").
					Fix("keep them on the main Ingress only"))
			}
		case annotation.Support == NoEffect, annotation.Support == Unsupported && annotation.Restricts && misplaced.SwitchedOff(value):
			t.Config.Findings.Add(report.Notef(ReasonIgnoredAnnotation, field, "%s has no effect here", name))
		case annotation.Support == Unsupported:
			t.reject(annotation, report.Warnf(ReasonUnsupportedAnnotation, field, "this annotation is not supported").Fix("%s", annotation.Meaning))
		default:
			if err := annotation.parse(&t.settings, value); errors.As(err, new(snippetError)) {
				t.rejectSnippet(name, err)
			} else if err != nil {
				finding := report.Warnf(ReasonInvalidAnnotation, field, "the value %q %v", clip(value), err).Fix("correct it, or remove the annotation")
				finding.AsOriginal = !errors.As(err, new(unsupportedValue))
				t.reject(annotation, finding)
			}
		}
	}
}

func (t *translation) isCanary() bool { return t.isTrue("canary") }

// isTrue reads an annotation before all are parsed. Parsing reports a malformed one.
func (t *translation) isTrue(name string) bool {
	value, _ := boolean(strings.TrimSpace(t.Annotations[Prefix+name]))
	return value
}

// reject reports an annotation that is not carried out, and fails closed if it restricts access.
func (t *translation) reject(annotation *Annotation, finding report.Finding) {
	switch {
	case !annotation.Restricts:
		finding.Message += ", so it is ignored"
		t.Config.Findings.Add(finding)
	case annotation.HostWide:
		finding.Severity, finding.Message = report.Refusal, finding.Message+", so "+hostsClosed
		t.closeHosts(finding)
	default:
		finding.Severity, finding.Message = report.Refusal, finding.Message+", so "+routesClosed
		t.Close(finding)
	}
}

const (
	routesClosed = "the routes answer 503"
	hostsClosed  = "its hosts answer 503"
)

// invalid reports a fault that lies between annotations, or in what one names.
func (t *translation) invalid(name, remedy, format string, args ...any) {
	t.reject(byName[name], report.Warnf(ReasonInvalidAnnotation, field(name), format, args...).Fix("%s", remedy))
}

// ignored reports each of the named annotations that is present, and has nothing to act on.
func (t *translation) ignored(without string, names ...string) {
	for _, name := range names {
		if t.has(name) {
			finding := report.Warnf(ReasonIgnoredAnnotation, field(name), "this is ignored without %s, as in ingress-nginx", without).Fix("add that, or remove this")
			finding.AsOriginal = true
			t.Config.Findings.Add(finding)
		}
	}
}

func (t *translation) has(name string) bool {
	_, present := t.Annotations[Prefix+name]
	return present
}

func field(name string) string { return report.AnnotationField(Prefix + name) }

func clip(value string) string {
	const most = 80
	if len(value) <= most {
		return value
	}
	return strings.ToValidUTF8(value[:most], "") + "..."
}

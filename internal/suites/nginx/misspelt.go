package nginx

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/spelling"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// meant is the annotation that a name was most likely meant to be. slip is false if that is only a guess.
func meant(name string) (annotation *Annotation, slip bool) {
	if annotation = byName[name]; annotation != nil {
		return annotation, true
	}
	nearest, slip := spelling.Nearest(name, Names)
	return byName[nearest], slip
}

// cutWrongPrefix takes the name from a key under a prefix that ingress-nginx does not read, but that was meant for it.
func cutWrongPrefix(key string, dialect routing.Dialect) (name string, ok bool) {
	if name, ok = strings.CutPrefix(key, oldPrefix); ok {
		// Other controllers use the old prefix too, Kong for these two names.
		kongs := dialect == routing.Kong && (name == "force-ssl-redirect" || name == "service-upstream")
		return name, !kongs && (byName[name] != nil || misplaced.SoundsLikeGuard(name))
	}
	for _, prefix := range []string{Prefix, "ingress.nginx.kubernetes.io/", "nginx.kubernetes.io/", "nginx.ingress.io/"} {
		if name, ok = strings.CutPrefix(key, prefix); ok {
			return name, prefix != Prefix
		}
	}
	return spelling.CutPrefix(key, Prefix)
}

// ours lists the annotations that this package answers for, sorted.
func ours(annotations map[string]string, dialect routing.Dialect) (keys []string) {
	for key := range annotations {
		if _, wrong := cutWrongPrefix(key, dialect); wrong || strings.HasPrefix(key, Prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// readMisspelt reports a name that ingress-nginx does not read, and closes the routes if it was meant as a guard.
func (t *translation) readMisspelt(key, value string) {
	name, wrongPrefix := cutWrongPrefix(key, t.Policy.Dialect)
	annotation, slip := meant(name)
	field, old := report.AnnotationField(key), strings.HasPrefix(key, oldPrefix)
	// Manifests often carry both spellings, and then the right one guards the route.
	harmless := misplaced.SwitchedOff(value) || slip && (t.has(annotation.Name) || t.Policy.Dialect == routing.Nginx && value == annotation.NginxDefault)
	if old && harmless {
		t.Config.Findings.Add(report.Notef(ReasonIgnoredAnnotation, field, "%s has no effect here, as in ingress-nginx", key))
		return
	}
	finding := report.Warnf(ReasonUnknownAnnotation, field, "this annotation is unknown").Fix("the nearest known one is %s", annotation.Name)
	if old {
		finding = report.Warnf(ReasonUnsupportedAnnotation, field, "ingress-nginx no longer reads this prefix")
	}
	if wrongPrefix {
		finding = finding.Fix("write %s%s", Prefix, annotation.Name)
	}
	guard := misplaced.SoundsLikeGuard(strings.ToLower(name))
	if slip {
		guard = annotation.Restricts && !annotation.directs
	}
	finding.AsOriginal = true
	t.reject(&Annotation{Restricts: guard && !harmless, HostWide: slip && annotation.HostWide}, finding)
}

package kong

import (
	"maps"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/spelling"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// guardAnnotations keep requests out, or keep them safe.
var guardAnnotations = []string{"plugins", "override", "protocols", "methods", "snis", headerPrefix, "tls-verify"}

func hasAnnotations(values map[string]string) bool {
	for key := range values {
		if _, ours := cutPrefix(key); ours || key == oldPlugins {
			return true
		}
	}
	return false
}

// cutPrefix also takes the prefixes that are slips for Kong's.
func cutPrefix(key string) (name string, ours bool) {
	for _, written := range []string{prefix, "configuration." + prefix} {
		name, ours = strings.CutPrefix(key, written)
		if ours {
			return name, true
		}
	}
	return spelling.CutPrefix(key, prefix)
}

// withoutHeader leaves "headers." of "headers.x-team".
func withoutHeader(name string) string {
	if at := strings.IndexByte(name, '.'); at >= 0 {
		return name[:at+1]
	}
	return name
}

// misspeltGuard returns the guard that a key was meant to be, if the object takes it and lacks it.
func (a *annotations) misspeltGuard(key string, known []string) string {
	full, ours := cutPrefix(key)
	name := withoutHeader(full)
	if !ours || key == prefix+full && (slices.Contains(routeAnnotations, name) || slices.Contains(serviceAnnotations, name)) {
		return ""
	}
	nearest, slip := spelling.Nearest(name, slices.Values(known))
	meant := nearest + full[len(name):]
	if value := strings.TrimSpace(a.values[key]); !slip || !slices.Contains(guardAnnotations, nearest) || value == "" || value == strings.TrimSpace(a.values[prefix+meant]) {
		return ""
	}
	return meant
}

func (a *annotations) refuseMisspelt(key, meant string) report.Finding {
	finding := report.Refusef(ReasonUnknownAnnotation, a.fieldOf(key), "this is a near miss of a guard's name, so its traffic is refused").Fix("write %s%s", prefix, meant)
	a.close(finding)
	return finding
}

// misspeltPlugins stands for the plugins that a misspelt annotation names, so that what they should guard is closed.
func (a *annotations) misspeltPlugins() (plugins []routing.Plugin) {
	for key := range a.values {
		if meant := a.misspeltGuard(key, []string{"plugins"}); meant != "" {
			plugins = append(plugins, routing.Plugin{Ref: a.owner.Namespace + "/" + key, Field: key})
		}
	}
	slices.SortFunc(plugins, func(x, y routing.Plugin) int { return strings.Compare(x.Ref, y.Ref) })
	for i := range plugins {
		finding := a.refuseMisspelt(plugins[i].Field, "plugins")
		plugins[i].Field, plugins[i].Broken = finding.Field, finding.Message
	}
	return plugins
}

// checkNames reports the annotations that the object does not take, and closes it for a near miss of a guard.
func (a *annotations) checkNames(known []string) {
	for _, key := range slices.Sorted(maps.Keys(a.values)) {
		full, ours := cutPrefix(key)
		name := withoutHeader(full)
		if !ours || key == prefix+full && slices.Contains(known, name) {
			continue
		}
		if meant := a.misspeltGuard(key, known); meant != "" {
			a.refuseMisspelt(key, meant)
			continue
		}
		remedy := "correct its name, or remove it"
		if nearest, slip := spelling.Nearest(name, slices.Values(known)); slip && (nearest == name || !slices.Contains(routeAnnotations, name) && !slices.Contains(serviceAnnotations, name)) {
			remedy = "write " + prefix + nearest + full[len(name):]
		} else if slices.Contains(routeAnnotations, name) {
			remedy = "put it on an Ingress"
		} else if slices.Contains(serviceAnnotations, name) {
			remedy = "put it on the Service"
		}
		a.findings.Add(report.Warnf(ReasonUnknownAnnotation, a.fieldOf(key), "no %s takes this annotation, so it is ignored", a.owner.Kind).Fix("%s", remedy))
	}
}

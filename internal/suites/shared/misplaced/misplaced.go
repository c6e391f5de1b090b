// Package misplaced finds guards that are written where nothing carries them out. Their routes must be closed, or they would be open to all.
package misplaced

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonMisplacedGuard is given for such a guard.
const ReasonMisplacedGuard = "MisplacedGuard"

// NginxPrefix starts the names of ingress-nginx's annotations.
const NginxPrefix = "nginx.ingress.kubernetes.io/"

// accessWords give away an annotation that says who may call, whichever controller it is for.
var accessWords = []string{
	"whitelist", "allowlist", "allow-list", "blacklist", "blocklist", "denylist", "deny-list", "source-range", "basic-auth", "jwt-key",
}

// otherWords give away one that may turn requests away for other reasons.
var otherWords = []string{"-snippet", "global-rate-limit", "lua-resty-waf"}

// nginxGuards are those of ingress-nginx's whose names have none of the words.
var nginxGuards = []string{"enable-modsecurity", "enable-owasp-core-rules", "limit-rps", "limit-rpm", "limit-connections"}

func hasAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// SoundsLikeAccessRule takes an annotation's name without its prefix.
func SoundsLikeAccessRule(name string) bool {
	return strings.HasPrefix(name, "auth-") || hasAny(name, accessWords)
}

// SoundsLikeGuard is also true of snippets and limits.
func SoundsLikeGuard(name string) bool { return SoundsLikeAccessRule(name) || hasAny(name, otherWords) }

// SwitchedOff is true for a value that asks for nothing.
func SwitchedOff(value string) bool {
	return slices.Contains([]string{"", "false", "off", "0"}, strings.ToLower(value))
}

// NginxGuard returns the first of the annotations that is a guard of ingress-nginx's, or "".
func NginxGuard(annotations map[string]string) string {
	var found []string
	for key, value := range annotations {
		name, ours := strings.CutPrefix(key, NginxPrefix)
		if ours && !SwitchedOff(strings.TrimSpace(value)) && (SoundsLikeGuard(name) || slices.Contains(nginxGuards, name)) {
			found = append(found, key)
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found)
}

// OnRoute is for an object that routes traffic, and is no Ingress. It returns nil if the object has no guard of ingress-nginx's.
func OnRoute(kind string, annotations map[string]string) *report.Finding {
	key := NginxGuard(annotations)
	if key == "" {
		return nil
	}
	return new(report.Refusef(ReasonMisplacedGuard, report.AnnotationField(key), "this guard works only on an Ingress, so the %s's routes are closed", kind).
		Fix("say it with a RoutePolicy and remove the annotation, or serve them by an Ingress"))
}

// OnOther is for an object that a route depends on, such as its Service. field is where the route names it.
func OnOther(object report.ID, annotations map[string]string, field string) *report.Finding {
	key := NginxGuard(annotations)
	if key == "" {
		return nil
	}
	return new(report.Refusef(ReasonMisplacedGuard, field, "%s has the guard %s, which works only on an Ingress, so its routes are closed", object, key).
		Fix("move the annotation to an Ingress, or remove it"))
}

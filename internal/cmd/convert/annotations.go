package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
)

// annotations are ingress-nginx's, without their prefix. Each is deleted once a field says what it did.
type annotations map[string]string

func annotationsOf(ingress *Ingress) annotations {
	own := annotations{}
	for key, value := range ingress.Annotations {
		if name, ok := strings.CutPrefix(key, annotation.Prefix); ok {
			own[name] = strings.TrimSpace(value)
		}
	}
	return own
}

func (a annotations) isTrue(key string) bool {
	value, _ := parse.Boolean(a[key])
	return value
}

func (a annotations) isFalse(key string) bool {
	value, err := parse.Boolean(a[key])
	return err == nil && !value
}

func (a annotations) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return a[key] != "" })
}

func (a annotations) drop(keys ...string) {
	for _, key := range keys {
		delete(a, key)
	}
}

// dropIdle removes what has no effect: an unknown name that closes nothing, an empty or ignored value, and a default.
func (a annotations) dropIdle(dialect routing.Dialect) {
	maps.DeleteFunc(a, func(key, value string) bool {
		known := annotation.Lookup(key)
		if known == nil || value == "" || known.Support != annotation.Supported {
			return true
		}
		if dialect == routing.Nginx && known.FallsBack && isIgnored(key, value) {
			return true
		}
		standard := known.Default
		if dialect == routing.Nginx && known.NginxDefault != "" {
			standard = known.NginxDefault
		}
		// Naming these has an effect of its own.
		return value == standard && key != "satisfy" && !strings.HasPrefix(key, "proxy-next-upstream-")
	})
}

// foreignWords mark the labels and annotations that belong to the Ingress as an Ingress, or to the tool that applied it.
var foreignWords = []string{
	"ingress", "nginx", "haproxy", "traefik", "cert-manager.io/", "certmanager.", "tls-acme",
	"helm.sh/", "kubectl.kubernetes.io/", "argocd.argoproj.io/", "toolkit.fluxcd.io/", "app.kubernetes.io/managed-by", "field.cattle.io/",
}

// carried are the labels or annotations that a route takes from its Ingress.
func carried(values map[string]string) map[string]string {
	kept := maps.Clone(values)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		isForeign := slices.ContainsFunc(foreignWords, func(word string) bool { return strings.Contains(key, word) })
		return isForeign && !draft.IsKongAnnotation(key)
	})
	return kept
}

// issuerAnnotations have cert-manager keep an Ingress's certificates, and then its Gateway's.
func issuerAnnotations(ingress *Ingress) map[string]string {
	kept := map[string]string{}
	for key, value := range ingress.Annotations {
		if strings.HasPrefix(key, "cert-manager.io/") || key == "kubernetes.io/tls-acme" {
			kept[key] = value
		}
	}
	return kept
}

func (a annotations) valueOrDefault(key string) string {
	return cmp.Or(a[key], annotation.Lookup(key).Default)
}

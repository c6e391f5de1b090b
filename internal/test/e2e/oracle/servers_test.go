//go:build oracle

package oracle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Path types, as the cases write them.
const (
	prefix  = "Prefix"
	exact   = "Exact"
	untyped = "ImplementationSpecific"
)

type values = map[string]string

// ingress is one Ingress of one host. Annotations have no prefix.
type ingress struct {
	name           string
	annotations    values
	paths          []path
	tls            bool
	defaultBackend string
}

type path struct{ pathType, path, service string }

// host is a name with its Ingresses, oldest first, and the requests to compare.
type host struct {
	name      string
	ingresses []ingress
	requests  []request
}

// location is one block of a server. Without a service it leads to the default backend.
type location struct {
	path, written, service string
	exact                  bool
	of                     *ingress
}

func (l *location) rewrites() bool {
	target := l.of.annotations["rewrite-target"]
	return target != "" && target != l.path
}

func (l *location) isRegex() bool { return l.rewrites() || l.of.annotations["use-regex"] == "true" }

// locations follows ingress-nginx's controller: merge by age, sort by length, then split each Prefix in two.
func (h *host) locations() (all []location, regex bool) {
	oldest := &h.ingresses[0]
	merged, rootTaken := []location{{path: "/", written: "/", service: oldest.defaultBackend, of: oldest}}, false
	for i := range h.ingresses {
		for _, p := range h.ingresses[i].paths {
			added := location{path: p.path, written: p.path, service: p.service, exact: p.pathType == exact, of: &h.ingresses[i]}
			// The controller looks only at the first location of that path, and so repeats one whose type differs from that one's.
			switch at := slices.IndexFunc(merged, func(l location) bool { return l.path == added.path }); {
			case at < 0 || merged[at].exact != added.exact:
				merged = append(merged, added)
			case at == 0 && !rootTaken:
				merged[0], rootTaken = added, true
			}
		}
	}
	slices.SortStableFunc(merged, func(a, b location) int { return cmp.Or(len(b.path)-len(a.path), strings.Compare(b.path, a.path)) })
	for _, l := range merged {
		if l.path == "/" || l.exact || l.isRegex() {
			all = append(all, l)
			continue
		}
		below := l
		below.path = strings.TrimSuffix(l.path, "/") + "/"
		all = append(all, below)
		if l.exact = true; !slices.ContainsFunc(merged, func(other location) bool { return other.exact && other.path == l.path }) {
			all = append(all, l)
		}
	}
	return all, slices.ContainsFunc(all, func(l location) bool { return l.isRegex() })
}

var exactLocation = regexp.MustCompile(`location = (\S+)`)

// loads is false if nginx would refuse the host for a duplicate location, as ingress-nginx's webhook then does.
func (h *host) loads() bool {
	all, regex := h.locations()
	seen := map[location]bool{}
	for _, own := range exactLocation.FindAllStringSubmatch(h.first("server-snippet"), -1) {
		seen[location{path: own[1], exact: true}] = true
	}
	for _, l := range all {
		key := location{path: l.path, exact: l.exact}
		if seen[key] && !regex {
			return false
		}
		seen[key] = true
	}
	return true
}

// first is the oldest Ingress's value of an annotation that holds for the whole host.
func (h *host) first(annotation string) string {
	for _, i := range h.ingresses {
		if value := i.annotations[annotation]; value != "" {
			return value
		}
	}
	return ""
}

func (h *host) hasTLS() bool {
	return slices.ContainsFunc(h.ingresses, func(i ingress) bool { return i.tls })
}

//go:build oracle

package oracle

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// climbsAmbiguously is true if a ".." leaves the root, or follows an empty segment or an escaped slash.
func climbsAmbiguously(path string) bool {
	var kept []string
	for segment := range strings.SplitSeq(path[1:], "/") {
		switch last := len(kept) - 1; {
		case segment == ".." && (last < 0 || kept[last] == "" || strings.Contains(kept[last], "%2F")):
			return true
		case segment == "..":
			kept = kept[:last]
		case segment != ".":
			kept = append(kept, segment)
		}
	}
	return false
}

// hasTie is true if two Ingresses give one path different types that come to the same. A guarded rule then wins here.
func (h *host) hasTie() bool {
	_, regex := h.locations()
	for i := range h.ingresses {
		if regex && slices.ContainsFunc(h.ingresses[i].paths, func(p path) bool { return p.path == "/" && p.pathType == exact }) {
			return true // With the host's implicit location.
		}
		for _, older := range h.ingresses[:i] {
			for _, p := range h.ingresses[i].paths {
				if slices.ContainsFunc(older.paths, func(o path) bool {
					return o.path == p.path && o.pathType != p.pathType && (regex || o.pathType != exact && p.pathType != exact)
				}) {
					return true
				}
			}
		}
	}
	return false
}

// hasIdleAppRoot is true if an Ingress with an app-root has no location, since older ones have all its paths. It redirects here even so.
func (h *host) hasIdleAppRoot() bool {
	all, _ := h.locations()
	for i := range h.ingresses {
		if own := &h.ingresses[i]; own.annotations["app-root"] != "" && !slices.ContainsFunc(all, func(l location) bool { return l.of == own }) {
			return true
		}
	}
	return false
}

// overridesLimitExcept is true if a password could open the methods that a snippet denies. Here they stay denied.
func (h *host) overridesLimitExcept() bool {
	return slices.ContainsFunc(h.ingresses, func(i ingress) bool {
		return i.annotations["satisfy"] == "any" && strings.Contains(i.annotations["configuration-snippet"], "limit_except")
	})
}

// carriesCORS is true if nginx's variables would take one location's CORS decision into the next. Here each decides anew.
func (h *host) carriesCORS() bool {
	return slices.ContainsFunc(h.ingresses, func(i ingress) bool {
		return i.annotations["enable-cors"] == "true" && strings.Contains(i.annotations["configuration-snippet"], " last;")
	})
}

// exemptsAlternatives is true if a list of exempt paths may meet an expression with a |. Here that is never exempt.
func (h *host) exemptsAlternatives(settings values) bool {
	return settings["no-auth-locations"]+settings["no-tls-redirect-locations"] != "" && slices.ContainsFunc(h.ingresses, func(i ingress) bool {
		return slices.ContainsFunc(i.paths, func(p path) bool { return strings.Contains(p.path, "|") })
	})
}

// differsFromController is true where the controller does more than write the directives that the harness does.
// Its validation drops some annotations, and its Lua answers 503 to every method that a limit_except covers.
func (h *host) differsFromController(r request) bool {
	return slices.ContainsFunc(h.ingresses, func(i ingress) bool {
		a := i.annotations
		failsValidation := strings.Contains(a["rewrite-target"], "?") || strings.Contains(a["permanent-redirect"], "$")
		isExcepted := strings.Contains(a["configuration-snippet"], "limit_except GET") && r.method != http.MethodGet && r.method != http.MethodHead
		return failsValidation || isExcepted
	})
}

func (h *host) differsOnPurpose(settings values) bool {
	return h.hasTie() || h.hasIdleAppRoot() || h.overridesLimitExcept() || h.carriesCORS() || h.exemptsAlternatives(settings)
}

// Each of these is listed in docs/reference/migrating.md, and left out of the random cases.
func TestDeliberateDifferences(t *testing.T) {
	closed := values{"whitelist-source-range": "192.0.2.0/24"}
	all := hosts(map[string]host{
		"dots": site(nil).and(closed, path{prefix, "/b", "b"}), "tie": site(nil).and(closed, path{untyped, "/", "b"}),
		"root":    site(nil).and(values{"app-root": "/app"}, path{prefix, "/", "b"}),
		"methods": site(values{"auth-type": "basic", "auth-secret": "users", "satisfy": "any", "configuration-snippet": "limit_except POST { deny all; }"}),
		"slashes": site(values{"configuration-snippet": "rewrite ^/a(.*) /$1 last;"}).and(closed, path{prefix, "/b", "b"}),
	})
	exceptedMethod := http.StatusUnauthorized
	if hasController() {
		exceptedMethod = http.StatusServiceUnavailable
	}
	w := newWorld(t)
	theirs, ours := w.start(nil, all)
	for _, c := range []struct {
		host, target string
		nginx, here  int
	}{
		{"dots.test", "/a/%2e%2e/c", http.StatusOK, http.StatusBadRequest},
		{"dots.test", "/b/..;/c", http.StatusForbidden, http.StatusBadRequest},
		{"dots.test", "/b//../c", http.StatusOK, http.StatusForbidden},
		{"dots.test", "/../b", http.StatusBadRequest, http.StatusForbidden},
		{"slashes.test", "/a/b", http.StatusOK, http.StatusForbidden},
		{"root.test", "/", http.StatusOK, http.StatusFound},
		{"methods.test", "/", exceptedMethod, http.StatusForbidden},
		{"tie.test", "/", http.StatusOK, http.StatusForbidden},
	} {
		r := request{method: http.MethodGet, host: c.host, target: c.target}
		assert.Equal(t, []int{c.nginx, c.here}, []int{theirs.send(r).Status, ours.send(r).Status}, "%+v", r)
	}
}

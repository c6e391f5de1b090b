package convert

import (
	"maps"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// host is what the Ingresses of one host have in common.
type host struct {
	// ingresses name the host, and are no canaries. The oldest is first.
	ingresses []*Ingress
	// rules are the written ones that are served.
	rules []*routeEntry
	// covered is true if one of them takes every request.
	covered bool
	// fallback takes the requests that no rule does. It may be nil.
	fallback *routeEntry
	// regex is true if ingress-nginx reads all the host's paths as expressions.
	regex bool
}

func (c *conversion) host(name string) *host {
	if c.hosts[name] == nil {
		c.hosts[name] = &host{}
	}
	return c.hosts[name]
}

func (c *conversion) readTable() {
	for entry := range c.Table.AllRoutes() {
		route := entry.Spec
		if route.Scope != routing.Public || entry.Owner.Kind != "Ingress" || route.Implicit && !route.Fallback {
			continue
		}
		c.served[ruleKey{entry.Owner.Namespace, entry.Owner.Name, route.Host, route.Field}] = entry
		h := c.host(route.Host)
		if route.Fallback {
			h.fallback = entry
			continue
		}
		h.rules = append(h.rules, entry)
		h.covered = h.covered || takesEverything(&route.Match)
		h.regex = h.regex || route.Nginx != nil && route.Nginx.Regex
	}
	for _, ingress := range c.Ingresses {
		for _, name := range hostsOf(ingress) {
			if !isCanary(ingress) && c.Table.MayCover(ingress.Namespace, routing.Public, name) {
				h := c.host(name)
				h.ingresses = append(h.ingresses, ingress)
			}
		}
	}
}

func takesEverything(match *routing.Match) bool {
	return match.Path.Type == routing.PathPrefix && match.Path.Value == "/" && match.Conditions() == ""
}

// hostsOf lists those that the Ingress has routes for, in its own order.
func hostsOf(ingress *Ingress) (names []string) {
	for i := range ingress.Config.Routes {
		if name := ingress.Config.Routes[i].Host; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func isCanary(ingress *Ingress) bool {
	return slices.ContainsFunc(ingress.Config.Routes, func(route routing.Route) bool { return route.Canary != nil })
}

func owns(ingress *Ingress, entry *routeEntry) bool {
	return entry != nil && entry.Owner.Namespace == ingress.Namespace && entry.Owner.Name == ingress.Name
}

// harmlessRefusals leave no guard out: the rule is not served, or what refuses it now goes with it.
var harmlessRefusals = []string{
	routetable.ReasonRouteConflict, routetable.ReasonHostTaken, routetable.ReasonCanaryWithoutMain,
	backend.ReasonServiceNotFound, backend.ReasonPortNotFound, "UnsupportedBackend",
	kong.ReasonPluginNotFound, kong.ReasonReferenceNotFound, kong.ReasonInvalidPath,
}

// whyWithheld is the first refusal whose cause may be a guard that the conversion would lack.
func whyWithheld(ingress *Ingress) string {
	for _, finding := range ingress.Findings {
		if finding.Severity == report.Refusal && !slices.Contains(harmlessRefusals, finding.Reason) {
			return finding.String()
		}
	}
	return ""
}

// withheldOn also heeds an Ingress that closes the whole host.
func (c *conversion) withheldOn(ingress *Ingress, name string) string {
	if ingress.withheld != "" {
		return ingress.withheld
	}
	closesHost := func(policy routing.HostPolicy) bool { return policy.Host == name && policy.Closed != "" }
	for _, other := range c.host(name).ingresses {
		if other.withheld != "" && slices.ContainsFunc(other.Config.Hosts, closesHost) {
			return other.String() + " closes the host " + name
		}
	}
	return ""
}

// inherit gives a route the settings that its host has from another Ingress, since each HTTPRoute stands alone.
func (c *conversion) inherit(own annotations, ingress *Ingress, name string, dialect routing.Dialect) {
	oldestWith := func(key string) *Ingress {
		for _, other := range c.host(name).ingresses {
			if strings.TrimSpace(other.Annotations[annotation.Prefix+key]) != "" {
				return other
			}
		}
		return nil
	}
	take := func(secretKey, family string) {
		from := oldestWith(secretKey)
		if from == nil || own[secretKey] != "" {
			return
		}
		for key, value := range annotationsOf(from) {
			if strings.HasPrefix(key, family) {
				own[key] = value
			}
		}
		if from.Namespace != ingress.Namespace && !strings.Contains(own[secretKey], "/") {
			own[secretKey] = from.Namespace + "/" + own[secretKey]
		}
	}
	if from := oldestWith("server-snippet"); from != nil {
		own["server-snippet"] = annotationsOf(from)["server-snippet"]
	}
	take("auth-tls-secret", "auth-tls-")
	if dialect == routing.Nginx && strings.EqualFold(own["backend-protocol"], "HTTPS") && !c.settings.rest.isTrue("proxy-ssl-location-only") {
		take("proxy-ssl-secret", "proxy-ssl-")
	}
	// One Ingress of the host has its app-root served.
	if c.served[ruleKey{ingress.Namespace, ingress.Name, name, annotation.Field("app-root")}] == nil {
		delete(own, "app-root")
	}
}

// checkHosts names what rests on the ages of Ingresses. Routes that are applied in the same second go by their names.
func (c *conversion) checkHosts() {
	for _, name := range slices.Sorted(maps.Keys(c.hosts)) {
		h := c.hosts[name]
		if !h.regex {
			continue
		}
		byPath := map[string][]*routeEntry{}
		for _, entry := range h.rules {
			byPath[entry.Spec.WrittenPath()] = append(byPath[entry.Spec.WrittenPath()], entry)
		}
		for _, ingress := range h.ingresses {
			for _, path := range slices.Sorted(maps.Keys(byPath)) {
				if other := overtakenBy(ingress, byPath[path]); other != nil && path != "/" {
					ingress.differs("on %s, only its age puts the path %s ahead of %s's; apply its route first, a second earlier", name, path, other.Owner.Name)
				}
			}
		}
	}
}

// overtakenBy finds, among the rules for one path, one that is younger than the Ingress's and first by name.
func overtakenBy(ingress *Ingress, entries []*routeEntry) *routeEntry {
	if !slices.ContainsFunc(entries, func(entry *routeEntry) bool { return owns(ingress, entry) }) {
		return nil
	}
	for _, entry := range entries {
		if entry.Owner.Created.After(ingress.CreationTimestamp.Time) && entry.Owner.Name < ingress.Name {
			return entry
		}
	}
	return nil
}

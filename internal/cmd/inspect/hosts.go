package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type hostUse struct {
	namespaces map[string]bool
	// sorted lists them once they are all known.
	sorted []string
	// regex is the first object, by name, that has an ingress-nginx expression on the host.
	regex *report.Object
}

// hostFindings are those that no single object's translation can see.
func (w *world) hostFindings() map[report.ID]report.Findings {
	hosts := map[string]*hostUse{}
	w.eachPublicRoute(func(owner *report.Object, route *routing.Route) {
		use := hosts[route.Host]
		if use == nil {
			use = &hostUse{namespaces: map[string]bool{}}
			hosts[route.Host] = use
		}
		use.namespaces[owner.Namespace] = true
		if ownNginxRule(route) && route.Match.Path.Type == routing.PathRegex && (use.regex == nil || owner.Compare(use.regex.ID) < 0) {
			use.regex = owner
		}
	})
	for _, use := range hosts {
		use.sorted = slices.Sorted(maps.Keys(use.namespaces))
	}

	found := map[report.ID]report.Findings{}
	type objectHost struct {
		id   report.ID
		host string
	}
	told := map[objectHost]bool{}
	w.eachPublicRoute(func(owner *report.Object, route *routing.Route) {
		use, path := hosts[route.Host], &route.Match.Path
		if key := (objectHost{owner.ID, route.Host}); len(use.sorted) > 1 && !told[key] {
			told[key] = true
			found[owner.ID] = append(found[owner.ID], sharedHost(route, owner.Namespace, use.sorted))
		}
		if use.regex != nil && use.regex.ID != owner.ID && ownNginxRule(route) && path.Type != routing.PathRegex && len(path.Value) > 1 {
			found[owner.ID] = append(found[owner.ID], report.Warnf("MatchModeDiffers", route.Field+".path",
				"ingress-nginx would match this as an expression that ignores case, because %s has one on this host; here it keeps its path type", use.regex).
				Fix("set use-regex on this Ingress too, if you rely on that or if it guards the path"))
		}
	})
	return found
}

func ownNginxRule(route *routing.Route) bool {
	return route.Policy.Dialect == routing.Nginx && route.Canary == nil
}

func (w *world) eachPublicRoute(visit func(*report.Object, *routing.Route)) {
	for owner, config := range w.Configs() {
		for i := range config.Routes {
			if route := &config.Routes[i]; route.Scope == routing.Public {
				visit(owner, route)
			}
		}
	}
}

func sharedHost(route *routing.Route, own string, namespaces []string) report.Finding {
	const most = 3
	others := slices.DeleteFunc(slices.Clone(namespaces[:min(len(namespaces), most+1)]), func(namespace string) bool { return namespace == own })
	if len(namespaces) > most+1 {
		others = append(others[:most], "others")
	}
	subject := "host " + route.Host + " is"
	if route.Host == "" {
		subject = "the rules for every host are"
	}
	return report.Warnf("SharedHost", route.Field, "%s shared with namespace %s, whose routes can take requests meant for these", subject, strings.Join(others, ", ")).
		Fix("if that is not intended, move the routes to one namespace and set --exclusive-hosts")
}

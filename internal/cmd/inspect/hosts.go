package inspect

import (
	"maps"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings that only a view of all objects can give.
const (
	reasonSharedRules        = "SharedHost"
	reasonWildcardNotTrusted = "WildcardNotTrusted"
)

// needsTrust lists the reasons of the findings that --trusted-namespaces removes.
var needsTrust = []string{routetable.ReasonHostTaken, routetable.ReasonSolverNotTrusted, routetable.ReasonConsumerNotTrusted, reasonWildcardNotTrusted}

// hostUse is what all objects together ask of a public host.
type hostUse struct {
	name, owner string
	// complete is true if the host's own routes take all its requests.
	complete, hasCertificate bool
}

// hostFindings are those that no single object's translation can see.
func (w *loaded) hostFindings() map[report.ID]report.Findings {
	hosts, hostless := map[string]*hostUse{}, map[string]bool{}
	for owner, config := range w.Configs() {
		for i := range config.Routes {
			route := &config.Routes[i]
			if route.Scope != routing.Public || route.Field == nginx.HealthCheckField {
				continue
			}
			if route.Host == "" {
				hostless[owner.Namespace] = true
			}
			use := hosts[route.Host]
			if use == nil {
				use = &hostUse{name: route.Host, owner: w.OwnerOf(route.Host)}
				hosts[route.Host] = use
			}
			use.complete = use.complete || route.Match.Path.Type == routing.PathPrefix && route.Match.Path.Value == "/"
			use.hasCertificate = use.hasCertificate || slices.ContainsFunc(config.Certificates, func(c routing.Certificate) bool { return c.Host == route.Host })
		}
	}
	byWildcard := map[string][]*hostUse{}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if _, parent, found := strings.Cut(name, "."); found && name[0] != '*' {
			byWildcard["*."+parent] = append(byWildcard["*."+parent], hosts[name])
		}
		byWildcard[""] = append(byWildcard[""], hosts[name])
	}

	found, namespaces := map[report.ID]report.Findings{}, slices.Sorted(maps.Keys(hostless))
	for owner, config := range w.Configs() {
		findings := w.wildcardFindings(owner, config, byWildcard)
		at := slices.IndexFunc(config.Routes, func(r routing.Route) bool { return r.Scope == routing.Public && r.Host == "" })
		if at >= 0 && len(namespaces) > 1 {
			findings.Add(sharedRules(&config.Routes[at], owner.Namespace, namespaces))
		}
		if findings != nil {
			found[owner.ID] = findings
		}
	}
	return found
}

// wildcardFindings say where a wildcard, or a rule without a host, stops short of another namespace's host, which it would otherwise serve.
func (w *loaded) wildcardFindings(owner *report.Object, config *routing.Config, byWildcard map[string][]*hostUse) (findings report.Findings) {
	told := map[string]bool{}
	warn := func(wildcard, field, what string, lacks func(*hostUse) bool) {
		if told[what+wildcard] {
			return
		}
		told[what+wildcard] = true
		for _, use := range byWildcard[wildcard] {
			if lacks(use) && use.owner != "" && !w.trusted.Allows(owner.Namespace, use.owner) {
				findings.Add(report.Warnf(reasonWildcardNotTrusted, field, "host %s belongs to namespace %s, so this %s does not serve it", use.name, use.owner, what).
					Fix("if it should, %s", tenancy.Remedy(owner.Namespace)))
				return
			}
		}
	}
	nginx := false
	for i := range config.Routes {
		route := &config.Routes[i]
		nginx = route.Policy.Dialect == routing.Nginx
		if route.Scope == routing.Public && !route.Implicit {
			warn(route.Host, route.Field, "rule", func(use *hostUse) bool { return !use.complete })
		}
	}
	for _, certificate := range config.Certificates {
		// ingress-nginx uses a certificate only for the hosts of its Ingress's rules.
		if certificate.Host != "" && (!nginx || told["rule"+certificate.Host]) {
			warn(certificate.Host, certificate.Field, "certificate", func(use *hostUse) bool { return !use.hasCertificate })
		}
	}
	return findings
}

func sharedRules(route *routing.Route, own string, namespaces []string) report.Finding {
	const most = 3
	others := slices.DeleteFunc(slices.Clone(namespaces[:min(len(namespaces), most+1)]), func(namespace string) bool { return namespace == own })
	if len(namespaces) > most+1 {
		others = append(others[:most], "others")
	}
	return report.Warnf(reasonSharedRules, route.Field, "the rules for every host are shared with namespace %s, whose routes can take requests meant for these", strings.Join(others, ", ")).
		Fix("if that is not intended, give these rules a host")
}

// namespacesToTrust is the value of --trusted-namespaces under which nothing is refused for its namespace. It is nil if the given one will do.
func (w *loaded) namespacesToTrust(objects []ObjectReport) []string {
	var ingresses []*netv1.Ingress
	var classes []*netv1.IngressClass
	for _, object := range w.objects {
		switch object := object.Object.(type) {
		case *netv1.Ingress:
			ingresses = append(ingresses, object)
		case *netv1.IngressClass:
			classes = append(classes, object)
		}
	}
	needed := slices.DeleteFunc(alb.NamespacesToTrust(ingresses, classes), func(namespace string) bool { return w.trusted.Allows(namespace, "") })
	for _, object := range objects {
		if slices.ContainsFunc(object.Findings, func(f FindingReport) bool { return NeedsTrust(f.Reason) }) {
			needed = append(needed, object.Namespace)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	needed = append(needed, w.trusted...)
	slices.Sort(needed)
	return slices.Compact(needed)
}

// NeedsTrust reports whether --trusted-namespaces removes the findings that have the reason.
func NeedsTrust(reason string) bool { return slices.Contains(needsTrust, reason) }

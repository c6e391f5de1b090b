// Package ingress serves Ingress objects.
package ingress

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about backends.
const (
	ReasonUnsupportedBackend = "UnsupportedBackend"
	ReasonUnusedBackend      = "UnusedBackend"
)

// ReasonNamespaceUnreadable is given while it is unknown whether an Ingress's namespace is selected.
const ReasonNamespaceUnreadable = "NamespaceUnreadable"

// Inputs is what translating an Ingress reads. N and K apply the annotations of ingress-nginx and of Kong.
type Inputs[N, K draft.Annotator] struct {
	Spec  SpecInputs
	Nginx N
	Kong  K
}

// SpecInputs is what translating the spec reads.
type SpecInputs struct {
	Class    class.Inputs
	Services read.Reader[corev1.Service]
	Certs    certs.Inputs
}

// Served reports whether the Ingress is of a class that this controller serves.
// One that is undecided counts, or its status would be cleared as if it had left.
func Served(ingress *netv1.Ingress, in class.Inputs) bool {
	own := in.OfIngress(ingress)
	return own.Served || own.Undecided
}

// Translate gives an Ingress's routes and certificates.
func Translate[N, K draft.Annotator](ingress *netv1.Ingress, in Inputs[N, K]) *routing.Config {
	class := in.Spec.Class.OfIngress(ingress)
	if class.Undecided {
		return &routing.Config{Findings: report.Findings{
			report.Refusef(ReasonNamespaceUnreadable, "metadata.namespace", "--watch-namespace-selector needs this Namespace's labels, which cannot be read, so nothing is served").
				Fix("let the controller list and watch Namespaces"),
		}}
	}
	t := translation{in: in.Spec, Draft: draft.Draft{
		Namespace: ingress.Namespace, Name: ingress.Name, Created: ingress.CreationTimestamp.Time, Annotations: ingress.Annotations, Class: class.Name, ClassParameters: class.Parameters,
		Policy: &routing.Policy{Dialect: class.Dialect},
		Config: &routing.Config{},
	}}
	t.Hosts = t.addRules(ingress.Spec.Rules)
	t.addDefaultBackend(ingress.Spec.DefaultBackend, t.Hosts)
	t.addCertificates(ingress.Spec.TLS, t.Hosts)
	in.Nginx.Annotate(&t.Draft)
	in.Kong.Annotate(&t.Draft)
	return t.Finish()
}

type translation struct {
	draft.Draft
	in SpecInputs
}

// addRules returns the hosts that the rules name, each once.
func (t *translation) addRules(rules []netv1.IngressRule) (hosts []string) {
	seen := map[string]bool{}
	for i, rule := range rules {
		host := strings.ToLower(rule.Host)
		if !seen[host] {
			seen[host] = true
			hosts = append(hosts, host)
		}
		if rule.HTTP == nil {
			continue
		}
		for j, path := range rule.HTTP.Paths {
			added := t.newRule(&path.Backend, fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j), ".backend")
			added.Host = host
			added.Path = path.Path
			added.Match.Path = pathMatch(path, t.Policy.Dialect)
			added.Untyped = ptr.Deref(path.PathType, netv1.PathTypeImplementationSpecific) == netv1.PathTypeImplementationSpecific
			t.Rules = append(t.Rules, added)
		}
	}
	return hosts
}

// addDefaultBackend covers only the Ingress's own hosts, so that one tenant's
// fallback does not take every other's strays. With no rules, or under Kong, it covers all.
func (t *translation) addDefaultBackend(fallback *netv1.IngressBackend, hosts []string) {
	if fallback == nil {
		return
	}
	if len(hosts) == 0 || t.Policy.Dialect == routing.Kong {
		hosts = []string{""}
	}
	for _, host := range hosts {
		if host == "" && len(t.Hosts) > 0 && t.Policy.Dialect == routing.Nginx {
			t.Config.Findings.Add(report.Notef(ReasonUnusedBackend, "spec.defaultBackend", "beside a rule without a host it takes no other host's requests, as in ingress-nginx"))
			continue
		}
		added := t.newRule(fallback, "spec.defaultBackend", "")
		added.Host = host
		added.Path = "/"
		added.Fallback = true
		added.Match.Path = routing.PathMatch{Type: routing.PathPrefix, Value: "/"}
		t.Rules = append(t.Rules, added)
	}
}

func (t *translation) newRule(target *netv1.IngressBackend, field, subfield string) draft.Rule {
	rule := draft.Rule{Route: routing.Route{Field: field, Policy: t.Policy}}
	if target.Service == nil {
		t.Config.Findings.Add(report.Refusef(ReasonUnsupportedBackend, field+subfield, "only Service backends are supported, so its requests get 503").
			Fix("name a Service"))
		rule.Backends = []routing.Backend{{Weight: 1, FailStatus: http.StatusServiceUnavailable}}
		return rule
	}
	rule.Ref = backend.Ref{
		Namespace: t.Namespace, Name: target.Service.Name, Port: intstr.FromInt32(target.Service.Port.Number),
		OrTargetPort: t.Policy.Dialect == routing.Nginx, Field: field + subfield + ".service",
	}
	if name := target.Service.Port.Name; name != "" {
		rule.Ref.Port = intstr.FromString(name)
	}
	resolved := backend.Resolve(t.in.Services, rule.Ref, &t.Config.Findings)
	// ingress-nginx and Kong ignore appProtocol, so their users' Services may have it wrong.
	if t.Policy.Dialect == routing.Standard {
		resolved.FollowAppProtocol()
	}
	rule.Backends = []routing.Backend{resolved.Backend}
	rule.Service = resolved.Service
	rule.Port = resolved.Port
	return rule
}

var repeatedSlashes = regexp.MustCompile(`//+`)

// pathMatch puts the path in the form that requests are matched in.
func pathMatch(path netv1.HTTPIngressPath, dialect routing.Dialect) routing.PathMatch {
	match := routing.PathMatch{Type: routing.PathStringPrefix, Value: path.Path}
	if dialect == routing.Kong {
		match.Value = routing.KongPath(match.Value)
	} else if decoded, err := url.PathUnescape(match.Value); err == nil {
		match.Value = decoded
	}
	if strings.Contains(match.Value, "//") {
		match.Value = repeatedSlashes.ReplaceAllLiteralString(match.Value, "/")
	}
	switch ptr.Deref(path.PathType, netv1.PathTypeImplementationSpecific) {
	case netv1.PathTypeExact:
		match.Type = routing.PathExact
	case netv1.PathTypePrefix:
		match.Type = routing.PathPrefix
	}
	// Every way of saying "all paths" is one claim, so that a loser is told.
	if match.Type != routing.PathExact && (match.Value == "" || match.Value == "/") {
		return routing.PathMatch{Type: routing.PathPrefix, Value: "/"}
	}
	return match
}

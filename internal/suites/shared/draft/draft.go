// Package draft is an object's routes part-way through translation, as the
// annotation families see and change them.
package draft

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Draft is one object's translation so far.
type Draft struct {
	// Group is empty for Kubernetes' own Ingress.
	Group       string
	Namespace   string
	Name        string
	Created     time.Time
	Annotations map[string]string
	// Class is the name of the object's IngressClass, which need not exist.
	Class string
	// ClassParameters is the reference in the object's IngressClass, or nil.
	ClassParameters *netv1.IngressClassParametersReference
	// NginxSettings is set only for a rule of the Gateway API, which has them in place of the controller's ConfigMap. It may be nil.
	NginxSettings *corev1.ConfigMap
	// Hosts are those that the object names, with or without paths, each once.
	Hosts []string
	// Rules become Config.Routes, ahead of any that lead to no backend and were put there directly.
	Rules []Rule
	// Policy is shared by every rule that has not been given one of its own.
	Policy *routing.Policy
	Config *routing.Config
}

// Rule is a route with what it was made from.
type Rule struct {
	routing.Route
	// Path is as the user wrote it. Untyped is true if its meaning is left to the controller.
	Path    string
	Untyped bool
	// Ref is the backend as the user wrote it. Service and Port are nil if it leads nowhere.
	Ref     backend.Ref
	Service *corev1.Service
	Port    *corev1.ServicePort
}

// Close makes every route answer 503, and says why.
func (d *Draft) Close(finding report.Finding) {
	d.Config.Findings.Add(finding)
	for i := range d.Rules {
		d.Rules[i].Close(finding)
	}
}

// Close makes the route answer 503. The caller reports the finding.
func (r *Rule) Close(finding report.Finding) {
	if r.Closed == "" {
		r.Closed = finding.String()
	}
}

// OwnPolicy gives the rule a copy of its policy, to change for it alone.
func (r *Rule) OwnPolicy() *routing.Policy {
	own := *r.Policy
	own.Filters, own.Plugins = slices.Clone(own.Filters), slices.Clone(own.Plugins)
	r.Policy = &own
	return r.Policy
}

// plainPolicy is shared by all the routes that ask for nothing, which are usually most.
var plainPolicy = &routing.Policy{}

// Finish returns the Config, with the rules as its routes.
func (d *Draft) Finish() *routing.Config {
	d.dropUnreachable()
	routes := make([]routing.Route, len(d.Rules), len(d.Rules)+len(d.Config.Routes))
	for i := range d.Rules {
		routes[i] = d.Rules[i].Route
		if routes[i].Policy.IsPlain() {
			routes[i].Policy = plainPolicy
		}
		routes[i].Guarded = routes[i].Guarded || routes[i].Closed != ""
	}
	d.Config.Routes = append(routes, d.Config.Routes...)
	return d.Config
}

// dropUnreachable saves the memory of an implicit fallback where a rule takes all of its host's requests.
func (d *Draft) dropUnreachable() {
	if !slices.ContainsFunc(d.Rules, func(r Rule) bool { return r.Implicit }) {
		return
	}
	covered := map[string]bool{}
	for i := range d.Rules {
		if rule, m := &d.Rules[i], &d.Rules[i].Match; !rule.Implicit && m.Path.Type == routing.PathPrefix && m.Path.Value == "/" && len(m.Methods)+len(m.Headers)+len(m.SNIs) == 0 {
			covered[rule.Host] = true
		}
	}
	d.Rules = slices.DeleteFunc(d.Rules, func(r Rule) bool { return r.Implicit && covered[r.Host] })
}

// Annotator applies one family of annotations. It is an inputs struct that the table names, so that no suite imports another.
type Annotator interface{ Annotate(*Draft) }

// Owner is the object, as far as the draft knows it.
func (d *Draft) Owner() report.Object {
	return report.Object{ID: report.ID{Group: d.Group, Kind: "Ingress", Namespace: d.Namespace, Name: d.Name}, Created: d.Created}
}

// LooksLikeRegex overlooks the dot, which plain paths have too.
func LooksLikeRegex(path string) bool { return strings.ContainsAny(path, `()[]{}*+?|^$\`) }

// IsKongAnnotation is true of the names that Kong's controller reads on an Ingress.
func IsKongAnnotation(name string) bool {
	return strings.HasPrefix(name, "konghq.com/") || name == "plugins.konghq.com" || name == "ingress.kubernetes.io/force-ssl-redirect"
}

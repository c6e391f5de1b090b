// Package knative serves the Ingress kind through which Knative Serving programs a proxy.
package knative

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"knative.dev/networking/pkg/apis/networking/v1alpha1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of this suite's findings.
const (
	ReasonInvalidSpec           = "InvalidSpec"
	ReasonNoClusterLocalService = "NoClusterLocalService"
)

const acmePath = "/.well-known/acme-challenge/"

// Settings names the Service in front of the cluster-local listener.
type Settings struct {
	ClusterLocalService types.NamespacedName
	ClusterDomain       string
}

// leadsBack is true of the Services that Serving points at the cluster-local listener, which a DomainMapping's route names.
func (s Settings) leadsBack(service *corev1.Service) bool {
	own := s.ClusterLocalService.Name + "." + s.ClusterLocalService.Namespace + ".svc"
	return service != nil && slices.Contains([]string{own, own + "." + s.ClusterDomain}, strings.TrimSuffix(service.Spec.ExternalName, "."))
}

// Inputs is what translating a Knative Ingress reads. A applies Kong's annotations.
type Inputs[A draft.Annotator] struct {
	Spec        SpecInputs
	Annotations A
}

// SpecInputs is what translating the spec reads.
type SpecInputs struct {
	Settings Settings
	Services read.Reader[corev1.Service]
	Secrets  certs.Settings
	Certs    certs.Inputs
}

// Result is an Ingress's routes, with the probes that show a replica to be serving them.
type Result struct {
	routing.Config
	probes   []probe
	progress *progress
}

// Served reports whether the Ingress names a class that this controller serves. One that names no class is not ours.
func Served(ingress *v1alpha1.Ingress, in class.Inputs) bool {
	name := cmp.Or(ingress.Annotations["networking.knative.dev/ingress.class"], ingress.Annotations["networking.knative.dev/ingress-class"])
	return name != "" && in.Named(name).Served
}

// Translate gives a Knative Ingress's routes and certificates.
func Translate[A draft.Annotator](ingress *v1alpha1.Ingress, in Inputs[A]) *Result {
	result := &Result{progress: &progress{
		id:   report.ID{Group: v1alpha1.SchemeGroupVersion.Group, Kind: "Ingress", Namespace: ingress.Namespace, Name: ingress.Name},
		hash: Hash(ingress),
	}}
	t := translation{in: in.Spec, spec: &ingress.Spec, result: result, ranks: map[string]int64{}, Draft: draft.Draft{
		Group: result.progress.id.Group, Namespace: ingress.Namespace, Name: ingress.Name, Created: ingress.CreationTimestamp.Time,
		Annotations: ingress.Annotations, Config: &result.Config,
		Policy: &routing.Policy{
			Filters: []routing.Filter{&filterspec.SwapHeader{Name: hashHeader, From: overrideHash, To: result.progress.hash}},
			// Serving enforces its own time-outs, and a request may wait for a cold start.
			Timeouts: routing.Timeouts{Read: routing.NoTimeout, Write: routing.NoTimeout},
		},
	}}
	t.addRules()
	t.addCertificates()
	if option := ingress.Spec.HTTPOption; option != "" && option != v1alpha1.HTTPOptionEnabled && option != v1alpha1.HTTPOptionRedirected {
		t.Close(invalid("spec.httpOption", "%q is unknown", option).Fix("use Enabled or Redirected"))
	}
	if finding := misplaced.OnRoute("Knative Ingress", ingress.Annotations); finding != nil {
		t.Close(*finding)
	}
	in.Annotations.Annotate(&t.Draft)
	// The first match in the list wins, whatever Kong's annotations would rank higher.
	for i := range t.Rules {
		t.Rules[i].Rank = t.ranks[t.Rules[i].Field]
	}
	t.Finish()
	return result
}

// Hash identifies an Ingress's spec in the probe protocol.
func Hash(ingress *v1alpha1.Ingress) string {
	spec, _ := json.Marshal(ingress.Spec) // It was decoded from JSON.
	sum := sha256.Sum256(append(spec, ingress.Namespace+ingress.Name...))
	return hex.EncodeToString(sum[:])
}

type translation struct {
	draft.Draft
	in     SpecInputs
	spec   *v1alpha1.IngressSpec
	result *Result
	// ranks are by field.
	ranks map[string]int64
}

func invalid(field, format string, args ...any) report.Finding {
	return report.Refusef(ReasonInvalidSpec, field, format+", so the route answers 503", args...)
}

func (t *translation) addRules() {
	type scopedHost struct {
		scope routing.Scope
		host  string
	}
	seen := map[scopedHost]bool{}
	for i, rule := range t.spec.Rules {
		if rule.HTTP == nil || len(rule.HTTP.Paths) == 0 {
			continue
		}
		field := fmt.Sprintf("spec.rules[%d]", i)
		scope := t.scopeOf(rule.Visibility, field+".visibility")
		var paths []draft.Rule
		for j := range rule.HTTP.Paths {
			path := t.pathRule(&rule.HTTP.Paths[j], scope, fmt.Sprintf("%s.http.paths[%d]", field, j))
			t.ranks[path.Field] = -int64(j)
			paths = append(paths, path)
		}
		hosts := rule.Hosts
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			key := scopedHost{scope, strings.ToLower(host)}
			if seen[key] {
				continue
			}
			seen[key] = true
			for _, path := range paths {
				path.Host, path.Backends = key.host, slices.Clone(path.Backends)
				t.Rules = append(t.Rules, path)
			}
			// The last path is the catch-all, if there is one.
			last := &paths[len(paths)-1]
			t.result.probes = append(t.result.probes, probe{scope: scope, host: key.host, match: &last.Match, tls: t.redirects(scope, last.Path)})
		}
	}
}

// scopeOf keeps a rule private unless it is plainly public.
func (t *translation) scopeOf(visibility v1alpha1.IngressVisibility, field string) routing.Scope {
	switch {
	case visibility == "" || visibility == v1alpha1.IngressVisibilityExternalIP:
		return routing.Public
	case visibility != v1alpha1.IngressVisibilityClusterLocal:
		t.Config.Findings.Add(report.Warnf(ReasonInvalidSpec, field, "%q is unknown, so the rule is cluster-local", visibility).Fix("use ExternalIP or ClusterLocal"))
	}
	if t.in.Settings.ClusterLocalService.Name == "" {
		t.Config.Findings.Add(report.Refusef(ReasonNoClusterLocalService, field, "no Service leads to the cluster-local listener, so Serving cannot reach this rule").
			Fix("have an administrator set --cluster-local-service"))
	}
	return routing.ClusterLocal
}

// redirects spares cluster-local hosts, which have no certificate, and the challenge that obtains one.
func (t *translation) redirects(scope routing.Scope, path string) bool {
	return t.spec.HTTPOption == v1alpha1.HTTPOptionRedirected && scope == routing.Public && !strings.HasPrefix(path, acmePath)
}

func (t *translation) pathRule(path *v1alpha1.HTTPIngressPath, scope routing.Scope, field string) draft.Rule {
	rule := draft.Rule{Route: routing.Route{Scope: scope, Field: field, Policy: t.Policy}, Path: cmp.Or(path.Path, "/")}
	rule.Match.Path = routing.PathMatch{Type: routing.PathStringPrefix, Value: rule.Path}
	if rule.Path == "/" {
		rule.Match.Path.Type = routing.PathPrefix
	}
	for _, name := range slices.Sorted(maps.Keys(path.Headers)) {
		rule.Match.Headers = append(rule.Match.Headers, routing.ValueMatch{Name: http.CanonicalHeaderKey(name), Values: []string{path.Headers[name].Exact}})
	}
	policy := rule.OwnPolicy()
	if t.redirects(scope, rule.Path) {
		policy.Filters = slices.Insert(policy.Filters, 0, routing.Filter(&filterspec.RequireHTTPS{Status: http.StatusMovedPermanently}))
	}
	if path.RewriteHost != "" {
		if !httpguts.ValidHostHeader(path.RewriteHost) {
			t.refuse(&rule, invalid(field+".rewriteHost", "%q is not a host", path.RewriteHost).Fix("give a host name"))
		}
		policy.Filters = append(policy.Filters, &filterspec.Rewrite{Host: routing.Text(path.RewriteHost)})
	}
	policy.Filters = append(policy.Filters, t.setHeaders(&rule, path.AppendHeaders, field)...)

	total := 0
	for i := range path.Splits {
		split := &path.Splits[i]
		percent := split.Percent
		if len(path.Splits) == 1 && percent == 0 {
			percent = 100
		}
		total += percent
		if percent < 0 || percent > 100 {
			total = -1
			break
		}
		t.addSplit(&rule, split, int32(percent), fmt.Sprintf("%s.splits[%d]", field, i))
	}
	if total != 100 {
		t.refuse(&rule, invalid(field+".splits", "the percentages are not shares of 100").Fix("make them total 100"))
	}
	return rule
}

func (t *translation) refuse(rule *draft.Rule, finding report.Finding) {
	t.Config.Findings.Add(finding)
	rule.Close(finding)
}

func (t *translation) addSplit(rule *draft.Rule, split *v1alpha1.IngressBackendSplit, percent int32, field string) {
	if split.ServiceNamespace != "" && split.ServiceNamespace != t.Namespace {
		t.refuse(rule, invalid(field+".serviceNamespace", "the Service is in another namespace").Fix("name one in %s", t.Namespace))
		return
	}
	ref := backend.Ref{Namespace: t.Namespace, Name: split.ServiceName, Port: split.ServicePort, Field: field}
	resolved := backend.Resolve(t.in.Services, ref, &t.Config.Findings)
	if port := resolved.Port; port != nil {
		if port.Name == "http2" || ptr.Deref(port.AppProtocol, "") == "kubernetes.io/h2c" {
			resolved.Backend.Protocol = routing.HTTP2
		} else if port.Name == "https" {
			t.refuse(rule, invalid(field+".servicePort", "Knative's internal TLS is not supported").Fix("turn system-internal-tls off"))
		}
	}
	resolved.Backend.Weight = percent
	resolved.Backend.Filters = t.setHeaders(rule, split.AppendHeaders, field)
	resolved.Backend.Reenters = t.in.Settings.leadsBack(resolved.Service)
	rule.Backends = append(rule.Backends, resolved.Backend)

	// Kong's Service annotations have room for one backend, and a guard must not be dropped.
	switch {
	case len(rule.Backends) == 1:
		rule.Ref = ref
		rule.Service = resolved.Service
		rule.Port = resolved.Port
	case hasPlugins(rule.Service) || hasPlugins(resolved.Service):
		t.refuse(rule, invalid(field, "a Service in a split has konghq.com/plugins").Fix("move the annotation to the Knative Service or Route"))
	}
}

// hasPlugins is true for a Service that names Kong plugins.
func hasPlugins(service *corev1.Service) bool {
	return service != nil && service.Annotations["konghq.com/plugins"] != ""
}

// setHeaders replaces the client's values, whatever the field's name suggests.
func (t *translation) setHeaders(rule *draft.Rule, headers map[string]string, field string) []routing.Filter {
	if len(headers) == 0 {
		return nil
	}
	filter := &filterspec.RequestHeaders{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			t.refuse(rule, invalid(field+".appendHeaders", "%q is not a valid header", name).Fix("remove spaces from its name and line breaks from its value"))
			continue
		}
		filter.Set = append(filter.Set, filterspec.Header{Name: http.CanonicalHeaderKey(name), Value: headers[name]})
	}
	return []routing.Filter{filter}
}

func (t *translation) addCertificates() {
	for i, entry := range t.spec.TLS {
		field := fmt.Sprintf("spec.tls[%d]", i)
		secret := types.NamespacedName{Namespace: cmp.Or(entry.SecretNamespace, t.Namespace), Name: entry.SecretName}
		var pair *routing.KeyPair
		err := t.in.Secrets.MayUse(t.Namespace, secret)
		if err == nil {
			pair, err = t.in.Certs.KeyPair(secret.Namespace, secret.Name)
		}
		if err != nil {
			t.Config.Findings.Add(certs.Explain(err, secret.Namespace, secret.Name, field, "its hosts get the default certificate"))
		}
		for _, host := range entry.Hosts {
			// No host would mean the default certificate, which is the administrator's to set.
			if host != "" && host != "*" {
				t.Config.Certificates = append(t.Config.Certificates, routing.Certificate{Host: strings.ToLower(host), Field: field, KeyPair: pair})
			}
		}
	}
}

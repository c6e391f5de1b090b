package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/mirror"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/spelling"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// StandardConfigMap is where ingress-nginx's own manifests and chart keep its settings.
var StandardConfigMap = types.NamespacedName{Namespace: "ingress-nginx", Name: "ingress-nginx-controller"}

// acmePath stays reachable over HTTP and without a password, or no certificate could be issued.
const acmePath = "/.well-known/acme-challenge"

// cluster is the controller's ConfigMap, parsed. Nothing changes it afterwards.
type cluster struct {
	name   types.NamespacedName
	exists bool
	data   map[string]string
	// findings are about the ConfigMap's keys. A Refusal closes every route of the class.
	findings report.Findings

	// defaults are those of annotations, and auth holds the global-auth keys.
	defaults, auth settings
	http           block
	// blocked turn requests away before anything else.
	blocked                        []routing.Filter
	serverSnippet, locationSnippet []conf.Directive
	readsRequest                   bool
	servers                        []ownServer

	firewall       firewallSettings
	hsts           hstsSettings
	proxyHeaders   []conf.Directive
	redirectCode   int
	noAuth, noTLS  []string
	retryUnsafe    bool
	ownBackendTLS  bool
	allowSnippets  bool
	forbiddenWords []string
	tooRisky       []riskyAnnotation
	allowedHeaders []string
	forwarding     routing.Forwarding
	server         routing.Server
	collector      collectorSettings
	// configMaps reads those that keys name.
	configMaps ConfigMapGetter
	// known and effective count the keys that are ingress-nginx's, and those of them that change something.
	known, effective int
	restricts        bool
}

// ConfigMapGetter finds the ConfigMaps that keys name.
type ConfigMapGetter interface {
	Get(namespace, name string) (*corev1.ConfigMap, error)
}

func newCluster(dialect routing.Dialect) *cluster {
	c := &cluster{
		defaults: defaults()[dialect], auth: defaults()[dialect], redirectCode: http.StatusPermanentRedirect,
		noAuth: []string{acmePath}, noTLS: []string{acmePath}, allowSnippets: true,
		hsts: hstsSettings{on: dialect == routing.Nginx, maxAge: 31536000, subdomains: true},
	}
	c.http = block{settings: &c.defaults, limits: limitSettings{rateStatus: http.StatusServiceUnavailable, connectionsStatus: http.StatusServiceUnavailable}}
	// These are nginx's own defaults, which hold in a snippet's locations.
	c.http.backend = backendSettings{bodyLimit: 1 << 20, buffer: true}
	c.http.cache.buffering = true
	return c
}

var withoutConfigMap = sync.OnceValue(func() (byDialect [routing.Kong + 1]*cluster) {
	for dialect := range byDialect {
		byDialect[dialect] = newCluster(routing.Dialect(dialect)) //nolint:gosec // It indexes by dialect.
		byDialect[dialect].finish()
	}
	return byDialect
})

type clusterKey struct{}

func (in Inputs) clusterOf(dialect routing.Dialect) *cluster {
	if dialect != routing.Nginx || in.Settings.ConfigMap.Name == "" {
		return withoutConfigMap()[dialect]
	}
	// As a function, since comparing two results would look into expressions that requests are using.
	return read.Shared(in.Certs.Memo, clusterKey{}, in, func(_ clusterKey, in Inputs) func() *cluster {
		c := in.readCluster()
		return func() *cluster { return c }
	})()
}

func (in Inputs) readCluster() *cluster {
	name := in.Settings.ConfigMap
	object, err := in.ConfigMaps.Get(name.Namespace, name.Name)
	if err == nil {
		if in.compileSnippetsAhead(object.Data) {
			return parseCluster(name, object.Data, in.ConfigMaps)
		}
		err = read.ErrPending
	}
	var last map[string]string
	if !in.Settings.Named && !errors.Is(err, read.ErrPending) {
		var lost error
		if last, lost = in.Settings.LastSeen.get(in.Certs.Memo); lost != nil {
			err = lost
		}
	}
	c, absent := newCluster(routing.Nginx), errors.Is(err, read.ErrNotFound)
	switch {
	case last != nil:
		c = parseCluster(name, last, in.ConfigMaps)
		c.findings.Add(report.Warnf(ReasonControllerConfigMap, "", "ConfigMap %s is gone or unreadable, so its last content stays in force", name).
			Fix("keep these settings in a ConfigMap that --configmap names, or drop them with an empty --configmap"))
		return c
	case absent && !in.Settings.Named:
		return withoutConfigMap()[routing.Nginx]
	case absent:
		c.findings.Add(report.Refusef(ReasonConfigMapNotFound, "", "ConfigMap %s does not exist, and its guards are unknown", name).Fix("create it, or correct --configmap"))
	default:
		c.findings.Add(report.Refusef(ReasonControllerConfigMap, "", "ConfigMap %s %v, and its guards are unknown", name, err).
			Fix("let the controller read it, or say that there is none with an empty --configmap"))
	}
	c.finish()
	return c
}

var snippetKeys = []string{"http-snippet", serverSnippetName, "location-snippet", "global-auth-snippet"}

// compileSnippetsAhead reports whether the ConfigMap's snippets have been compiled, which happens off the writer.
func (in Inputs) compileSnippetsAhead(data map[string]string) bool {
	compiled := true
	for _, key := range snippetKeys {
		if data[key] != "" {
			_, err := mirror.Compute(in.Certs.Memo, "", snippetSource(data[key]), snippetSource.Compile)
			compiled = compiled && err == nil
		}
	}
	return compiled
}

// Checked is what a ConfigMap would do as the controller's.
type Checked struct {
	Findings report.Findings
	// Known counts the keys that are ingress-nginx's, and Effective those of them that are needed.
	Known, Effective int
	// Guards is true if a key restricts access.
	Guards bool
}

// CheckConfigMap says what is wrong with, or not needed in, the settings of a ConfigMap.
func CheckConfigMap(object *corev1.ConfigMap, others ConfigMapGetter) Checked {
	c := parseCluster(types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, object.Data, others)
	return Checked{Findings: c.findings, Known: c.known, Effective: c.effective, Guards: c.restricts}
}

func keyField(key string) string { return "data[" + key + "]" }

func parseCluster(name types.NamespacedName, data map[string]string, others ConfigMapGetter) *cluster {
	c := newCluster(routing.Nginx)
	c.name, c.exists, c.data, c.configMaps = name, true, data, others
	c.defaults.ownScheme, _ = boolean(strings.TrimSpace(data["use-forwarded-headers"]))
	var snippets [][]conf.Directive
	for _, key := range snippetKeys {
		snippets = append(snippets, parseSnippet(data[key]).directives) // Reading the key reports a fault.
	}
	c.defaults.declareMaps(snippets[0])
	c.defaults.declareAll(snippets...)
	c.auth = c.defaults
	// http-snippet is last, as in ingress-nginx's configuration.
	for _, last := range []bool{false, true} {
		for key, text := range sortedEntries(data) {
			if text = strings.TrimSpace(text); text != "" && (key == "http-snippet") == last {
				c.read(key, text)
			}
		}
	}
	c.finish()
	c.checkSnippets()
	c.configMaps = nil
	return c
}

func (c *cluster) read(name, text string) {
	key := keyNamed(name)
	if key != nil {
		if c.known++; key.Support == Supported || key.Support == Unsupported && !misplaced.SwitchedOff(text) {
			c.effective, c.restricts = c.effective+1, c.restricts || key.Restricts && !misplaced.SwitchedOff(text)
		}
	}
	var finding report.Finding
	switch {
	case key == nil:
		nearest, slip := spelling.Nearest(name, keyNames)
		finding = report.Warnf(ReasonUnknownAnnotation, keyField(name), "this key is unknown").Fix("the nearest known one is %s", nearest)
		finding.AsOriginal = true
		_, both := c.data[nearest]
		key = &Key{Restricts: !misplaced.SwitchedOff(text) && (slip && !both && keyNamed(nearest).Restricts || !slip && misplaced.SoundsLikeGuard(name))}
	case key.Support == NoEffect || key.Support == Unsupported && misplaced.SwitchedOff(text):
		c.findings.Add(report.Notef(ReasonIgnoredAnnotation, keyField(name), "%s is not needed: %s", name, key.Meaning))
		return
	case key.Support == Unsupported:
		finding = report.Warnf(ReasonUnsupportedAnnotation, keyField(name), "this key is not supported").Fix("%s", key.Meaning)
	default:
		err := key.parse(c, text)
		if err == nil {
			return
		}
		finding = report.Warnf(ReasonInvalidAnnotation, keyField(name), "the value %q %v", clip(text), err).Fix("correct it, or remove the key")
		if errors.As(err, new(snippetError)) {
			finding.Reason, finding.Message = ReasonUnsupportedSnippet, err.Error()
		}
	}
	if key.Restricts {
		finding.Severity, finding.Message = report.Refusal, finding.Message+", so every route of the class answers 503"
	} else {
		finding.Message += ", so it is ignored"
	}
	c.findings.Add(finding)
}

// checkSnippets compiles them once with no Ingress, so that their faults are the ConfigMap's.
func (c *cluster) checkSnippets() {
	blame := func(key string) func(error) {
		return func(err error) {
			c.findings.Add(report.Refusef(ReasonUnsupportedSnippet, keyField(key), "%v, so every route of the class answers 503", err).Fix("correct or remove that directive"))
		}
	}
	server, compiler := c.http.inner(), compiler{beside: c.serverSnippet}
	compile(server, inServer, source{compiler, c.serverSnippet, blame(serverSnippetName)})
	location := server.inner()
	location.ownLocation, location.forwards = location, true
	compile(location, inLocation, source{compiler, c.locationSnippet, blame("location-snippet")})
}

func clusterFault(name types.NamespacedName, key, message string) report.Finding {
	return report.Refusef(ReasonControllerConfigMap, "spec.ingressClassName", "%s in ConfigMap %s: %s, so %s", key, name, message, routesClosed).Fix("have an administrator correct it")
}

// finish draws the conclusions that rest on several keys.
func (c *cluster) finish() {
	if c.hsts.on {
		c.hsts.filter = c.hsts.header()
	}
	if c.firewall.enabled {
		c.http.add(phaseFirewall, &filterspec.ModSecurity{Rules: c.firewall.source(ruleSettings{}).check().set})
	}
	f := &c.forwarding
	if f.Trust || f.RealIP {
		f.RealIP, f.Header = true, cmp.Or(f.Header, "X-Forwarded-For")
		if f.From == nil {
			f.From = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
		}
	}
	f.Append = f.Append && f.Trust
	if c.server.ProxyProtocol {
		c.server.ProxyProtocolFrom, f.RealIP = f.From, f.Trust
	}
	if c.exists && c.http.forwarding == nil {
		c.http.forwarding = f
	}
	if c.server.TLS = c.http.serverTLS.settings(); c.server.TLS != nil {
		c.http.serverTLS = serverTLS{}
	}
	c.readsRequest = c.readsRequest || c.hasSnippets() || len(c.defaults.declared) > 0
}

func (c *cluster) hasSnippets() bool {
	return len(c.serverSnippet)+len(c.locationSnippet)+len(c.auth.snippets.auth) > 0
}

// guards is true if the ConfigMap keeps some requests out of every route.
func (c *cluster) guards() bool {
	return len(c.blocked)+len(c.defaults.access.olderAllow)+len(c.defaults.access.deny) > 0 || c.http.guarded() || c.auth.access.external.URL != nil
}

// configureLocation adds what the ConfigMap says of every location of an Ingress.
func (c *cluster) configureLocation(b *block) {
	if c.hsts.on {
		b.filters[phaseResponse] = slices.Concat([]routing.Filter{c.hsts.filter}, b.filters[phaseResponse])
	}
	_ = b.configure(c.proxyHeaders, inLocation) // They were checked when the key was read.
}

// obeyCluster closes the routes that the ConfigMap forbids, or cannot guard.
func (t *translation) obeyCluster() {
	c := t.cluster
	if at := slices.IndexFunc(c.findings, func(f report.Finding) bool { return f.Severity == report.Refusal }); at >= 0 {
		finding := c.findings[at]
		if finding.Field == "" {
			finding.Field, finding.Message = "spec.ingressClassName", finding.Message+", so "+routesClosed
		} else {
			finding = clusterFault(c.name, finding.Field, "it cannot be carried out")
		}
		t.Close(finding)
	}
	t.refuseRiskyAnnotations()
	for key, text := range t.Annotations {
		name, ours := strings.CutPrefix(key, Prefix)
		if !ours || strings.TrimSpace(text) == "" {
			continue
		}
		if annotation := byName[name]; annotation != nil && annotation.snippet && !c.allowSnippets ||
			slices.ContainsFunc(c.forbiddenWords, func(word string) bool { return strings.Contains(text, word) }) {
			t.Close(report.Refusef(ReasonControllerConfigMap, "metadata.annotations", "ConfigMap %s forbids a snippet or a word in these annotations, so %s", c.name, routesClosed).
				Fix("see its allow-snippet-annotations and annotation-value-word-blocklist"))
			return
		}
	}
}

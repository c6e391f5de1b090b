package nginx

import (
	"maps"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (t *translation) rejectSnippet(name string, err error) {
	t.reject(annotation.Lookup(name), report.Warnf(reason.UnsupportedSnippet, annotation.Field(name), "%v", err).Fix("correct or remove that directive; the docs list those that work"))
}

// serverSnippet is the one that counts for a host.
type serverSnippet struct {
	of   report.Object
	text string
}

// directives are none for a malformed snippet, whose own Ingress closes the host.
func (s *serverSnippet) directives() []conf.Directive { return snippet.Parse(s.text).Directives }

func hostsOf(ingress *netv1.Ingress) (hosts []string) {
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, strings.ToLower(rule.Host))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// anyHost is no host's name.
const anyHost = "*"

var (
	byHost        = &read.Index[netv1.Ingress]{Keys: hostsOf}
	bySnippetHost = &read.Index[netv1.Ingress]{Keys: func(ingress *netv1.Ingress) []string {
		if !hasServerSnippet(ingress.Annotations) {
			return nil
		}
		return append(hostsOf(ingress), anyHost)
	}}
)

func hasServerSnippet(annotations map[string]string) bool {
	canary, _ := parse.Boolean(strings.TrimSpace(annotations[Prefix+"canary"]))
	return !canary && strings.TrimSpace(annotations[Prefix+annotation.ServerSnippet]) != ""
}

func objectOf(ingress *netv1.Ingress) report.Object {
	return report.Object{ID: report.ID{Kind: "Ingress", Namespace: ingress.Namespace, Name: ingress.Name}, Created: ingress.CreationTimestamp.Time}
}

type anySnippetKey struct{}

func anyServerSnippet(_ anySnippetKey, ingresses read.Reader[netv1.Ingress]) bool {
	found, _ := ingresses.Find(bySnippetHost, "", anyHost) // Without Ingresses nothing is translated.
	return len(found) > 0
}

func compareAge(a, b *netv1.Ingress) int {
	return report.CompareAge(new(objectOf(a)), new(objectOf(b)))
}

// serverSnippets finds each host's. A cluster without any costs an Ingress one shared read.
func (in Inputs) serverSnippets(d *draft.Draft) (servers map[string]*serverSnippet) {
	own := hasServerSnippet(d.Annotations)
	if !own && !read.Shared(in.Certs.Memo, anySnippetKey{}, in.Ingresses, anyServerSnippet) {
		return nil
	}
	self := d.Owner()
	parsed := map[report.ID]*serverSnippet{}
	for _, host := range d.Hosts {
		var oldest *serverSnippet
		if own {
			oldest = &serverSnippet{of: self, text: d.Annotations[Prefix+annotation.ServerSnippet]}
		}
		others, _ := in.Ingresses.Find(bySnippetHost, "", host)
		for _, other := range others {
			of := objectOf(other)
			isOlder := oldest == nil || report.CompareAge(&of, &oldest.of) < 0
			if of.ID != self.ID && isOlder && in.governs(other, host, d.Namespace) {
				oldest = &serverSnippet{of: of, text: other.Annotations[Prefix+annotation.ServerSnippet]}
			}
		}
		if oldest == nil {
			continue
		}
		if own && oldest.text != d.Annotations[Prefix+annotation.ServerSnippet] {
			d.Config.Findings.Add(report.Warnf(reason.IgnoredAnnotation, annotation.Field(annotation.ServerSnippet), "host %s has the older one of %s, so this is ignored, as in ingress-nginx", host, oldest.of.ID).
				Fix("move these directives there"))
		}
		if parsed[oldest.of.ID] == nil {
			parsed[oldest.of.ID] = oldest
		}
		if servers == nil {
			servers = map[string]*serverSnippet{}
		}
		servers[host] = parsed[oldest.of.ID]
	}
	return servers
}

// governs reports whether another Ingress's host-wide settings govern a namespace's rules of the host.
func (in Inputs) governs(other *netv1.Ingress, host, namespace string) bool {
	trusted := in.Settings.Trusted
	switch {
	case !in.Class.OfIngress(other).Served:
		return false
	case trusted.Allows(other.Namespace, namespace):
		return true
	case host == "" || !trusted.Allows(namespace, other.Namespace):
		return false
	}
	// A trusted namespace follows the host's owner, and nobody else.
	all, _ := in.Ingresses.Find(byHost, "", host)
	all = slices.DeleteFunc(slices.Clone(all), func(ingress *netv1.Ingress) bool { return !in.Class.OfIngress(ingress).Served })
	return len(all) > 0 && slices.MinFunc(all, compareAge).Namespace == other.Namespace
}

// declareVariables comes before the annotations are read, since they may use what the snippets set.
func (t *translation) declareVariables() {
	var all [][]conf.Directive
	for _, name := range []string{"configuration-snippet", "auth-snippet"} {
		if text := t.Annotations[Prefix+name]; text != "" {
			all = append(all, snippet.Parse(text).Declarations) // Reading the annotation reports a fault.
		}
	}
	for _, server := range t.distinctServers() {
		all = append(all, snippet.Parse(server.text).Declarations)
	}
	for i := range t.Rules {
		if path := t.Rules[i].Path; strings.Contains(path, "<") {
			all = append(all, []conf.Directive{{Name: "location", Args: []string{path}}})
		}
	}
	if len(all) > 0 || t.cluster.HasSnippets() {
		t.Variables.Declared = maps.Clone(t.Variables.Declared)
		t.Variables.DeclareAll(append(all, corsVariables)...)
	}
}

// readsRequest is true if a variable may ask for a header as the client sent it.
func (t *translation) readsRequest() bool {
	hasSnippets := len(t.Snippets.Location)+len(t.Snippets.Auth)+len(t.servers) > 0
	return hasSnippets || t.cluster.ReadsRequest || t.has("auth-proxy-set-headers") || t.Mirror.Target != nil
}

// snippetsAreScripts is also true beside CORS, which is a script in ingress-nginx, and beside a rewrite-target, which changes $uri and $args.
func (t *translation) snippetsAreScripts() bool {
	mayReadPath := len(t.Snippets.Location)+len(t.servers) > 0 || t.cluster.ReadsRequest
	if t.Paths.Target != nil && mayReadPath {
		return true
	}
	return slices.ContainsFunc(slices.Concat(t.Snippets.Location, t.cluster.LocationSnippet), func(d conf.Directive) bool {
		return t.CORS.Enabled || snippet.IsStatement(&d)
	})
}

// snippetRejecter gives the function that reports a fault in one of the Ingress's snippets.
func (t *translation) snippetRejecter(name string) func(error) {
	return func(err error) { t.rejectSnippet(name, err) }
}

// clusterRejecter is snippetRejecter for one of the ConfigMap's.
func (t *translation) clusterRejecter(key string) func(error) {
	return func(err error) { t.Close(clusterFault(t.cluster.Name, key, err.Error())) }
}

func (t *translation) serverDirectives(server *serverSnippet) []conf.Directive {
	if server == nil {
		return t.cluster.ServerSnippet
	}
	return slices.Concat(server.directives(), t.cluster.ServerSnippet)
}

func (t *translation) compileSnippets(l *location) {
	own := slices.Concat(l.directives, t.Snippets.Location)
	hasLocationSnippet := len(own)+len(t.cluster.LocationSnippet) > 0
	hasServerSnippet := l.server != nil || len(t.cluster.ServerSnippet) > 0
	if !hasLocationSnippet && !hasServerSnippet {
		return
	}
	common := snippet.Compiler{Namespace: t.Namespace, Services: t.in.Services, Beside: t.serverDirectives(l.server)}
	snippet.Compile(l.Block, snippet.InLocation,
		snippet.Source{Compiler: common, Directives: own, OnFault: t.snippetRejecter("configuration-snippet")},
		snippet.Source{Compiler: common, Directives: t.cluster.LocationSnippet, OnFault: t.clusterRejecter("location-snippet")})
}

package nginx

import (
	"maps"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const serverSnippetName = "server-snippet"

type snippetSettings struct{ location, auth []conf.Directive }

var _ = register(section{Title: "Snippets", order: 70, Annotations: []Annotation{
	{Name: "configuration-snippet", snippet: true, Restricts: true, parse: into(snippet, func(s *settings) *[]conf.Directive { return &s.snippets.location }),
		Meaning: "[Directives](snippets.md) for each of this Ingress's locations."},
	{Name: serverSnippetName, snippet: true, Restricts: true, HostWide: true, parse: func(_ *settings, text string) error {
		_, err := snippet(text)
		return err
	}, Meaning: "Directives for the host, which all its Ingresses follow. The oldest Ingress's counts."},
	{Name: "auth-snippet", snippet: true, Restricts: true, parse: into(snippet, func(s *settings) *[]conf.Directive { return &s.snippets.auth }),
		Meaning: "Directives for the request to `auth-url`."},
}})

func snippet(text string) ([]conf.Directive, error) {
	parsed := parseSnippet(text)
	if parsed.err != nil {
		return nil, snippetError{parsed.err}
	}
	return parsed.directives, nil
}

// snippetError says where the fault is, so the snippet need not be quoted.
type snippetError struct{ error }

func (t *translation) rejectSnippet(annotation string, err error) {
	t.reject(byName[annotation], report.Warnf(ReasonUnsupportedSnippet, field(annotation), "%v", err).Fix("correct or remove that directive; the docs list those that work"))
}

// serverSnippet is the one that counts for a host.
type serverSnippet struct {
	of   report.Object
	text string
}

// directives are none for a malformed snippet, whose own Ingress closes the host.
func (s *serverSnippet) directives() []conf.Directive { return parseSnippet(s.text).directives }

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
	canary, _ := boolean(strings.TrimSpace(annotations[Prefix+"canary"]))
	return !canary && strings.TrimSpace(annotations[Prefix+serverSnippetName]) != ""
}

func objectOf(ingress *netv1.Ingress) report.Object {
	return report.Object{ID: report.ID{Kind: "Ingress", Namespace: ingress.Namespace, Name: ingress.Name}, Created: ingress.CreationTimestamp.Time}
}

type anySnippetKey struct{}

// serverSnippets finds each host's. A cluster without any costs an Ingress one shared read.
func (in Inputs) serverSnippets(d *draft.Draft) (servers map[string]*serverSnippet) {
	own := hasServerSnippet(d.Annotations)
	if !own && !read.Shared(in.Certs.Memo, anySnippetKey{}, in.Ingresses, func(_ anySnippetKey, ingresses read.Reader[netv1.Ingress]) bool {
		found, _ := ingresses.Find(bySnippetHost, "", anyHost) // Without Ingresses nothing is translated.
		return len(found) > 0
	}) {
		return nil
	}
	self, parsed := d.Owner(), map[report.ID]*serverSnippet{}
	for _, host := range d.Hosts {
		var oldest *serverSnippet
		if own {
			oldest = &serverSnippet{of: self, text: d.Annotations[Prefix+serverSnippetName]}
		}
		others, _ := in.Ingresses.Find(bySnippetHost, "", host)
		for _, other := range others {
			if of := objectOf(other); of.ID != self.ID && (oldest == nil || report.CompareAge(&of, &oldest.of) < 0) && in.counts(other, host, d.Namespace) {
				oldest = &serverSnippet{of: of, text: other.Annotations[Prefix+serverSnippetName]}
			}
		}
		if oldest == nil {
			continue
		}
		if own && oldest.text != d.Annotations[Prefix+serverSnippetName] {
			d.Config.Findings.Add(report.Warnf(ReasonIgnoredAnnotation, field(serverSnippetName), "host %s has the older one of %s, so this is ignored, as in ingress-nginx", host, oldest.of.ID).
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

// counts reports whether another Ingress's host-wide settings govern a namespace's rules of the host.
func (in Inputs) counts(other *netv1.Ingress, host, namespace string) bool {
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
	return len(all) > 0 && slices.MinFunc(all, func(a, b *netv1.Ingress) int { return report.CompareAge(new(objectOf(a)), new(objectOf(b))) }).Namespace == other.Namespace
}

// declareVariables comes before the annotations are read, since they may use what the snippets set.
func (t *translation) declareVariables() {
	var all [][]conf.Directive
	for _, name := range []string{"configuration-snippet", "auth-snippet"} {
		if text := t.Annotations[Prefix+name]; text != "" {
			all = append(all, parseSnippet(text).declarations) // Reading the annotation reports a fault.
		}
	}
	for _, server := range t.distinctServers() {
		all = append(all, parseSnippet(server.text).declarations)
	}
	for i := range t.Rules {
		if path := t.Rules[i].Path; strings.Contains(path, "<") {
			all = append(all, []conf.Directive{{Name: "location", Args: []string{path}}})
		}
	}
	if len(all) > 0 || t.cluster.hasSnippets() {
		t.declared = maps.Clone(t.declared)
		t.declareAll(append(all, corsVariables)...)
	}
}

// readsRequest is true if a variable may ask for a header as the client sent it.
func (t *translation) readsRequest() bool {
	return len(t.snippets.location)+len(t.snippets.auth)+len(t.servers) > 0 || t.cluster.readsRequest || t.has("auth-proxy-set-headers") || t.mirror.target != nil
}

// snippetsAreScripts is also true beside CORS, which is a script in ingress-nginx, and beside a rewrite-target, which changes $uri and $args.
func (t *translation) snippetsAreScripts() bool {
	if t.paths.target != nil && (len(t.snippets.location)+len(t.servers) > 0 || t.cluster.readsRequest) {
		return true
	}
	return slices.ContainsFunc(slices.Concat(t.snippets.location, t.cluster.locationSnippet), func(d conf.Directive) bool {
		return t.cors.enabled || isStatement(&d)
	})
}

// source is a snippet with the way to blame it.
type source struct {
	compiler
	directives []conf.Directive
	blame      func(error)
}

// compile gives every source its say in the block before any inner block takes from it.
func compile(b *block, where contexts, sources ...source) {
	var valid []source
	for _, s := range sources {
		if err := b.configure(s.directives, where); err != nil {
			s.blame(err)
		} else {
			valid = append(valid, s)
		}
	}
	for _, s := range valid {
		if err := s.compileBody(b, s.directives, where, ""); err != nil {
			s.blame(err)
		}
	}
}

func (t *translation) blameCluster(key string) func(error) {
	return func(err error) { t.Close(clusterFault(t.cluster.name, key, err.Error())) }
}

func (t *translation) serverDirectives(server *serverSnippet) []conf.Directive {
	if server == nil {
		return t.cluster.serverSnippet
	}
	return slices.Concat(server.directives(), t.cluster.serverSnippet)
}

func (t *translation) compileSnippets(l *location) {
	if len(l.directives)+len(t.snippets.location)+len(t.cluster.locationSnippet) == 0 && l.server == nil && len(t.cluster.serverSnippet) == 0 {
		return
	}
	own := compiler{t.Namespace, t.in.Services, t.serverDirectives(l.server)}
	compile(l.block, inLocation,
		source{own, slices.Concat(l.directives, t.snippets.location), func(err error) { t.rejectSnippet("configuration-snippet", err) }},
		source{own, t.cluster.locationSnippet, t.blameCluster("location-snippet")})
}

package nginx

import (
	"cmp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// originBytes is what each byte of cors-allow-origin takes, since its entries become expressions.
const originBytes = 200

// compileAhead has all that is costly compiled off the writer. It reports whether the translation may go on.
func (t *translation) compileAhead() bool {
	outcome := t.in.Costly.Prepare(t.Owner(), Prefix, t.costlyItems())
	if outcome.Refusal != nil {
		t.refuseAsCostly(*outcome.Refusal)
	}
	return !outcome.Pending && outcome.Refusal == nil
}

func (t *translation) costlyItems() (items []costly.Item) {
	add := func(source costly.Source, field string) {
		items = append(items, costly.Item{Source: source, Field: field})
	}
	for _, name := range []string{"configuration-snippet", "auth-snippet", annotation.ServerSnippet} {
		if text := t.Annotations[Prefix+name]; text != "" {
			add(snippet.Costly(text), annotation.Field(name))
		}
	}
	if text := t.Annotations[Prefix+"configuration-snippet"]; text != "" {
		add(locationSource{owner: t.Owner().ID, text: text, servers: len(t.distinctServers())}, annotation.Field("configuration-snippet"))
	}
	for _, server := range t.distinctServers() {
		if server.of.ID != t.Owner().ID {
			add(snippet.Costly(server.text), "spec.rules")
		}
		add(t.serverSource(server), "spec.rules")
	}
	if t.hasRules() {
		add(t.rulesSource(), annotation.Field("modsecurity-snippet"))
	}
	if paths := t.expressionPaths(); len(paths) > 0 {
		add(costly.PathsOf(paths, t.pathOptions()), "spec.rules")
		besideSnippet := len(t.servers) > 0 || t.has("configuration-snippet") || t.cluster.ReadsRequest
		if t.has("rewrite-target") && besideSnippet {
			add(rewriteSource(strings.Join(paths, "\n")), "spec.rules")
		}
	}
	if size := t.annotationPatternsSize(); size > 0 {
		add(costly.Own{Object: t.Owner().ID, Bytes: size}, "metadata.annotations")
	}
	return items
}

// mayHaveExpressions is true if the annotations may make the Ingress's paths expressions.
func (t *translation) mayHaveExpressions() bool {
	return t.isTrue("use-regex") || t.has("rewrite-target")
}

// expressionPaths also has, in ingress-nginx's class, those that another Ingress of the host could make expressions.
func (t *translation) expressionPaths() (paths []string) {
	own := t.mayHaveExpressions()
	if !own && !t.inNginxClass() {
		return nil
	}
	for i := range t.Rules {
		path := t.Rules[i].Path
		if (own && len(path) > 1) || looksLikeRegex(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (t *translation) pathOptions() routing.RegexOptions {
	return routing.RegexOptions{IgnoreCase: true, Ungrouped: t.inNginxClass(), Backtracking: true}
}

// annotationPatternsSize leaves out what is too small to matter, so that an ordinary Ingress waits for nothing.
func (t *translation) annotationPatternsSize() int {
	const negligible = 64 << 10
	size := originBytes * len(t.Annotations[Prefix+"cors-allow-origin"])
	for _, name := range []string{"auth-tls-match-cn", "canary-by-header-pattern", "proxy-redirect-from", "proxy-cookie-domain", "proxy-cookie-path"} {
		if text := t.Annotations[Prefix+name]; text != "" {
			size += min(regexsize.Of(text), regexsize.Max)
		}
	}
	if size < negligible {
		return 0
	}
	return size
}

// refuseAsCostly closes the routes without compiling anything. Each keeps its claim on all that its path may have meant.
func (t *translation) refuseAsCostly(finding report.Finding) {
	isCanary := t.isCanary()
	regex := t.mayHaveExpressions()
	for i := range t.Rules {
		rule := &t.Rules[i]
		if t.inNginxClass() {
			locate(rule)
			rule.Nginx.Regex = regex
		}
		if regex || (t.inNginxClass() && looksLikeRegex(rule.Path)) {
			rule.Match.Path = widestMeaning(cmp.Or(rule.Path, "/"))
		}
		if isCanary {
			rule.Canary = &routing.Canary{}
		}
	}
	// Other Ingresses of the host count on these.
	if !isCanary && (t.has(annotation.ServerSnippet) || t.has("auth-tls-secret")) {
		t.closeHosts(finding)
	} else {
		t.Close(finding)
	}
}

// locationSource is what a configuration-snippet takes in one Ingress's locations, of which each server has its own.
type locationSource struct {
	owner   report.ID
	text    string
	servers int
}

func (s locationSource) Size() int { return snippet.ConfiguredSize(s.text) * max(s.servers, 1) }

func (locationSource) Compile() any { return nil }

// serverSource is what a server-snippet takes in the block that its host's Ingresses share.
type serverSource struct {
	text string
	// owner is set if the snippet's meaning may differ from one Ingress to the next.
	owner report.ID
}

func (t *translation) serverSource(server *serverSnippet) serverSource {
	source := serverSource{text: server.text}
	if strings.Contains(strings.ToLower(server.text), "ingress_name") {
		source.owner = t.Owner().ID
	}
	return source
}

func (s serverSource) Size() int { return snippet.ConfiguredSize(s.text) }

func (serverSource) Compile() any { return nil }

// rewriteSource is the paths, one to a line, as the patterns of rewrite-target beside a snippet.
type rewriteSource string

func (s rewriteSource) texts() (texts []string) {
	for path := range strings.SplitSeq(string(s), "\n") {
		texts = append(texts, parse.CaselessText(path))
	}
	return texts
}

func (s rewriteSource) Size() (size int) {
	for _, text := range s.texts() {
		size += min(regexsize.Of(text), regexsize.Max)
	}
	return size
}

func (s rewriteSource) Compile() any { return snippet.CompileAll(s.texts()) }

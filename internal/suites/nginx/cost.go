package nginx

import (
	"cmp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// What compiled snippets take, in bytes.
const (
	// textBytes is for each byte of a snippet.
	textBytes = 16
	// A directive that locations cannot share takes directiveBytes in each, and one with a block blockBytes.
	directiveBytes = 200
	blockBytes     = 2 << 10
	// originBytes is for each byte of cors-allow-origin, whose entries become expressions.
	originBytes = 200
)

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
	for _, name := range []string{"configuration-snippet", "auth-snippet", serverSnippetName} {
		if text := t.Annotations[Prefix+name]; text != "" {
			add(snippetSource(text), field(name))
		}
	}
	if text := t.Annotations[Prefix+"configuration-snippet"]; text != "" {
		add(locationSource{owner: t.Owner().ID, text: text, servers: len(t.distinctServers())}, field("configuration-snippet"))
	}
	for _, server := range t.distinctServers() {
		if server.of.ID != t.Owner().ID {
			add(snippetSource(server.text), "spec.rules")
		}
		add(t.serverSource(server), "spec.rules")
	}
	if t.hasRules() {
		add(t.rulesSource(), field("modsecurity-snippet"))
	}
	if paths := t.expressionPaths(); len(paths) > 0 {
		add(costly.PathsOf(paths, t.pathOptions()), "spec.rules")
		if t.has("rewrite-target") && (len(t.servers) > 0 || t.has("configuration-snippet") || t.cluster.readsRequest) {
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
	if !own && t.Policy.Dialect != routing.Nginx {
		return nil
	}
	for i := range t.Rules {
		path := t.Rules[i].Path
		if own && len(path) > 1 || looksLikeRegex(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (t *translation) pathOptions() routing.RegexOptions {
	return routing.RegexOptions{IgnoreCase: true, Ungrouped: t.Policy.Dialect == routing.Nginx, Backtracking: true}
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
	isCanary, regex := t.isCanary(), t.mayHaveExpressions()
	for i := range t.Rules {
		rule := &t.Rules[i]
		if t.Policy.Dialect == routing.Nginx {
			locate(rule, regex)
		}
		if regex || t.Policy.Dialect == routing.Nginx && looksLikeRegex(rule.Path) {
			rule.Match.Path = widestMeaning(cmp.Or(rule.Path, "/"))
		}
		if isCanary {
			rule.Canary = &routing.Canary{}
		}
	}
	// Other Ingresses of the host count on these.
	if !isCanary && (t.has(serverSnippetName) || t.has("auth-tls-secret")) {
		t.closeHosts(finding)
	} else {
		t.Close(finding)
	}
}

// snippetSource is the part of a snippet that all its users share.
type snippetSource string

func (s snippetSource) Size() int {
	size := textBytes * len(s)
	for _, text := range parseSnippet(string(s)).expressions() {
		size += min(regexsize.Of(text), regexsize.Max)
	}
	return size
}

func (s snippetSource) Compile() any {
	parsed := parseSnippet(string(s))
	return []any{parsed, compileAll(parsed.expressions())}
}

func compileAll(texts []string) (compiled []*routing.Expression) {
	for _, text := range texts {
		expression, _ := routing.CompilePCRE(text) // The translation reports the fault.
		compiled = append(compiled, expression)
	}
	return compiled
}

// configuredSize is what a snippet takes in each block that it configures.
func configuredSize(text string) (size int) {
	conf.Walk(parseSnippet(text).directives, func(d *conf.Directive) {
		switch {
		case isPlainStatement(d):
			size += textBytes
		case d.Block != nil:
			size += blockBytes
		default:
			size += directiveBytes
		}
	})
	return size
}

// locationSource is what a configuration-snippet takes in one Ingress's locations, of which each server has its own.
type locationSource struct {
	owner   report.ID
	text    string
	servers int
}

func (s locationSource) Size() int  { return configuredSize(s.text) * max(s.servers, 1) }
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

func (s serverSource) Size() int  { return configuredSize(s.text) }
func (serverSource) Compile() any { return nil }

// rewriteSource is the paths, one to a line, as the patterns of rewrite-target beside a snippet.
type rewriteSource string

func (s rewriteSource) texts() (texts []string) {
	for path := range strings.SplitSeq(string(s), "\n") {
		texts = append(texts, expressionText(path, true))
	}
	return texts
}

func (s rewriteSource) Size() (size int) {
	for _, text := range s.texts() {
		size += min(regexsize.Of(text), regexsize.Max)
	}
	return size
}

func (s rewriteSource) Compile() any { return compileAll(s.texts()) }

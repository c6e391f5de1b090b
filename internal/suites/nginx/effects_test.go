package nginx_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/test/modeltext"
)

// manifests are the Ingress's path and annotations, and the keys of the controller's ConfigMap.
type manifests struct {
	Path        string
	Annotations map[string]string
	Keys        map[string]string
	// Neighbour has the annotations of another Ingress of the host, if there is one.
	Neighbour map[string]string
}

func (m manifests) path() string { return cmp.Or(m.Path, "/app") }

// with adds the text to an annotation or, if the name starts with "data.", to a key.
func (m manifests) with(name, text string) manifests {
	changed := manifests{Path: m.Path, Neighbour: m.Neighbour, Annotations: map[string]string{}, Keys: map[string]string{}}
	maps.Copy(changed.Annotations, m.Annotations)
	maps.Copy(changed.Keys, m.Keys)
	if key, isKey := strings.CutPrefix(name, "data."); isKey {
		changed.Keys[key] += text
	} else {
		changed.Annotations[name] += text
	}
	return changed
}

// group is an entry of a file in testdata. Each of its annotations, keys and directives is one case, and is added alone to Given.
type group struct {
	Given       manifests
	Annotations map[string]string
	Keys        map[string]string
	// Directives are listed under the snippet that they stand in.
	Directives map[string][]string
}

type testCase struct {
	// name is that of the annotation, key or directive.
	name          string
	title         string
	before, after manifests
}

// neutralDirective repeats a default. With it both sides of a case have a snippet, which itself changes the model.
const neutralDirective = "client_max_body_size 1m;"

func directiveCase(given manifests, snippet, directive string) testCase {
	before := given.with(snippet, neutralDirective)
	return testCase{
		name:   strings.Fields(strings.TrimSuffix(directive, ";"))[0],
		title:  snippet + ": " + directive,
		before: before,
		after:  before.with(snippet, directive),
	}
}

func (g group) cases() (cases []testCase) {
	for _, name := range slices.Sorted(maps.Keys(g.Annotations)) {
		value := g.Annotations[name]
		cases = append(cases, testCase{name: name, title: name + ": " + value, before: g.Given, after: g.Given.with(name, value)})
	}
	for _, name := range slices.Sorted(maps.Keys(g.Keys)) {
		value := g.Keys[name]
		cases = append(cases, testCase{name: name, title: name + ": " + value, before: g.Given, after: g.Given.with("data."+name, value)})
	}
	for _, snippet := range slices.Sorted(maps.Keys(g.Directives)) {
		for _, directive := range g.Directives[snippet] {
			cases = append(cases, directiveCase(g.Given, snippet, directive))
		}
	}
	return cases
}

// changes is what the case does to the model. It must cause no fault.
func (c *cluster) changes(tc testCase) []string {
	before := c.translate(tc.before)
	after := c.translate(tc.after)
	assert.Empty(c.t, after.faults, tc.title)
	return modeltext.Changes(before.model, after.model)
}

// checkEffects compares the effects of a file's cases with its golden file. It returns the names that have a case.
func checkEffects(t *testing.T, file string) (covered []string) {
	text, err := os.ReadFile("testdata/" + file + ".yaml")
	require.NoError(t, err)
	var groups []group
	require.NoError(t, yaml.UnmarshalStrict(text, &groups))

	c := newCluster(t)
	var got strings.Builder
	for _, g := range groups {
		for _, tc := range g.cases() {
			changes := c.changes(tc)
			assert.NotEmpty(t, changes, "%s has no effect", tc.title)
			fmt.Fprintf(&got, "%s\n  %s\n", tc.title, strings.Join(changes, "\n  "))
			covered = append(covered, tc.name)
		}
	}

	modeltext.AssertGolden(t, "testdata/"+file+".golden", got.String())
	return covered
}

func assertCovered(t *testing.T, names, covered []string) {
	require.NotEmpty(t, names)
	missing := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(covered, name) })
	assert.Empty(t, missing, "give each of these a case in testdata")
}

var (
	quotedName = regexp.MustCompile("`(\\w+)`")
	keyRow     = regexp.MustCompile("(?m)^\\| `([\\w-]+)` \\|")
)

func namesIn(text string, form *regexp.Regexp) (names []string) {
	for _, match := range form.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// documentedDirectives reads the reference page, so that the tests check what users are told.
func documentedDirectives(heading string) []string {
	_, rest, _ := strings.Cut(snippet.Reference(), "## "+heading)
	section, _, _ := strings.Cut(rest, "##")
	return namesIn(section, quotedName)
}

func annotationsWith(support annotation.Support) (names []string) {
	for name := range annotation.Names {
		if annotation.Lookup(name).Support == support {
			names = append(names, name)
		}
	}
	return names
}

func TestEverySupportedAnnotationHasItsEffect(t *testing.T) {
	assertCovered(t, annotationsWith(annotation.Supported), checkEffects(t, "annotations"))
}

func TestEverySupportedKeyHasItsEffect(t *testing.T) {
	covered := checkEffects(t, "keys")
	for _, tc := range forbiddingKeys {
		covered = append(covered, tc.key)
	}
	assertCovered(t, namesIn(configmap.Reference(), keyRow), covered)
}

func TestEveryDirectiveHasItsEffect(t *testing.T) {
	covered := checkEffects(t, "directives")
	for _, tc := range onlyDefaults {
		covered = append(covered, tc.name)
	}
	covered = append(covered, "internal") // It has the next test.
	assertCovered(t, documentedDirectives("Directives"), covered)
}

func TestInternalMarksItsLocation(t *testing.T) {
	changes := newCluster(t).changes(testCase{
		before: manifests{}.with("server-snippet", "location /private { return 204; }"),
		after:  manifests{}.with("server-snippet", "location /private { internal; return 204; }"),
	})
	assert.Contains(t, changes, "+ Ingress.Routes[0].Policy.Filters.Locations.Blocks[0].Internal = true")
}

func TestWhatIsDocumentedAsHavingNoEffectHasNone(t *testing.T) {
	c := newCluster(t)
	directives := documentedDirectives("Accepted, with no effect")
	require.NotEmpty(t, directives)
	cached := manifests{Annotations: map[string]string{"proxy-buffering": "on", "configuration-snippet": "proxy_cache pages; gzip on;"}}
	for _, name := range directives {
		assert.Empty(t, c.changes(directiveCase(cached, "configuration-snippet", name+" off;")), name)
	}
	for _, name := range annotationsWith(annotation.NoEffect) {
		assert.Empty(t, c.changes(testCase{title: name, after: manifests{}.with(name, "true")}), name)
	}
}

func TestAnIgnoredDirectiveIsReportedAndClosesNothing(t *testing.T) {
	c := newCluster(t)
	directives := documentedDirectives("Ignored, with a warning")
	require.NotEmpty(t, directives)
	for _, name := range directives {
		for _, place := range []string{"configuration-snippet", "server-snippet", "data.http-snippet"} {
			tc := directiveCase(manifests{}, place, name+" other;")
			before, after := c.translate(tc.before), c.translate(tc.after)
			assert.Equal(t, before.model, after.model, tc.title)
			assert.Contains(t, strings.Join(after.faults, "\n"), `"`+name+`" is ignored`, tc.title)
		}
	}
	assert.Empty(t, c.translate(manifests{}.with("server-snippet", "real_ip_recursive on;")).faults, "it says what holds anyway")
}

// onlyDefaults are the directives that may only say what holds anyway.
var onlyDefaults = []struct{ name, accepted, refused string }{
	{name: "ssl_verify_client", accepted: "off", refused: "on"},
	{name: "proxy_ssl_trusted_certificate", accepted: "/etc/ssl/cert.pem", refused: "/etc/own.pem"},
	{name: "grpc_ssl_trusted_certificate", accepted: "/etc/ssl/cert.pem", refused: "/etc/own.pem"},
}

func (c *cluster) assertClosed(given manifests, cause string) {
	got := c.translate(given)
	assert.Contains(c.t, strings.Join(got.faults, "\n"), cause)
	assert.Contains(c.t, strings.Join(got.model, "\n"), "Ingress.Routes[0].Closed", cause)
}

func TestDirectivesThatOnlyRepeatADefaultRefuseOtherValues(t *testing.T) {
	c := newCluster(t)
	for _, tc := range onlyDefaults {
		assert.Empty(t, c.changes(directiveCase(manifests{}, "server-snippet", tc.name+" "+tc.accepted+";")), tc.name)
		c.assertClosed(manifests{}.with("server-snippet", tc.name+" "+tc.refused+";"), tc.name)
	}
}

// forbiddingKeys each forbid the Ingress of TestKeysThatForbidAnAnnotationCloseTheRoutes.
var forbiddingKeys = []struct{ key, value, cause string }{
	{key: "allow-snippet-annotations", value: "false", cause: "forbids a snippet"},
	{key: "annotation-value-word-blocklist", value: "gzip", cause: "forbids a snippet or a word"},
	{key: "annotations-risk-level", value: "High", cause: "its risk is Critical"},
	{key: "global-allowed-response-headers", value: "X-Other", cause: "not allowed"},
}

func TestKeysThatForbidAnAnnotationCloseTheRoutes(t *testing.T) {
	c := newCluster(t)
	given := manifests{Annotations: map[string]string{"configuration-snippet": "gzip on;", "custom-headers": "headers"}}
	require.Empty(t, c.translate(given).faults)
	for _, tc := range forbiddingKeys {
		c.assertClosed(given.with("data."+tc.key, tc.value), tc.cause)
	}
}

func TestAFaultyDirectiveClosesTheRoutesAndSaysWhy(t *testing.T) {
	c := newCluster(t)
	for directive, cause := range map[string]string{
		"content_by_lua x;":                "is Lua",
		"root /srv;":                       "names a file",
		"internal;":                        "own location",
		"frobnicate on;":                   "is not supported",
		"ssl_protocols TLSv1.3;":           "is not allowed at this place",
		"gzip;":                            "has the wrong number of arguments",
		"gzip on {}":                       "has a block",
		"allow nobody;":                    "is not an IP address",
		"add_header A b sometimes;":        "is not always",
		"more_set_headers -s ok 'A: b';":   "is not a status",
		"more_set_headers 'A: b' -t;":      "is not -s or -t",
		"expires soon;":                    "is not a time",
		"error_page 404 =99 /a;":           "from 200 to 599",
		"proxy_redirect /a;":               "needs off",
		"proxy_pass ftp://a.test;":         "is not an http://",
		"proxy_pass http://ann@a.test;":    "is not an http://",
		"if $host { return 403; }":         "needs a condition",
		"if (-f $uri) { return 403; }":     "names a file",
		"if ($host > a) { return 403; }":   "is not one of",
		"set $host a;":                     "can be changed",
		"return 200 $unknown;":             "uses the variable $unknown",
		"rewrite ( /a;":                    "is not a regular expression",
		"limit_req zone=absent;":           "no earlier limit_req_zone",
		"auth_basic shop;":                 "has no passwords",
		"auth_request /absent;":            "needs a location",
		"modsecurity on;":                  "has no rules",
		"location ! /app/a { deny all; }":  "is not =",
		"set $proxy_upstream_name a-b-80;": "for a Service of this namespace",
	} {
		c.assertClosed(manifests{}.with("configuration-snippet", directive), cause)
	}
}

func TestPassthroughIsClosedOnlyByKeysThatSayWhoMayCall(t *testing.T) {
	c := newCluster(t)
	given := manifests{Path: "/"}.with("ssl-passthrough", "true")
	assert.Empty(t, c.translate(given.with("data.block-user-agents", "~*bot")).faults)
	c.assertClosed(given.with("data.block-cidrs", "192.0.2.0/24"), "would bypass")
}

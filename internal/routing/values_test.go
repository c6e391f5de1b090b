package routing_test

import (
	"cmp"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestCleanPath(t *testing.T) {
	for sent, want := range map[string][2]string{
		"/": {"/", "/"}, "/a/.well-known": {"/a/.well-known", "/a/.well-known"}, "/a//b/": {"/a/b/", "/a//b/"}, "/a/b/..": {"/a/", "/a/"},
		"/../../a/./": {"/a/", "/a/"}, "/a//../b": {"/a/b", "/a/b"}, "/a%2Fb/../c": {"/c", "/c"}, "/%2f%61%252e": {"/a%2e", "/%2f%61%252e"},
		"/files/.%2Fa.txt/raw": {"/files/a.txt/raw", "/files/.%2Fa.txt/raw"}, "/.%2f.%2Fa.%2Fb": {"/a./b", "/.%2f.%2Fa.%2Fb"},
	} {
		cleaned, raw, err := routing.CleanPath(sent)
		require.NoError(t, err, sent)
		assert.Equal(t, want, [2]string{cleaned, raw}, sent)
	}
	for _, sent := range []string{"/%2e", "/a/.%2E/b", "/a%2f..%2fb", `/a/..\b`, "/a/..%5cb", "/a/..;x/b", "/a/.%2F..%2Fb", "/a/..%2Fb"} {
		_, _, err := routing.CleanPath(sent)
		require.ErrorIs(t, err, routing.ErrHiddenDotSegment, sent)
	}
	for _, sent := range []string{"", "*", "a", "/%", "/%00", "/a b", "/a#b"} {
		_, _, err := routing.CleanPath(sent)
		require.ErrorIs(t, err, routing.ErrMalformedPath, sent)
	}
}

// FuzzCleanPath checks that a backend which normalises what it gets arrives at the cleaned path.
func FuzzCleanPath(f *testing.F) {
	for _, seed := range []string{"/", "/a/../b", "//a/%2F/./", "/%2e%2e/", "/a/%252e%252e/é", "/...", "/a/%2f%41//b", "/.%2Fa/.%2f.%2Fb"} {
		f.Add(seed)
	}
	whole, err := routing.RegexPath("(/[^/]*)(.*)", routing.RegexOptions{})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, sent string) {
		cleaned, raw, err := routing.CleanPath(sent)
		if err != nil {
			return
		}
		decoded, err := url.PathUnescape(raw)
		require.NoError(t, err)
		require.Equal(t, path.Clean(decoded), cmp.Or(strings.TrimSuffix(cleaned, "/"), "/"))
		values := &routing.Values{Matched: &whole}
		require.NoError(t, values.SetTarget(raw))
		require.Equal(t, []string{cleaned, raw}, []string{values.Path, values.Capture("1") + values.Capture("2")})
	})
}

func TestPathChangeApply(t *testing.T) {
	prefix, text := routing.PathMatch{Value: "/foo/"}, routing.PathMatch{Type: routing.PathStringPrefix, Value: "/foo"}
	for _, c := range []struct {
		match        routing.PathMatch
		change       filterspec.PathChange
		target, want string
	}{
		{prefix, filterspec.PathChange{Prefix: new("/xyz/")}, "/foo/bar?q", "/xyz/bar?q"},
		{prefix, filterspec.PathChange{Prefix: new("/xyz")}, "/foo/", "/xyz/?"},
		{prefix, filterspec.PathChange{Prefix: new("/")}, "/foo", "/?"},
		{prefix, filterspec.PathChange{Prefix: new("")}, "//f%6fo/a%2Fb", "/a%2Fb?"},
		{routing.PathMatch{Value: "/"}, filterspec.PathChange{Prefix: new("/x")}, "/a", "/x/a?"},
		{text, filterspec.PathChange{Prefix: new("")}, "/foobar", "/bar?"},
		{text, filterspec.PathChange{Prefix: new(""), Prepend: "/s/"}, "/foo", "/s?"},
		{text, filterspec.PathChange{Prefix: new(""), Prepend: "/s"}, "/foobar/", "/s/bar/?"},
		{text, filterspec.PathChange{Prepend: "/s/"}, "/foo", "/s/foo?"},
		{text, filterspec.PathChange{Full: routing.Text("/a b?x=1")}, "/foo?q", "/a%20b?x=1&q"},
		{text, filterspec.PathChange{Full: routing.Text("/a?x=1?")}, "/foo?q", "/a?x=1"},
		{text, filterspec.PathChange{Full: routing.Template{{Variable: routing.VarQueryParam, Text: "q"}}}, "/foo?q=a?b", "/a%3Fb?q=a?b"},
	} {
		values := &routing.Values{Matched: &c.match}
		require.NoError(t, values.SetTarget(c.target))
		changed, query, err := c.change.Apply(values)
		require.NoError(t, err)
		assert.Equal(t, c.want, changed+"?"+query, c.target)
	}
}

func TestTemplateExpand(t *testing.T) {
	values := &routing.Values{Scheme: "https", Port: "443", Authority: "App.test:443", RequestID: "r", ConsumerID: "c", Client: netip.MustParseAddr("192.0.2.1")}
	values.Host, values.Method, values.Header = "app.test", "GET", message.NewHeader("X-A", "1", "X-A", "2", "Cookie", "a=1; b=2")
	require.NoError(t, values.SetTarget("/a%0Ab%41?q=%20"))
	for part, want := range map[routing.TemplatePart]string{
		{Variable: routing.VarScheme}: "https", {Variable: routing.VarHost}: "app.test", {Variable: routing.VarMethod}: "GET",
		{Variable: routing.VarPath}: "/a%0AbA", {Variable: routing.VarRequestURI}: "/a%0Ab%41?q=%20", {Variable: routing.VarEscapedURI}: "%2Fa%250Ab%2541%3Fq%3D%2520",
		{Variable: routing.VarQuery}: "q=%20", {Variable: routing.VarQueryMark}: "?", {Variable: routing.VarClientAddress}: "192.0.2.1",
		{Variable: routing.VarServerPort}: "443", {Variable: routing.VarRequestID}: "r", {Variable: routing.VarConsumer}: "c",
		{Variable: routing.VarHeader, Text: "x-a"}: "1, 2", {Variable: routing.VarHeader, Text: "Host"}: "App.test:443",
		{Variable: routing.VarCookie, Text: "b"}: "2", {Variable: routing.VarQueryParam, Text: "q"}: "%20", {Variable: routing.VarCapture, Text: "1"}: "",
	} {
		assert.Equal(t, want, routing.Template{part}.Expand(values))
	}
}

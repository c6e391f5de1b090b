//go:build oracle

package oracle

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	gopath "path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// request is sent as it is written. Its host is the case's, unless it names one.
type request struct {
	method, host, target, body string
	tls                        bool
	headers                    []string
}

func get(target string, headers ...string) request { return request{target: target, headers: headers} }

func (r request) with(method string) request {
	r.method = method
	return r
}

func (r request) overTLS() request {
	r.tls = true
	return r
}

// outcome is all that the client and the backends saw of one request.
type outcome struct {
	Status   int
	Header   http.Header
	Body     string
	Received []received
}

// client keeps a connection to a proxy for as long as the scheme and host stay.
type client struct {
	t         testing.TB
	addresses map[bool]string
	key       string
	conn      net.Conn
	reader    *bufio.Reader
}

func newClient(t testing.TB, plain, secure string) *client {
	c := &client{t: t, addresses: map[bool]string{false: plain, true: secure}}
	t.Cleanup(c.close)
	return c
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *client) send(r request) outcome {
	if key := fmt.Sprint(r.tls, r.host); c.conn == nil || key != c.key {
		c.close()
		conn, err := net.Dial("tcp", c.addresses[r.tls])
		require.NoError(c.t, err)
		if c.key, c.conn = key, conn; r.tls {
			name, _, _ := strings.Cut(r.host, ":")
			c.conn = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
		}
		c.reader = bufio.NewReader(c.conn)
	}
	lines := append([]string{r.method + " " + r.target + " HTTP/1.1", "Host: " + r.host, "X-Request-ID: 7"}, r.headers...)
	if r.body != "" {
		lines = append(lines, fmt.Sprint("Content-Length: ", len(r.body)))
	}
	require.NoError(c.t, c.conn.SetDeadline(time.Now().Add(harness.Timeout)))
	_, _ = io.WriteString(c.conn, strings.Join(lines, "\r\n")+"\r\n\r\n"+r.body) // Reading reports a broken connection.
	response, err := http.ReadResponse(c.reader, &http.Request{Method: r.method})
	if err != nil {
		c.close()
		return outcome{Body: "no answer"}
	}
	body, err := io.ReadAll(response.Body)
	if err == nil && len(body) > 0 && response.Header.Get("Content-Encoding") == "gzip" {
		var plain io.Reader
		if plain, err = gzip.NewReader(strings.NewReader(string(body))); err == nil {
			body, err = io.ReadAll(plain)
		}
	}
	require.NoError(c.t, err, "%+v", r)
	if response.Close {
		c.close()
	}
	return outcome{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// level removes what may differ: framing, dates, the proxy's own pages, and the spelling of a path.
func (o *outcome) level(r request) {
	for _, name := range []string{"Date", "Connection", "Content-Length"} {
		o.Header.Del(name)
	}
	if expires, err := http.ParseTime(o.Header.Get("Expires")); err == nil && expires.Year() > 2000 && expires.Year() < 2037 {
		o.Header.Set("Expires", time.Until(expires).Round(time.Minute).String())
	}
	isRefusedUnread := o.Status == http.StatusBadRequest || o.Status == http.StatusRequestURITooLong || r.method == http.MethodTrace
	isOwnPage := o.Body == "" || strings.HasPrefix(o.Body, "<html>") || isRefusedUnread
	if o.Status >= http.StatusMultipleChoices && isOwnPage {
		o.Body = ""
		for _, name := range []string{"Content-Type", "Content-Encoding", "Vary", "Server"} {
			o.Header.Del(name)
		}
	}
	// A cache must not give one origin's answer to another.
	if o.Header.Get("Vary") == "Origin" {
		o.Header.Del("Vary")
	}
	mergeSlashes(o.Header["X-Path"])
	// A rewrite keeps the client's escapes, and backends get no dot segment.
	sent, _, _ := strings.Cut(r.target, "?")
	odd := strings.Contains(sent, "%") || gopath.Clean(sent) != cmp.Or(strings.TrimSuffix(sent, "/"), "/")
	for i := range o.Received {
		got := &o.Received[i]
		got.Header.Del("Connection")
		got.Header.Del("Te")
		// nginx does not notice a request that comes back.
		got.Header.Del("Cdn-Loop")
		mergeSlashes(got.Header["X-Uri"])
		// An auth server always gets it, so that no client can forge it.
		if strings.Contains(got.Header.Get("X-Sent-From"), "nginx") && decoded(got.Header.Get("X-Original-URI")) == decoded(r.target) {
			got.Header.Del("X-Original-URI")
		}
		if got.Header.Get("Content-Length") == "0" {
			got.Header.Del("Content-Length")
		}
		if odd {
			got.Target = decoded(got.Target)
			got.Header.Set("X-Original-URL", decoded(strings.Replace(got.Header.Get("X-Original-URL"), "://", ":", 1)))
		}
	}
	// ingress-nginx names the scheme's own port in its redirect between www. and the bare host.
	if location := o.Header.Get("Location"); standardPort.MatchString(location) {
		o.Header.Set("Location", standardPort.ReplaceAllString(location, "$1$2$3"))
	}
	if location := o.Header.Get("Location"); odd && location != "" {
		o.Header.Set("Location", decoded(location))
	}
}

var standardPort = regexp.MustCompile(`^(?:(http://[^/:]+):80|(https://[^/:]+):443)([/?]|$)`)

var repeatedSlashes = regexp.MustCompile("//+")

// mergeSlashes takes the values of a header that holds $uri, in which nginx keeps the slashes that a rewrite has doubled.
func mergeSlashes(values []string) {
	for i := range values {
		values[i] = repeatedSlashes.ReplaceAllString(values[i], "/")
	}
}

func decoded(target string) string {
	path, query, _ := strings.Cut(target, "?")
	if plain, err := url.PathUnescape(target); err == nil {
		path, query, _ = strings.Cut(plain, "?")
	}
	return gopath.Clean(path) + "?" + gopath.Clean(query)
}

// compare serves the hosts on both proxies, and fails the test for each request that they treat differently.
func compare(t *testing.T, settings values, hosts []host, flags ...string) (compared int) {
	w := newWorld(t)
	theirs, ours := w.start(settings, hosts, flags...)
	return w.compareProxies(theirs, ours, "-nginx +Signalbox", settings, hosts)
}

func (w *world) compareProxies(theirs, ours *client, legend string, settings values, hosts []host) (compared int) {
	t, differing := w.T, 0
	for _, h := range hosts {
		requests := slices.Clone(h.requests)
		slices.SortStableFunc(requests, func(a, b request) int { return strings.Compare(fmt.Sprint(a.tls), fmt.Sprint(b.tls)) })
		for _, r := range requests {
			r.method, r.host = cmp.Or(r.method, http.MethodGet), cmp.Or(r.host, h.name)
			if hasController() && h.differsFromController(r) {
				continue
			}
			var outcomes [2]outcome
			for i, proxy := range []*client{theirs, ours} {
				outcomes[i] = proxy.send(r)
				outcomes[i].Received = w.takeReceived()
				outcomes[i].level(r)
			}
			compared++
			if diff := gocmp.Diff(outcomes[0], outcomes[1]); diff != "" {
				t.Errorf("%+v\nunder %+v\nand %v (%s):\n%s", r, h.ingresses, settings, legend, diff)
				if differing++; differing == 20 {
					t.FailNow()
				}
				break
			}
		}
	}
	return compared
}

//go:build peers

package kong

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// call is a request to the host of a comparison.
type call struct {
	method, target, body string
	// headers are written "Name: value".
	headers []string
	// differences name the parts of an observation in which the built-in proxy is known to differ.
	differences []string
}

func (c call) differingIn(parts ...string) call {
	c.differences = parts
	return c
}

func get(target string, headers ...string) call { return call{target: target, headers: headers} }

func post(contentType, body string, headers ...string) call {
	return call{method: http.MethodPost, target: "/", body: body, headers: append(headers, "Content-Type: "+contentType)}
}

func preflight(headers ...string) call {
	return call{method: http.MethodOptions, target: "/", headers: append(headers, "Access-Control-Request-Method: PUT")}
}

// comparison is the host NAME.test, with its objects and the requests that are sent to it in order.
type comparison struct {
	name string
	// plugins are written "kind config", and attached to a rule for every path.
	plugins   []string
	ingresses []*networkingv1.Ingress
	calls     []call
	// otherClass leaves out the headers and error pages, which on Kong are Kong's in every class.
	otherClass bool
}

func (c comparison) create(e *harness.Env) (created []*networkingv1.Ingress) {
	var names []string
	for _, text := range c.plugins {
		kind, config, _ := strings.Cut(text, " ")
		names = append(names, c.name+"-"+kind)
		e.Apply(plugin(c.name+"-"+kind, kind, "config: {"+config+"}"))
	}
	if len(names) > 0 {
		created = append(created, ingress(c.name, "/", "web", "plugins="+strings.Join(names, ",")))
	}
	for _, object := range c.ingresses {
		created = append(created, object.DeepCopy())
	}
	for _, object := range created {
		e.Create(object)
	}
	return created
}

// TestBesideKong gives the same objects to the built-in proxy and, through the Kong data plane, to a real Kong.
// Every request must then get the same answer, and reach its backend in the same form.
func TestBesideKong(t *testing.T) {
	for _, name := range []string{"KONG_ADMIN_URL", "KONG_PROXY_ADDRESS", "KONG_BACKEND_IP"} {
		require.NotEmpty(t, os.Getenv(name), "set %s; docs/design/tested.md says to what", name)
	}
	ours, theirs := harness.New(t), harness.New(t)
	for _, service := range []string{"web", "a", "b", "c"} {
		ours.Backend(service)
		exposeToKong(theirs, service)
	}
	all := comparisons(time.Now().UTC())
	var ourIngresses, theirIngresses []*networkingv1.Ingress
	for _, c := range all {
		ourIngresses, theirIngresses = append(ourIngresses, c.create(ours)...), append(theirIngresses, c.create(theirs)...)
	}
	ours.Apply(consumers)
	theirs.Apply(consumers)
	builtIn := start(ours, "--ingress-class=nginx", "--unmatched-dialect=kong")
	startOnKong(theirs, newNode(t), "--ingress-class=nginx")
	for i := range ourIngresses {
		ours.AwaitAddresses(ourIngresses[i], harness.PublishedAddress)
		theirs.AwaitAddresses(theirIngresses[i], harness.PublishedAddress)
	}
	kong := traffic.Client{HTTP: os.Getenv("KONG_PROXY_ADDRESS")}
	theirs.Await("Kong's workers to have the document", func() error {
		response, err := kong.Do(t.Context(), "http://plain.test/")
		if err != nil {
			return err
		}
		return traffic.From("web")(response)
	})

	for _, c := range all {
		t.Run(c.name, func(t *testing.T) {
			for _, one := range c.calls {
				compare(t, one, c.observe(t, kong, one), c.observe(t, builtIn.Client, one))
			}
		})
	}
}

// exposeToKong is Env.Backend for a client outside this process.
func exposeToKong(e *harness.Env, name string) {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("KONG_BACKEND_IP"), "0"))
	require.NoError(e.T, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: pods.EchoHandler(name, name+"-1"), ReadHeaderTimeout: time.Minute}}
	server.Start()
	e.T.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr).AddrPort()
	backend := e.Backend(name)
	e.Update(backend.Slice, func() {
		backend.Slice.Endpoints[0].Addresses = []string{address.Addr().Unmap().String()}
		backend.Slice.Ports[0].Port = new(int32(address.Port()))
	})
}

// observation is what a client and its backend see of one request, by the name of each part.
// A header is "response NAME" or "request NAME".
type observation map[string]string

// These differ between any two servers, or any two moments.
var (
	ignoredHeaders = []string{"Connection", "Content-Length", "Date", "Server", "Via", "X-Kong-Proxy-Latency", "X-Kong-Response-Latency", "X-Kong-Upstream-Latency"}
	// Of these, only the presence is compared.
	variableHeaders = []string{"Age", "Ratelimit-Reset", "Retry-After", "X-Cache-Key", "X-Consumer-Id", "X-Forwarded-Port", "X-Kong-Request-Id"}
)

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func (o observation) addHeader(side string, header http.Header) {
	for name, values := range header {
		switch {
		case slices.Contains(ignoredHeaders, name):
		case slices.Contains(variableHeaders, name):
			o[side+" "+name] = "present"
		default:
			o[side+" "+name] = uuid.ReplaceAllString(strings.Join(values, " | "), "UUID")
		}
	}
}

func (c comparison) observe(t *testing.T, proxy traffic.Client, one call) observation {
	t.Helper()
	options := []traffic.Option{traffic.Method(cmp.Or(one.method, http.MethodGet)), traffic.Body(one.body)}
	for _, header := range one.headers {
		name, value, _ := strings.Cut(header, ": ")
		options = append(options, traffic.Header(name, value))
	}
	response, err := proxy.Do(t.Context(), "http://"+c.name+".test"+one.target, options...)
	require.NoError(t, err)
	echo := response.Echo
	seen := observation{
		"status": strconv.Itoa(response.Status), "service": echo.Service, "method": echo.Method, "host": echo.Host,
		"target": echo.Target, "request body": comparableBody(echo.Body),
	}
	if c.otherClass {
		seen["response Location"] = response.Header.Get("Location")
		return seen
	}
	if echo.Pod == "" {
		seen["response body"] = comparableBody(response.Body)
	}
	seen.addHeader("response", response.Header)
	seen.addHeader("request", echo.Header)
	return seen
}

// compare fails unless the two differ in just the parts that the call names.
func compare(t *testing.T, c call, kong, builtIn observation) {
	t.Helper()
	parts := maps.Clone(kong)
	maps.Copy(parts, builtIn)
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		differs := kong[part] != builtIn[part]
		if differs != slices.Contains(c.differences, part) {
			t.Errorf("%s %.60s %.100q: %s is %q on Kong, and %q on the built-in proxy", c.method, c.target, c.headers, part, kong[part], builtIn[part])
		}
	}
}

// comparableBody puts a JSON object's fields in order, and drops its request ID.
func comparableBody(body string) string {
	var fields map[string]any
	if json.Unmarshal([]byte(body), &fields) != nil {
		return body
	}
	delete(fields, "request_id")
	text, _ := json.Marshal(fields) // It was read from JSON.
	return string(text)
}

var consumers = consumer("ann", "", "ann-key", "ann-basic", "ann-hmac", "ann-jwt", "ann-acl") + consumer("bob", "", "bob-key") + consumer("guest", "") +
	secret("ann-key", "key-auth", "key: ann-key") + secret("bob-key", "key-auth", "key: bob-key") + secret("ann-acl", "acl", "group: staff") +
	secret("ann-basic", "basic-auth", `username: ann, password: "pass:word"`) + secret("ann-hmac", "hmac-auth", "username: ann, secret: secret") +
	secret("ann-jwt", "jwt", "key: ann, secret: secret, algorithm: HS256")

func sign(text string) []byte {
	mac := hmac.New(sha256.New, []byte("secret"))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func basic(credentials string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func signedAt(date string) call {
	signature := base64.StdEncoding.EncodeToString(sign("x-date: " + date))
	return get("/", "X-Date: "+date, `Authorization: hmac username="ann", algorithm="hmac-sha256", headers="x-date", signature="`+signature+`"`)
}

func token(algorithm, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"typ":"JWT","alg":"`+algorithm+`"}`)) + "." + encode([]byte("{"+claims+"}"))
	return text + "." + encode(sign(text))
}

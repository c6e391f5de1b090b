package proxy_test

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/icholy/digest"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// The callers. Every guard admits the first two, and refuses the third.
const ada, bob, eve = "ada", "bob", "eve"

// attachment is a filter or a plugin.
type attachment struct {
	name   string
	filter routing.Filter
	plugin routing.Plugin
}

func asFilter(filter routing.Filter) attachment {
	return attachment{name: filter.FilterName(), filter: filter}
}

func asPlugin(name, config string) attachment {
	return attachment{name: "plugin " + name, plugin: named(name, config)}
}

// guardCase is a guard with the way in which callers show who they are.
type guardCase struct {
	attachments []attachment
	clientAuth  *routing.ClientAuth
	// sign may be nil, since each caller always has its own address and certificate.
	sign func(r *http.Request, caller string)
	// identifies is true if the guard tells the admitted callers apart.
	identifies bool
}

// pairing is one proxy, with backends that note whose requests reach them.
type pairing struct {
	*rig
	app, copies routing.Backend
	provider    *identityProvider
	authURL     string
	ca          *routing.KeyPair
	// clients are by protocol and caller.
	clients map[[2]string]*http.Client

	reachedByEve atomic.Int64
}

const pairBody = "note=hello"

var callerAddresses = map[string]string{ada: "192.0.2.1", bob: "192.0.2.2", eve: "198.51.100.1"}

func newPairing(t *testing.T) *pairing {
	p := &pairing{rig: newRig(t, withHTTP3, trustLoopback), ca: issue(t, nil, "ca"), clients: map[[2]string]*http.Client{}}
	answer := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		caller := r.Header.Get("X-Caller")
		if caller == eve {
			p.reachedByEve.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"for":"the answer for %s"}`, caller)
	}
	p.app, p.copies = p.service("app", p.pod(answer)), p.service("copies", p.pod(answer))
	p.provider = newIdentityProvider(t, p.rig)
	p.authURL = "http://" + p.pod(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Own-Token") == eve {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, name := range []string{ada, bob, eve} {
		config := consumer(name)
		config.Consumer.Credentials = append(config.Consumer.Credentials,
			routing.Credential{Type: routing.HMACCredential, Key: name, Secret: "secret"},
			routing.Credential{Type: routing.JWTCredential, Key: name, Secret: "secret"})
		if name != eve {
			config.Consumer.Groups = []routing.Group{{Name: "staff"}}
		}
		require.Empty(t, p.put(name, config))
	}
	return p
}

// secretOf is wrong for the caller who is to be refused.
func secretOf(caller, secret string) string {
	if caller == eve {
		return "wrong"
	}
	return secret
}

func (p *pairing) guards() map[string]guardCase {
	one := func(a attachment) []attachment { return []attachment{a} }
	allowed := prefixes("192.0.2.0/24")
	passwords := &filterspec.BasicAuth{Hashes: map[string]string{ada: "{PLAIN}ada-password", bob: "{PLAIN}bob-password"}}
	withPassword := func(r *http.Request, caller string) { r.SetBasicAuth(caller, secretOf(caller, caller+"-password")) }
	withToken := func(r *http.Request, caller string) { r.Header.Set("X-Own-Token", caller) }
	external := &filterspec.ExternalAuth{URL: routing.Text(p.authURL)}
	isEve := &filterspec.If{Value: routing.Template{{Variable: routing.VarHeader, Text: "X-Caller"}}, Equals: new(routing.Text(eve))}
	isEve.Statements = []filterspec.Statement{&filterspec.Return{Status: 403}}
	return map[string]guardCase{
		"address list":          {attachments: one(asFilter(&filterspec.AddressList{Allow: allowed}))},
		"address rules":         {attachments: one(asFilter(&filterspec.AddressRules{Rules: []filterspec.AddressRule{{Range: allowed[0], Allow: true}, {}}}))},
		"script":                {attachments: one(asFilter(&filterspec.Script{Statements: []filterspec.Statement{isEve}, Blocks: [][]routing.Filter{nil}}))},
		"password file":         {attachments: one(asFilter(passwords)), sign: withPassword, identifies: true},
		"auth URL":              {attachments: one(asFilter(external)), sign: withToken, identifies: true},
		"any of":                {attachments: one(asFilter(&filterspec.AnyOf{Filters: []routing.Filter{passwords, external}})), sign: withToken, identifies: true},
		"firewall, by the head": {attachments: one(asFilter(firewall(p.t, engineOn, `SecRule REQUEST_HEADERS:X-Caller "@streq eve" "id:1,phase:1,deny"`)))},
		"firewall, by the body": {attachments: one(asFilter(firewall(p.t, engineOn, `SecAction "id:2,phase:1,pass,ctl:requestBodyProcessor=URLENCODED"`, refuseEvil))),
			sign: func(r *http.Request, caller string) {
				if caller == eve {
					r.Body, r.ContentLength = io.NopCloser(strings.NewReader("note=evil")), int64(len("note=evil"))
				}
			}},
		"digest": {attachments: one(asFilter(&filterspec.DigestAuth{Realm: "r", Hashes: map[string]string{ada: digestHash(ada), bob: digestHash(bob)}})),
			sign: p.signDigest, identifies: true},
		"client certificate": {clientAuth: &routing.ClientAuth{ID: "ca", Roots: authorities(p.ca)}, identifies: true},
		"ip-restriction":     {attachments: one(asPlugin("ip-restriction", `{"allow":["192.0.2.0/24"]}`))},
		"bot-detection": {attachments: one(asPlugin("bot-detection", `{"deny":["eve"]}`)),
			sign: func(r *http.Request, caller string) { r.Header.Set("User-Agent", caller) }},
		"basic-auth": {attachments: one(asPlugin("basic-auth", `{"hide_credentials":true}`)), sign: withPassword, identifies: true},
		"key-auth": {attachments: one(asPlugin("key-auth", `{"hide_credentials":true}`)), identifies: true,
			sign: func(r *http.Request, caller string) { r.Header.Set("Apikey", secretOf(caller, caller+"-key")) }},
		"acl": {attachments: []attachment{asPlugin("key-auth", ""), asPlugin("acl", `{"allow":["staff"]}`)}, identifies: true,
			sign: func(r *http.Request, caller string) { r.Header.Set("Apikey", caller+"-key") }},
		"jwt, with one key for all": {attachments: one(asPlugin("jwt", `{"header_names":["X-Jwt"]}`)), identifies: true,
			sign: func(r *http.Request, caller string) {
				token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": ada, "sub": caller}).SignedString([]byte(secretOf(caller, "secret")))
				r.Header.Set("X-Jwt", "Bearer "+token)
			}},
		"hmac-auth": {attachments: one(asPlugin("hmac-auth", `{"hide_credentials":true}`)), identifies: true,
			sign: func(r *http.Request, caller string) {
				date := time.Now().UTC().Format(http.TimeFormat)
				r.Header.Set("Date", date)
				r.Header.Set("Authorization", fmt.Sprintf(`hmac username=%q, algorithm="hmac-sha256", headers="date", signature=%q`,
					caller, signature(sha256.New, secretOf(caller, "secret"), "date: "+date)))
			}},
		"openid-connect": {attachments: one(attachment{plugin: p.provider.plugin(`,"hide_credentials":true,"upstream_access_token_header":null`)}), identifies: true,
			sign: func(r *http.Request, caller string) {
				r.Header.Set("Authorization", "Bearer "+p.provider.sign(jwt.MapClaims{"sub": caller, "aud": secretOf(caller, "api")}))
			}},
		"standard-webhooks": {attachments: one(asPlugin("standard-webhooks", `{"secret_v1":"secret"}`)),
			sign: func(r *http.Request, caller string) {
				stamp := strconv.FormatInt(time.Now().Unix(), 10)
				r.Header.Set("Webhook-Id", "m")
				r.Header.Set("Webhook-Timestamp", stamp)
				r.Header.Set("Webhook-Signature", "v1,"+signature(sha256.New, secretOf(caller, "secret"), "m."+stamp+"."+pairBody))
			}},
	}
}

func digestHash(caller string) string { return fmt.Sprintf("%x", md5.Sum([]byte(caller+":r:secret"))) }

// signDigest gets a nonce from a route of its own, which has the same users and so the same key.
func (p *pairing) signDigest(r *http.Request, caller string) {
	challenge, err := digest.ParseChallenge(p.get("http://nonce.test/").Header.Get("Www-Authenticate"))
	require.NoError(p.t, err)
	proof, err := digest.Digest(challenge, digest.Options{Method: r.Method, URI: r.URL.RequestURI(), Count: 1, Username: caller, Password: secretOf(caller, "secret")})
	require.NoError(p.t, err)
	r.Header.Set("Authorization", proof.String())
}

// others are the steps that guard nothing.
func (p *pairing) others() []attachment {
	collector := p.pod(status(http.StatusOK))
	header := filterspec.HeaderTemplate{Name: "X-Added", Value: routing.Text("1")}
	changes := filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "X-Added", Value: "1"}}}
	methods := []string{http.MethodGet, http.MethodPost}
	return []attachment{
		asFilter(&filterspec.Cache{Key: routing.Template{{Variable: routing.VarPath}}, For: map[int]time.Duration{0: time.Hour}, Methods: methods}),
		asFilter(&filterspec.Mirror{Backend: p.copies, Share: 1}),
		asFilter(&filterspec.Mirror{Backend: p.copies, Share: 1, NoBody: true}),
		asFilter(&filterspec.BufferRequest{}),
		asFilter(&filterspec.BodyLimit{Bytes: 1000, BeforeBackend: true}),
		asFilter(&filterspec.CORS{AnyOrigin: true}),
		asFilter(&filterspec.NginxCORS{CORS: filterspec.CORS{AnyOrigin: true}}),
		asFilter(&filterspec.Compress{Gzip: &filterspec.Encoding{Level: 1, Types: []string{"*"}}}),
		asFilter(&filterspec.Charset{Name: "utf-8"}),
		asFilter(&filterspec.Expires{Value: routing.Text("1h")}),
		asFilter(&filterspec.LimitRate{BytesPerSecond: 1 << 20}),
		asFilter(&filterspec.ReplaceText{Types: []string{"*"}}),
		asFilter(&filterspec.EditHeaders{Rules: []filterspec.HeaderRule{{HeaderTemplate: header}}}),
		asFilter(&filterspec.BackendHeaders{Hide: []string{"X-Added"}}),
		asFilter(&filterspec.ProxyHeaders{Headers: []filterspec.HeaderTemplate{header}}),
		asFilter(&filterspec.RequestHeaders{HeaderChanges: changes}),
		asFilter(&filterspec.ResponseHeaders{HeaderChanges: changes}),
		asFilter(&filterspec.SwapHeader{Name: "X-Added", From: "1", To: "2"}),
		asFilter(&filterspec.Rewrite{Path: &filterspec.PathChange{Prepend: "/v1"}}),
		asFilter(&filterspec.RequireHTTPS{}),
		asFilter(&filterspec.RateLimit{ID: "limit", Requests: 1000, Per: time.Second, Burst: 10_000}),
		asFilter(&filterspec.ConcurrencyLimit{ID: "limit", Limit: 100}),
		asFilter(&filterspec.ErrorPages{Statuses: []int{401, 403}, Backend: p.service("pages", p.pod(status(http.StatusTeapot)))}),
		asFilter(&filterspec.InterceptErrors{Pages: []filterspec.ErrorPage{{Statuses: []int{401, 403}, Target: routing.Text("/elsewhere")}}}),
		asFilter(&filterspec.Script{Statements: []filterspec.Statement{&filterspec.Break{}}, Blocks: [][]routing.Filter{nil}}),
		asFilter(firewall(p.t, refuseEvil)),
		asPlugin("proxy-cache", `{"strategy":"memory","request_method":["GET","POST"]}`),
		asPlugin("cors", ""),
		asPlugin("correlation-id", ""),
		asPlugin("session", `{"secret":"s"}`),
		asPlugin("rate-limiting", `{"year":1000000}`),
		asPlugin("response-ratelimiting", `{"limits":{"a":{"year":1000000}}}`),
		asPlugin("request-size-limiting", ""),
		asPlugin("request-transformer", `{"add":{"headers":["X-Added:1"],"querystring":["a:1"]}}`),
		asPlugin("response-transformer", `{"add":{"json":["a:1"]}}`),
		asPlugin("request-termination", `{"trigger":"never"}`),
		asPlugin("prometheus", ""),
		asPlugin("http-log", `{"http_endpoint":"http://`+collector+`"}`),
		asPlugin("zipkin", `{"http_endpoint":"http://`+collector+`","sample_ratio":1}`),
	}
}

var pairProtocols = []string{"HTTP/1.1", "upgrade", "chunked", "HTTP/2", "gRPC", "HTTP/3"}

func (p *pairing) clientOf(t *testing.T, protocol, caller string) *http.Client {
	if known := p.clients[[2]string{protocol, caller}]; known != nil {
		return known
	}
	issuer := p.ca
	if caller == eve {
		issuer = nil
	}
	config := clientTLS(appHost, issue(t, issuer, caller))
	var client *http.Client
	switch protocol {
	case "HTTP/3":
		plain := p.client
		p.useHTTP3(config)
		client, p.client = p.client, plain
	case "HTTP/2", "gRPC":
		client = p.newClient(&http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true})
	default:
		client = p.newClient(&http.Transport{TLSClientConfig: config})
	}
	p.clients[[2]string{protocol, caller}] = client
	return client
}

func (p *pairing) ask(t *testing.T, guard guardCase, protocol, path, caller string) reply {
	var body io.Reader = strings.NewReader(pairBody)
	if protocol == "chunked" {
		body = chunked(pairBody)
	}
	request := p.request(http.MethodPost, "https://"+appHost+path, body, "X-Caller: "+caller, "X-Forwarded-For: "+callerAddresses[caller])
	switch protocol {
	case "upgrade":
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "websocket")
	case "gRPC":
		request.Header.Set("Content-Type", "application/grpc")
	}
	if guard.sign != nil {
		guard.sign(request, caller)
	}
	response, err := p.clientOf(t, protocol, caller).Do(request)
	require.NoError(t, err)
	return p.read(response)
}

var routeKinds = []string{"standard", "nginx", "Kong", "the guard on the backend", "the other on the backend", "a canary"}

func attach(filters *[]routing.Filter, plugins *[]routing.Plugin, attachments ...attachment) {
	for _, a := range attachments {
		if a.filter != nil {
			*filters = append(*filters, a.filter)
		} else {
			*plugins = append(*plugins, a.plugin)
		}
	}
}

func (p *pairing) configure(guard guardCase, other attachment, kind string, otherFirst bool) *routing.Config {
	policy, backend := routing.Policy{}, p.app
	onRoute := slices.Concat(guard.attachments, []attachment{other})
	if otherFirst {
		slices.Reverse(onRoute)
	}
	switch kind {
	case "nginx":
		policy.Dialect, policy.KeepsRequest = routing.Nginx, true
	case "Kong":
		policy.Dialect = routing.Kong
	case "the guard on the backend":
		onRoute = []attachment{other}
		attach(&backend.Filters, &backend.Plugins, guard.attachments...)
	case "the other on the backend":
		onRoute = guard.attachments
		attach(&backend.Filters, &backend.Plugins, other)
	}
	attach(&policy.Filters, &policy.Plugins, onRoute...)
	config := &routing.Config{}
	if guard.clientAuth != nil {
		policy.HostGuard = guard.clientAuth.ID
		config.Hosts = []routing.HostPolicy{{Host: appHost, ClientAuth: guard.clientAuth}}
	}
	config.Routes = []routing.Route{route(policy, backend)}
	if kind == "a canary" {
		canary := route(routing.Policy{}, p.copies)
		canary.Canary = &routing.Canary{Weight: 100}
		config.Routes = append(config.Routes, canary)
	}
	return config
}

// Each guard meets each other step several times, in a protocol, a kind of route and an order that a seeded source picks.
func TestNoStepLeadsPastAGuard(t *testing.T) {
	p := newPairing(t)
	guards, others := p.guards(), p.others()
	nonces := route(routing.Policy{Filters: []routing.Filter{guards["digest"].attachments[0].filter}}, p.app)
	nonces.Host = "nonce.test"
	p.put("nonces", &routing.Config{Routes: []routing.Route{nonces}})

	random, cases := rand.New(rand.NewPCG(23, 1)), 0
	for _, name := range slices.Sorted(maps.Keys(guards)) {
		guard := guards[name]
		clear(p.clients) // A handshake asks for a certificate only while the host does.
		for _, other := range others {
			// An error page is asked for without the body, so that request is one that this guard admits.
			if name == "firewall, by the body" && other.name == "error-page" {
				continue
			}
			// Caches and mirrors answer or send on their own, so they meet every protocol and kind.
			protocols := []string{pairProtocols[random.IntN(len(pairProtocols))]}
			kinds := []string{routeKinds[random.IntN(len(routeKinds))]}
			if strings.Contains(other.name, "cache") || other.name == "mirror" {
				protocols, kinds = pairProtocols, routeKinds
			}
			for _, kind := range kinds {
				otherFirst := random.IntN(2) == 0
				require.Empty(t, p.put("app", p.configure(guard, other, kind, otherFirst)), "%s beside %s", name, other.name)
				for _, protocol := range protocols {
					cases++
					path := fmt.Sprint("/", cases)
					what := fmt.Sprintf("%s beside %s (first: %t), %s, over %s", name, other.name, otherFirst, kind, protocol)
					require.Contains(t, p.ask(t, guard, protocol, path, ada).Body, "the answer for ada", what)
					require.NotContains(t, p.ask(t, guard, protocol, path, eve).Body, "the answer for", what)
					if guard.identifies {
						require.Contains(t, p.ask(t, guard, protocol, path, bob).Body, "the answer for bob", what)
					}
					require.Zero(t, p.reachedByEve.Load(), what)
				}
			}
		}
	}
}

package nginx

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

// Key is all that is known about one key of the controller's ConfigMap, other than an annotation's default.
type Key struct {
	Name    string
	Support Support
	// Restricts is true of a guard. When one cannot be carried out, every route of the class answers 503.
	Restricts bool
	Meaning   string
	parse     func(c *cluster, value string) error
}

var keys []*Key

func registerKeys(more ...Key) bool {
	for i := range more {
		keys = append(keys, &more[i])
	}
	return true
}

// eachKey gives the model under each of the names, which spaces separate.
func eachKey(model Key, names string) (all []Key) {
	for model.Name = range strings.FieldsSeq(names) {
		all = append(all, model)
	}
	return all
}

func keyNames(yield func(string) bool) {
	for _, key := range keys {
		if !yield(key.Name) {
			return
		}
	}
	for name := range Names {
		if byName[name].global && !yield(name) {
			return
		}
	}
}

func keyNamed(name string) *Key {
	if at := slices.IndexFunc(keys, func(key *Key) bool { return key.Name == name }); at >= 0 {
		return keys[at]
	}
	a := byName[name]
	if a == nil || !a.global {
		return nil
	}
	return &Key{Name: name, Support: a.Support, Restricts: a.Restricts && !a.directs, Meaning: a.Meaning, parse: func(c *cluster, text string) error {
		return a.parse(&c.defaults, text)
	}}
}

// store makes a key's parser from a value's parser and its place.
func store[V any](parse func(string) (V, error), place func(*cluster) *V) func(*cluster, string) error {
	return func(c *cluster, text string) error {
		value, err := parse(text)
		if err == nil {
			*place(c) = value
		}
		return err
	}
}

func globalAuthKeys() (all []Key) {
	for _, name := range strings.Fields("url method signin signin-redirect-param response-headers request-redirect snippet cache-key cache-duration always-set-cookie") {
		all = append(all, Key{
			Name: "global-auth-" + name, Restricts: slices.Contains([]string{"url", "method", "response-headers", "snippet"}, name),
			Meaning: "`auth-" + name + "` for the Ingresses that have no `auth-url`.",
			parse:   func(c *cluster, text string) error { return byName["auth-"+name].parse(&c.auth, text) },
		})
	}
	return all
}

var (
	texts        = listOf(line)
	errorStatus  = between(400, 599)
	positiveSize = func(text string) (int64, error) {
		bytes, err := size(text)
		return max(bytes, 1), err
	}
)

func not(text string) (bool, error) {
	value, err := boolean(text)
	return !value, err
}

func redirectStatus(text string) (int, error) {
	choice, err := exactly("301", "302", "307", "308")(text)
	status, _ := strconv.Atoi(choice)
	return status, err
}

var _ = registerKeys(slices.Concat([]Key{
	{Name: "use-forwarded-headers", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.forwarding.Trust }),
		Meaning: "Believes the client's address, host, port and scheme in the forwarded headers of peers in `proxy-real-ip-cidr`."},
	{Name: "enable-real-ip", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.forwarding.RealIP }),
		Meaning: "Believes only the address."},
	{Name: "proxy-real-ip-cidr", Restricts: true, parse: store(addressRanges, func(c *cluster) *[]netip.Prefix { return &c.forwarding.From }),
		Meaning: "The peers to believe. Without it, every IPv4 address."},
	{Name: "forwarded-for-header", Restricts: true, parse: store(headerName, func(c *cluster) *string { return &c.forwarding.Header }),
		Meaning: "The header that names the client, in place of `X-Forwarded-For`."},
	{Name: "compute-full-forwarded-for", parse: store(boolean, func(c *cluster) *bool { return &c.forwarding.Append }),
		Meaning: "Adds the peer to `X-Forwarded-For`, in place of replacing it."},
	{Name: "use-proxy-protocol", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.server.ProxyProtocol }),
		Meaning: "Every connection to the HTTP and HTTPS addresses starts with a PROXY header. Port 443 in it means HTTPS."},
	{Name: "generate-request-id", parse: store(not, func(c *cluster) *bool { return &c.forwarding.NoRequestID }),
		Meaning: "`false` adds no `X-Request-ID`."},
	{Name: "enable-underscores-in-headers", parse: store(boolean, func(c *cluster) *bool { return &c.forwarding.Underscores }),
		Meaning: "Passes on headers with `_` in their names, unless they would pass for one that the proxy sets."},
	{Name: "proxy-add-original-uri-header", parse: addOriginalURI, Meaning: "Sends `X-Original-URI`."},
	{Name: "proxy-set-headers", parse: proxySetHeaders, Restricts: true, Meaning: "A ConfigMap of headers for every request."},
	{Name: "add-headers", parse: addHeaders, Meaning: "A ConfigMap of headers for every response."},
	{Name: "hide-headers", Restricts: true, Meaning: "Headers of the backends that clients never get.", parse: func(c *cluster, text string) error {
		names, err := listOf(headerName)(text)
		c.http.response.hidden.add(&c.http, names...)
		return err
	}},
	{Name: "allow-backend-server-header", parse: store(boolean, func(c *cluster) *bool { return &c.forwarding.ServerHeader }),
		Meaning: "Passes on the backend's `Server`."},
	{Name: "global-allowed-response-headers", parse: store(listOf(headerName), func(c *cluster) *[]string { return &c.allowedHeaders }),
		Meaning: "The only headers that `custom-headers` may set."},
	{Name: "default-type", parse: store(line, func(c *cluster) *string { return &c.http.response.defaultType }), Meaning: "The `Content-Type` of a snippet's `return`."},

	{Name: "hsts", parse: store(boolean, func(c *cluster) *bool { return &c.hsts.on }), Meaning: "`false` sends no `Strict-Transport-Security`."},
	{Name: "hsts-max-age", parse: store(count, func(c *cluster) *int { return &c.hsts.maxAge }), Meaning: "Its `max-age`, a year by default."},
	{Name: "hsts-include-subdomains", parse: store(boolean, func(c *cluster) *bool { return &c.hsts.subdomains }), Meaning: "Its `includeSubDomains`, on by default."},
	{Name: "hsts-preload", parse: store(boolean, func(c *cluster) *bool { return &c.hsts.preload }), Meaning: "Its `preload`."},
	{Name: "ssl-protocols", Restricts: true, parse: store(tlsVersions, func(c *cluster) *[]uint16 { return &c.http.serverTLS.versions }),
		Meaning: "The lowest and highest of these bound the TLS version on the HTTPS address."},
	{Name: "ssl-ciphers", Restricts: true, parse: store(cipherSuites, func(c *cluster) *[]uint16 { return &c.http.serverTLS.ciphers }), Meaning: "As the annotation, for every host."},
	{Name: "ssl-reject-handshake", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.server.RejectUnknownSNI }),
		Meaning: "Refuses a handshake for a name that no object has."},
	{Name: "use-http2", parse: store(not, func(c *cluster) *bool { return &c.server.NoHTTP2 }), Meaning: "`false` offers only HTTP/1.1 under TLS."},
	{Name: "http-redirect-code", parse: store(redirectStatus, func(c *cluster) *int { return &c.redirectCode }), Meaning: "The status of redirects to HTTPS and to `www.`."},
	{Name: "no-tls-redirect-locations", parse: store(texts, func(c *cluster) *[]string { return &c.noTLS }), Meaning: "Rules whose paths start so are not redirected to HTTPS."},
	{Name: "no-auth-locations", parse: store(texts, func(c *cluster) *[]string { return &c.noAuth }), Meaning: "Rules whose paths start so need no password or `auth-url`."},

	{Name: "block-cidrs", Restricts: true, Meaning: "These clients get 403, whatever an Ingress allows.", parse: func(c *cluster, text string) error {
		ranges, err := addressRanges(text)
		c.http.alwaysDeny = []routing.Filter{&filterspec.AddressList{Deny: ranges}}
		return err
	}},
	{Name: "block-user-agents", Restricts: true, parse: blockBy("User-Agent"), Meaning: "Texts, or `~` and an expression. A match gets 403."},
	{Name: "block-referers", Restricts: true, parse: blockBy("Referer"), Meaning: "Likewise."},
	{Name: "proxy-ssl-location-only", parse: store(boolean, func(c *cluster) *bool { return &c.ownBackendTLS }), Meaning: "Keeps an Ingress's `proxy-ssl-*` from the others of its hosts."},
	{Name: "limit-req-status-code", parse: store(errorStatus, func(c *cluster) *int { return &c.http.limits.rateStatus }), Meaning: "The status past a rate limit."},
	{Name: "limit-conn-status-code", parse: store(errorStatus, func(c *cluster) *int { return &c.http.limits.connectionsStatus }), Meaning: "The status past `limit-connections`."},
	{Name: "retry-non-idempotent", parse: store(boolean, func(c *cluster) *bool { return &c.retryUnsafe }), Meaning: "Lets POST, PATCH and LOCK be sent again."},
}, globalAuthKeys(), []Key{
	{Name: "use-gzip", Meaning: "Compresses responses.", parse: func(c *cluster, text string) (err error) {
		c.http.response.vary = true
		return c.compress(&c.http.response.gzip, text, "gzip", 1, 256)
	}},
	{Name: "gzip-level", parse: store(between(1, 9), func(c *cluster) *int { return &c.http.response.gzip.level }), Meaning: "From 1, the default, to 9."},
	{Name: "gzip-min-length", parse: store(positiveSize, func(c *cluster) *int64 { return &c.http.response.gzip.minLength }), Meaning: "256 by default."},
	{Name: "gzip-types", parse: store(mediaTypes, func(c *cluster) *[]string { return &c.http.response.gzip.types }), Meaning: "Media types beside HTML, or `*`."},
	{Name: "gzip-disable", parse: store(browsers, func(c *cluster) **routing.Expression { return &c.http.response.notFor }), Meaning: "An expression for the `User-Agent`s that get none."},
	{Name: "enable-brotli", Meaning: "Likewise with Brotli, which comes first.", parse: func(c *cluster, text string) error {
		return c.compress(&c.http.response.brotli, text, "brotli", 4, 20)
	}},
	{Name: "brotli-level", parse: store(between(1, 11), func(c *cluster) *int { return &c.http.response.brotli.level }), Meaning: "4 by default."},
	{Name: "brotli-min-length", parse: store(positiveSize, func(c *cluster) *int64 { return &c.http.response.brotli.minLength }), Meaning: "20 by default."},
	{Name: "brotli-types", parse: store(mediaTypes, func(c *cluster) *[]string { return &c.http.response.brotli.types }), Meaning: "As `gzip-types`."},

	{Name: "log-format-upstream", parse: logFormat, Meaning: "The format of `--access-log`, in place of JSON. An unknown variable is written as `-`."},
	{Name: "log-format-escape-json", parse: logEscape(routing.EscapeJSON), Meaning: "Escapes its variables for JSON."},
	{Name: "log-format-escape-none", parse: logEscape(routing.EscapeControls), Meaning: "Escapes only their control characters."},
	{Name: "skip-access-log-urls", parse: store(texts, func(c *cluster) *[]string { return &c.server.AccessLog.Skip }), Meaning: "Request targets that are not logged."},
	{Name: "disable-access-log", parse: disableLog(true, true), Meaning: "Logs no request and no TCP or UDP stream."},
	{Name: "disable-http-access-log", parse: disableLog(true, false), Meaning: "Logs no request."},
	{Name: "disable-stream-access-log", parse: disableLog(false, true), Meaning: "Logs no stream."},

	{Name: "allow-snippet-annotations", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.allowSnippets }),
		Meaning: "`false` closes the Ingresses that have a snippet. Without the key they are allowed, since none is executed."},
	{Name: "annotations-risk-level", Restricts: true, parse: store(riskierThan, func(c *cluster) *[]riskyAnnotation { return &c.tooRisky }),
		Meaning: "Closes the Ingresses that have an annotation above `Low`, `Medium` or `High`, as ingress-nginx ranks them. Without the key it is `Critical`."},
	{Name: "annotation-value-word-blocklist", Restricts: true, parse: store(texts, func(c *cluster) *[]string { return &c.forbiddenWords }),
		Meaning: "Closes the Ingresses that have one of these words in an annotation."},
	{Name: "http-snippet", Restricts: true, parse: httpSnippet, Meaning: "[Directives](snippets.md) for every host, `map` and `geo`, and a `server` on a plain port of its own."},
	{Name: serverSnippetName, Restricts: true, parse: store(snippet, func(c *cluster) *[]conf.Directive { return &c.serverSnippet }), Meaning: "Follows every host's own."},
	{Name: "location-snippet", Restricts: true, parse: store(snippet, func(c *cluster) *[]conf.Directive { return &c.locationSnippet }), Meaning: "Follows every `configuration-snippet`."},
},
	eachKey(Key{Support: Unsupported, Meaning: "use --tcp-services-configmap or a TCPRoute"}, "stream-snippet"),
	eachKey(Key{Support: Unsupported, Meaning: "list the Secrets in --shared-secrets; signalbox migrate prints them"}, "allow-cross-namespace-resources"),
	eachKey(Key{Support: Unsupported, Meaning: "set the proxy's flag, which signalbox migrate prints"}, "client-header-timeout client-body-timeout keep-alive large-client-header-buffers proxy-stream-timeout"),
	eachKey(Key{Support: Unsupported, Meaning: "do without it, or do it in front of the proxy"}, "use-geoip use-geoip2 enable-ocsp ssl-early-data enable-syslog limit-conn-zone-variable"),
	eachKey(Key{Support: NoEffect, Meaning: "it only tunes nginx or its controller"}, `strict-validate-path-type main-snippet server-tokens
		access-log-params access-log-path http-access-log-path stream-access-log-path enable-access-log-for-default-backend enable-auth-access-log
		error-log-path error-log-level log-format-stream syslog-host syslog-port debug-connections nginx-status-ipv4-whitelist nginx-status-ipv6-whitelist
		worker-processes worker-cpu-affinity worker-shutdown-timeout max-worker-connections max-worker-open-files enable-multi-accept enable-aio-write enable-serial-reloads reuse-port
		client-header-buffer-size http2-max-field-size http2-max-header-size http2-max-requests http2-max-concurrent-streams grpc-buffer-size-kb keep-alive-requests ignore-invalid-headers
		map-hash-bucket-size server-name-hash-max-size server-name-hash-bucket-size proxy-headers-hash-max-size proxy-headers-hash-bucket-size variables-hash-bucket-size variables-hash-max-size
		ssl-ecdh-curve ssl-dh-param ssl-session-cache ssl-session-cache-size ssl-session-tickets ssl-session-ticket-key ssl-session-timeout ssl-buffer-size
		upstream-keepalive-connections upstream-keepalive-time upstream-keepalive-timeout upstream-keepalive-requests lua-shared-dicts geoip2-autoreload-in-minutes
		proxy-protocol-header-timeout proxy-stream-next-upstream proxy-stream-next-upstream-timeout proxy-stream-next-upstream-tries proxy-stream-responses
		disable-ipv6 disable-ipv6-dns bind-address forwarded-host-header forwarded-for-proxy-protocol-header`),
)...)

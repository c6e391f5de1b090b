package configmap

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

// Key is all that is known about one key of the controller's ConfigMap.
type Key struct {
	Name    string
	Support annotation.Support
	// Restricts is true of a guard. When one cannot be carried out, every route of the class answers 503.
	Restricts bool
	Meaning   string
	// isDefault is true of a key that sets the default of an annotation.
	isDefault bool
	parse     func(c *Config, value string) error
}

// eachKey gives the model under each of the names, which spaces separate.
func eachKey(model Key, names string) (all []Key) {
	for name := range strings.FieldsSeq(names) {
		key := model
		key.Name = name
		all = append(all, key)
	}
	return all
}

func keyNames(yield func(string) bool) {
	for _, key := range keys {
		if !yield(key.Name) {
			return
		}
	}
	for name := range annotation.Names {
		if annotation.Lookup(name).Global && !yield(name) {
			return
		}
	}
}

// keyNamed returns nil for a name that ingress-nginx does not have.
func keyNamed(name string) *Key {
	if at := slices.IndexFunc(keys, func(key Key) bool { return key.Name == name }); at >= 0 {
		return &keys[at]
	}
	a := annotation.Lookup(name)
	if a == nil || !a.Global {
		return nil
	}
	return &Key{
		Name:      name,
		Support:   a.Support,
		Restricts: a.Restricts && !a.Directs && !a.FallsBack,
		Meaning:   a.Meaning,
		isDefault: true,
		parse:     func(c *Config, text string) error { return a.Parse(&c.Defaults, text) },
	}
}

// store makes a key's parser from a value's parser and its place.
func store[V any](parser func(string) (V, error), place func(*Config) *V) func(*Config, string) error {
	return func(c *Config, text string) error {
		value, err := parser(text)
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
			parse:   func(c *Config, text string) error { return annotation.Lookup("auth-"+name).Parse(&c.Auth, text) },
		})
	}
	return all
}

func redirectStatus(text string) (int, error) {
	choice, err := parse.Exactly("301", "302", "307", "308")(text)
	status, _ := strconv.Atoi(choice)
	return status, err
}

var keys = slices.Concat([]Key{
	{Name: "use-forwarded-headers", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.forwarding.Trust }),
		Meaning: "Believes the client's address, host, port and scheme in the forwarded headers of peers in `proxy-real-ip-cidr`."},
	{Name: "enable-real-ip", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.forwarding.RealIP }),
		Meaning: "Believes only the address."},
	{Name: "proxy-real-ip-cidr", Restricts: true, parse: store(parse.AddressRanges, func(c *Config) *[]netip.Prefix { return &c.forwarding.From }),
		Meaning: "The peers to believe. Without it, every IPv4 address."},
	{Name: "forwarded-for-header", Restricts: true, parse: store(parse.HeaderName, func(c *Config) *string { return &c.forwarding.Header }),
		Meaning: "The header that names the client, in place of `X-Forwarded-For`."},
	{Name: "compute-full-forwarded-for", parse: store(parse.Boolean, func(c *Config) *bool { return &c.forwarding.Append }),
		Meaning: "Adds the peer to `X-Forwarded-For`, in place of replacing it."},
	{Name: "use-proxy-protocol", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.Server.ProxyProtocol }),
		Meaning: "Every connection to the HTTP and HTTPS addresses starts with a PROXY header. Port 443 in it means HTTPS."},
	{Name: "generate-request-id", parse: store(parse.Not, func(c *Config) *bool { return &c.forwarding.NoRequestID }),
		Meaning: "`false` adds no `X-Request-ID`."},
	{Name: "enable-underscores-in-headers", parse: store(parse.Boolean, func(c *Config) *bool { return &c.forwarding.Underscores }),
		Meaning: "Passes on headers with `_` in their names, unless they would pass for one that the proxy sets."},
	{Name: "ignore-invalid-headers", parse: store(parse.Not, func(c *Config) *bool { return &c.forwarding.InvalidNames }),
		Meaning: "`false` does the same for any sign, such as a dot."},
	{Name: "proxy-add-original-uri-header", parse: addOriginalURI, Meaning: "Sends `X-Original-URI`."},
	{Name: "proxy-set-headers", parse: proxySetHeaders, Restricts: true, Meaning: "A ConfigMap of headers for every request."},
	{Name: "add-headers", parse: addHeaders, Meaning: "A ConfigMap of headers for every response."},
	{Name: "hide-headers", Restricts: true, Meaning: "Headers of the backends that clients never get.", parse: func(c *Config, text string) error {
		names, err := parse.ListOf(parse.HeaderName)(text)
		c.HTTP.Response.Hidden.Add(&c.HTTP, names...)
		return err
	}},
	{Name: "allow-backend-server-header", parse: store(parse.Boolean, func(c *Config) *bool { return &c.forwarding.ServerHeader }),
		Meaning: "Passes on the backend's `Server`."},
	{Name: "global-allowed-response-headers", parse: store(parse.ListOf(parse.HeaderName), func(c *Config) *[]string { return &c.AllowedHeaders }),
		Meaning: "The only headers that `custom-headers` may set."},
	{Name: "default-type", parse: store(parse.Line, func(c *Config) *string { return &c.HTTP.Response.DefaultType }), Meaning: "The `Content-Type` of a snippet's `return`."},

	{Name: "hsts", parse: store(parse.Boolean, func(c *Config) *bool { return &c.hsts.on }), Meaning: "`false` sends no `Strict-Transport-Security`."},
	{Name: "hsts-max-age", parse: store(parse.Count, func(c *Config) *int { return &c.hsts.maxAge }), Meaning: "Its `max-age`, a year by default."},
	{Name: "hsts-include-subdomains", parse: store(parse.Boolean, func(c *Config) *bool { return &c.hsts.subdomains }), Meaning: "Its `includeSubDomains`, on by default."},
	{Name: "hsts-preload", parse: store(parse.Boolean, func(c *Config) *bool { return &c.hsts.preload }), Meaning: "Its `preload`."},
	{Name: "ssl-protocols", Restricts: true, parse: store(parse.TLSVersions, func(c *Config) *[]uint16 { return &c.HTTP.ServerTLS.Versions }),
		Meaning: "The lowest and highest of these bound the TLS version on the HTTPS address."},
	{Name: "ssl-ciphers", Restricts: true, parse: store(parse.CipherSuites, func(c *Config) *[]uint16 { return &c.HTTP.ServerTLS.Ciphers }), Meaning: "As the annotation, for every host."},
	{Name: "ssl-reject-handshake", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.Server.RejectUnknownSNI }),
		Meaning: "Refuses a handshake for a name that no object has."},
	{Name: "use-http2", parse: store(parse.Not, func(c *Config) *bool { return &c.Server.NoHTTP2 }), Meaning: "`false` offers only HTTP/1.1 under TLS."},
	{Name: "http-redirect-code", parse: store(redirectStatus, func(c *Config) *int { return &c.RedirectCode }), Meaning: "The status of redirects to HTTPS and to `www.`."},
	{Name: "no-tls-redirect-locations", parse: store(parse.Lines, func(c *Config) *[]string { return &c.NoTLS }), Meaning: "Rules whose paths start so are not redirected to HTTPS."},
	{Name: "no-auth-locations", parse: store(parse.Lines, func(c *Config) *[]string { return &c.NoAuth }), Meaning: "Rules whose paths start so need no password or `auth-url`."},

	{Name: "block-cidrs", Restricts: true, Meaning: "These clients get 403, whatever an Ingress allows.", parse: func(c *Config, text string) error {
		ranges, err := parse.AddressRanges(text)
		c.HTTP.AlwaysDeny = []routing.Filter{&filterspec.AddressList{Deny: ranges}}
		return err
	}},
	{Name: "block-user-agents", Restricts: true, parse: blockBy("User-Agent"), Meaning: "Texts, or `~` and an expression. A match gets 403."},
	{Name: "block-referers", Restricts: true, parse: blockBy("Referer"), Meaning: "Likewise."},
	{Name: "proxy-ssl-location-only", parse: store(parse.Boolean, func(c *Config) *bool { return &c.OwnBackendTLS }), Meaning: "Keeps an Ingress's `proxy-ssl-*` from the others of its hosts."},
	{Name: "limit-req-status-code", parse: store(parse.ErrorStatus, func(c *Config) *int { return &c.HTTP.Limits.RateStatus }), Meaning: "The status past a rate limit."},
	{Name: "limit-conn-status-code", parse: store(parse.ErrorStatus, func(c *Config) *int { return &c.HTTP.Limits.ConnectionsStatus }), Meaning: "The status past `limit-connections`."},
	{Name: "retry-non-idempotent", parse: store(parse.Boolean, func(c *Config) *bool { return &c.RetryUnsafe }), Meaning: "Lets POST, PATCH and LOCK be sent again."},
}, globalAuthKeys(), []Key{
	{Name: "use-gzip", Meaning: "Compresses responses.", parse: func(c *Config, text string) (err error) {
		c.HTTP.Response.Vary = true
		return c.compress(&c.HTTP.Response.Gzip, text, "gzip", 1, 256)
	}},
	{Name: "gzip-level", parse: store(parse.Between(1, 9), func(c *Config) *int { return &c.HTTP.Response.Gzip.Level }), Meaning: "From 1, the default, to 9."},
	{Name: "gzip-min-length", parse: store(parse.PositiveSize, func(c *Config) *int64 { return &c.HTTP.Response.Gzip.MinLength }), Meaning: "256 by default."},
	{Name: "gzip-types", parse: store(parse.MediaTypes, func(c *Config) *[]string { return &c.HTTP.Response.Gzip.Types }), Meaning: "Media types beside HTML, or `*`."},
	{Name: "gzip-disable", parse: store(parse.Browsers, func(c *Config) **routing.Expression { return &c.HTTP.Response.NotFor }), Meaning: "An expression for the `User-Agent`s that get none."},
	{Name: "enable-brotli", Meaning: "Likewise with Brotli, which comes first.", parse: func(c *Config, text string) error {
		return c.compress(&c.HTTP.Response.Brotli, text, "brotli", 4, 20)
	}},
	{Name: "brotli-level", parse: store(parse.Between(1, 11), func(c *Config) *int { return &c.HTTP.Response.Brotli.Level }), Meaning: "4 by default."},
	{Name: "brotli-min-length", parse: store(parse.PositiveSize, func(c *Config) *int64 { return &c.HTTP.Response.Brotli.MinLength }), Meaning: "20 by default."},
	{Name: "brotli-types", parse: store(parse.MediaTypes, func(c *Config) *[]string { return &c.HTTP.Response.Brotli.Types }), Meaning: "As `gzip-types`."},

	{Name: "log-format-upstream", parse: logFormat, Meaning: "The format of `--access-log`, in place of JSON. An unknown variable is written as `-`."},
	{Name: "log-format-escape-json", parse: logEscape(routing.EscapeJSON), Meaning: "Escapes its variables for JSON."},
	{Name: "log-format-escape-none", parse: logEscape(routing.EscapeControls), Meaning: "Escapes only their control characters."},
	{Name: "skip-access-log-urls", parse: store(parse.Lines, func(c *Config) *[]string { return &c.Server.AccessLog.Skip }), Meaning: "Request targets that are not logged."},
	{Name: "disable-access-log", parse: disableLogs, Meaning: "Logs no request and no TCP or UDP stream."},
	{Name: "disable-http-access-log", parse: disableRequestLog, Meaning: "Logs no request."},
	{Name: "disable-stream-access-log", parse: disableStreamLog, Meaning: "Logs no stream."},

	{Name: "allow-snippet-annotations", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.allowSnippets }),
		Meaning: "`false` closes the Ingresses that have a snippet. Without the key they are allowed, since none is executed."},
	{Name: "annotations-risk-level", Restricts: true, parse: store(annotation.RiskierThan, func(c *Config) *[]annotation.Risky { return &c.TooRisky }),
		Meaning: "Closes the Ingresses that have an annotation above `Low`, `Medium` or `High`, as ingress-nginx ranks them. Without the key it is `Critical`."},
	{Name: "annotation-value-word-blocklist", Restricts: true, parse: store(parse.Lines, func(c *Config) *[]string { return &c.forbiddenWords }),
		Meaning: "Closes the Ingresses that have one of these words in an annotation."},
	{Name: "http-snippet", Restricts: true, parse: httpSnippet, Meaning: "[Directives](snippets.md) for every host, `map` and `geo`, and a `server` on a plain port of its own."},
	{Name: annotation.ServerSnippet, Restricts: true, parse: store(snippet.Directives, func(c *Config) *[]conf.Directive { return &c.ServerSnippet }), Meaning: "Follows every host's own."},
	{Name: "location-snippet", Restricts: true, parse: store(snippet.Directives, func(c *Config) *[]conf.Directive { return &c.LocationSnippet }), Meaning: "Follows every `configuration-snippet`."},
},
	firewallKeys,
	tracingKeys,
	eachKey(Key{Support: annotation.Unsupported, Meaning: "use --tcp-services-configmap or a TCPRoute"}, "stream-snippet"),
	eachKey(Key{Support: annotation.Unsupported, Meaning: "list the Secrets in --shared-secrets; signalbox migrate prints them"}, "allow-cross-namespace-resources"),
	eachKey(Key{Support: annotation.Unsupported, Meaning: "set the proxy's flag, which signalbox migrate prints"}, "client-header-timeout client-body-timeout keep-alive large-client-header-buffers proxy-stream-timeout"),
	eachKey(Key{Support: annotation.Unsupported, Meaning: "do without it, or do it in front of the proxy"}, "use-geoip use-geoip2 enable-ocsp ssl-early-data enable-syslog limit-conn-zone-variable"),
	eachKey(Key{Support: annotation.Unsupported, Meaning: "do without it"}, "server-tokens ssl-ecdh-curve forwarded-host-header proxy-stream-responses"),
	eachKey(Key{Support: annotation.Unsupported, Meaning: "name the address in --http-address and --https-address"}, "bind-address disable-ipv6"),
	eachKey(Key{Support: annotation.NoEffect, Meaning: "it only tunes nginx or its controller"}, `strict-validate-path-type main-snippet
		access-log-params access-log-path http-access-log-path stream-access-log-path enable-access-log-for-default-backend enable-auth-access-log
		error-log-path error-log-level log-format-stream syslog-host syslog-port debug-connections nginx-status-ipv4-whitelist nginx-status-ipv6-whitelist
		worker-processes worker-cpu-affinity worker-shutdown-timeout max-worker-connections max-worker-open-files enable-multi-accept enable-aio-write enable-serial-reloads reuse-port
		client-header-buffer-size http2-max-field-size http2-max-header-size http2-max-requests http2-max-concurrent-streams grpc-buffer-size-kb keep-alive-requests
		map-hash-bucket-size server-name-hash-max-size server-name-hash-bucket-size proxy-headers-hash-max-size proxy-headers-hash-bucket-size variables-hash-bucket-size variables-hash-max-size
		ssl-dh-param ssl-session-cache ssl-session-cache-size ssl-session-tickets ssl-session-ticket-key ssl-session-timeout ssl-buffer-size
		upstream-keepalive-connections upstream-keepalive-time upstream-keepalive-timeout upstream-keepalive-requests lua-shared-dicts geoip2-autoreload-in-minutes
		proxy-protocol-header-timeout proxy-stream-next-upstream proxy-stream-next-upstream-timeout proxy-stream-next-upstream-tries
		disable-ipv6-dns forwarded-for-proxy-protocol-header`),
)

var firewallKeys = []Key{
	{Name: "enable-modsecurity", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.Firewall.Enabled }), Meaning: "As the annotation, for every route."},
	{Name: "enable-owasp-modsecurity-crs", Restricts: true, parse: store(parse.Boolean, func(c *Config) *bool { return &c.Firewall.CoreRules }), Meaning: "Adds the OWASP rules there."},
	{Name: "modsecurity-snippet", Restricts: true, parse: store(checkedSecRules, func(c *Config) **string { return &c.Firewall.Snippet }), Meaning: "Adds rules and settings there."},
}

func checkedSecRules(text string) (*string, error) {
	own := firewall.Rules{Snippet: firewall.Unquote(text), HasSnippet: true}
	rules := new(firewall.Settings).Source(own).Check()
	if rules.Err != nil {
		return nil, snippet.Error{Cause: rules.Err}
	}
	return &own.Snippet, nil
}

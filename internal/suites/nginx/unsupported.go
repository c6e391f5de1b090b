package nginx

import "slices"

func each(model Annotation, names ...string) (annotations []Annotation) {
	for _, name := range names {
		model.Name = name
		annotations = append(annotations, model)
	}
	return annotations
}

const insteadOfSnippets = "say it with other annotations, or in the backend"

var unsupportedAnnotations = slices.Concat(
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: insteadOfSnippets}, "configuration-snippet", "auth-snippet", "stream-snippet"),
	each(Annotation{Support: Unsupported, Restricts: true, HostWide: true, Meaning: insteadOfSnippets}, "server-snippet"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "run the web firewall in front of the proxy, then remove this"},
		"enable-modsecurity", "enable-owasp-core-rules", "modsecurity-snippet", "lua-resty-waf"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "set auth-url on this Ingress"}, "enable-global-auth"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "put the values in the query of auth-url"}, "auth-proxy-set-headers"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "limit requests with limit-rps or limit-connections"}, "limit-rate", "limit-rate-after", "global-rate-limit"),
	each(Annotation{Support: Unsupported, Restricts: true, HostWide: true, Meaning: "remove it to accept Go's suites for TLS 1.2 and 1.3"}, "ssl-ciphers"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "use proxy-ssl-secret and proxy-ssl-verify"}, "secure-verify-ca-secret"),

	each(Annotation{Support: Unsupported, Meaning: "set the headers in the backend, or with Kong's response-transformer plugin"}, "custom-headers"),
	each(Annotation{Support: Unsupported, Meaning: "have the backend send the right value"}, "proxy-redirect-from", "proxy-redirect-to", "proxy-cookie-domain", "proxy-cookie-path"),
	each(Annotation{Support: Unsupported, Meaning: "use an HTTPRoute with a RequestMirror filter"}, "mirror-target", "mirror-host", "mirror-request-body"),
	each(Annotation{Support: Unsupported, Meaning: "put an HTTP server in front of the FastCGI one"}, "fastcgi-index", "fastcgi-params-configmap"),
	each(Annotation{Support: Unsupported, Meaning: "trace in the backend; trace headers pass through"},
		"enable-opentelemetry", "opentelemetry-trust-incoming-span", "opentelemetry-operation-name", "enable-opentracing", "opentracing-trust-incoming-span"),
	each(Annotation{Support: Unsupported, Meaning: "use --access-log, which covers every route"}, "enable-access-log"),
	each(Annotation{Support: Unsupported, Meaning: "remove it"},
		"affinity-canary-behavior", "session-cookie-change-on-failure", "session-cookie-conditional-samesite-none", "upstream-hash-by-subset", "upstream-hash-by-subset-size",
		"connection-proxy-header", "use-port-in-redirects", "relative-redirects", "disable-proxy-intercept-errors", "http2-push-preload", "modsecurity-transaction-id"),

	each(Annotation{Support: NoEffect, Meaning: "responses always stream, and buffers need no sizing"},
		"proxy-buffering", "proxy-buffer-size", "proxy-buffers-number", "proxy-busy-buffers-size", "proxy-max-temp-file-size", "client-body-buffer-size"),
	each(Annotation{Support: NoEffect, Meaning: "connections are always kept alive, over HTTP/1.1 or later"},
		"proxy-http-version", "auth-keepalive", "auth-keepalive-requests", "auth-keepalive-timeout", "auth-keepalive-share-vars"),
	each(Annotation{Support: NoEffect, Meaning: "the proxy always orders the suites"}, "ssl-prefer-server-ciphers"),
	each(Annotation{Support: NoEffect, Meaning: "use signalbox explain"}, "enable-rewrite-log"),
)

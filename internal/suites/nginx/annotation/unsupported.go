package annotation

import (
	"slices"
)

func each(model Annotation, names ...string) (annotations []Annotation) {
	for _, name := range names {
		model.Name = name
		annotations = append(annotations, model)
	}
	return annotations
}

var notCarriedOut = slices.Concat(
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "use --tcp-services-configmap or a TCPRoute"}, "stream-snippet"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "use enable-modsecurity"}, "lua-resty-waf"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "limit requests with limit-rps or limit-connections"}, "global-rate-limit"),
	each(Annotation{Support: Unsupported, Restricts: true, Meaning: "use proxy-ssl-secret and proxy-ssl-verify"}, "secure-verify-ca-secret"),

	each(Annotation{Support: NoEffect, Global: true, Meaning: "responses always stream, and buffers need no sizing"},
		"proxy-buffer-size", "proxy-buffers-number", "proxy-busy-buffers-size", "proxy-max-temp-file-size", "client-body-buffer-size"),
	each(Annotation{Support: NoEffect, Global: true, Meaning: "connections are always kept alive, over HTTP/1.1 or later"},
		"proxy-http-version", "connection-proxy-header", "auth-keepalive", "auth-keepalive-requests", "auth-keepalive-timeout", "auth-keepalive-share-vars"),
	each(Annotation{Support: NoEffect, Global: true, Meaning: "redirects lead to the standard port, which needs no naming"}, "use-port-in-redirects"),
	each(Annotation{Support: NoEffect, Meaning: "ingress-nginx has dropped it too"}, "http2-push-preload", "enable-opentracing", "opentracing-trust-incoming-span"),
	each(Annotation{Support: NoEffect, Meaning: "the proxy always orders the suites"}, "ssl-prefer-server-ciphers"),
	each(Annotation{Support: NoEffect, Meaning: "a client always moves on from an endpoint that cannot be reached"}, "session-cookie-change-on-failure"),
	each(Annotation{Support: NoEffect, Meaning: "use signalbox explain"}, "enable-rewrite-log"),
)

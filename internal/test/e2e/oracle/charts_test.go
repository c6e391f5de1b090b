//go:build oracle

package oracle

import (
	"strings"
	"testing"
)

// Popular charts and guides have these, though ingress-nginx ignores them or reads them in its own way.
func TestWhatChartsAndGuidesHave(t *testing.T) {
	underSubPath := func(directives string, requests ...request) host {
		return site(values{"rewrite-target": "/$1", "configuration-snippet": directives}, requests...).at(path{untyped, "/mq/(.*)", "a"})
	}
	longURL := get("/?" + strings.Repeat("x", 10_000))
	oddNames := get("/", "App.Version: 1", "App_Name: shop")
	compare(t, nil, hosts(map[string]host{
		"passthrough": site(values{"ssl-passthrough": "true"}, get("/"), get("/").overTLS()),
		"dashboard":   site(values{"ssl-passthrough": "true"}, get("/"), get("/").overTLS()).withTLS(),
		"cors-off":    site(values{"cors-allow-origin": "$http_origin"}, get("/", fromOrigin)),
		"unit":        site(values{"proxy-body-size": "50MB"}, post("/", 1<<20), post("/", 1<<20+1)),
		"empty":       site(values{"backend-protocol": "", "rewrite-target": "", "limit-rate": ""}, get("/a")),
		"queue": underSubPath(`if ($request_uri ~ "^/mq(/api/.*)") { proxy_pass http://upstream_balancer$1; break; }`,
			gets("/mq/api/queues/%2F/jobs?page=1", "/mq/index.html")...),
		"queue-api": underSubPath(`if ($request_uri ~* "^/mq/api/(.*)") { proxy_pass http://upstream_balancer/api/$1; break; }`,
			gets("/mq/api/queues/%2F/jobs", "/mq/api/", "/mq/")...),
		"repository":  site(nil, gets("/files/.%2Fa.txt/raw", "/.%2Fprivate")...).and(values{"whitelist-source-range": "192.0.2.0/24"}, path{prefix, "/private", "b"}),
		"long":        inServer("large_client_header_buffers 4 32k;", longURL.overTLS()),
		"short":       site(nil, longURL.overTLS(), oddNames),
		"underscores": inServer("underscores_in_headers on;", oddNames),
		"any-name":    inServer("ignore_invalid_headers off;", oddNames),
	}))
}

func TestInvalidHeadersMayPass(t *testing.T) {
	compare(t, values{"ignore-invalid-headers": "false"}, hosts(map[string]host{"open": site(nil, get("/", "App.Version: 1", "App_Name: shop", "Proxy: x"))}))
}

func TestTheRedirectToATwinBehindABalancer(t *testing.T) {
	via := func(headers ...string) request { return request{host: "www.bare.test", target: "/a", headers: headers} }
	twin := map[string]host{"bare": site(values{"from-to-www-redirect": "true"},
		via(), via("X-Forwarded-Proto: https", "X-Forwarded-Port: 443"), via("X-Forwarded-Proto: https", "X-Forwarded-Port: 8443"))}
	for _, trusts := range []string{"true", "false"} {
		t.Run(trusts, func(t *testing.T) { compare(t, values{"use-forwarded-headers": trusts}, hosts(twin)) })
	}
}

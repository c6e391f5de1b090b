//go:build oracle

package oracle

import "testing"

func TestPathsAndRedirects(t *testing.T) {
	regex := values{"use-regex": "true"}
	rewritten := func(target string) values { return values{"use-regex": "true", "rewrite-target": target} }
	moved := get("/", answers("a", 302, "Location=http://inner/x"))
	compare(t, nil, hosts(map[string]host{
		"segments": site(nil, gets("/cart", "/cart/", "/cart/7", "/cartoon")...).at(path{prefix, "/cart", "a"}),
		"types": site(nil, gets("/", "/b", "/cart", "/cart/7", "/cartoon")...).at(path{exact, "/", "a"}, path{exact, "/cart", "b"}).
			and(nil, path{prefix, "/", "c"}, path{prefix, "/cart", "other"}),
		"taken":  site(nil, gets("/cart", "/cart/7")...).at(path{prefix, "/cart", "a"}).and(nil, path{prefix, "/cart", "b"}),
		"digits": site(regex, gets("/id/1", "/id/12a", "/id/a")...).at(path{prefix, "/id/[0-9]+", "a"}),
		"ends": site(regex, gets("/id/99", "/id/123", "/id/1234", "/id/123a", "/n/1/post/a", "/n/1/post/a1", "/n/a/post/a")...).
			at(path{prefix, "/id/[0-9]{3}$", "a"}, path{prefix, "/n/[0-9]+/post/[a-z]+$", "b"}),
		"longest":   site(nil, gets("/.well-known/x", "/other")...).at(path{prefix, "/.well-known/x", "a"}).and(values{"rewrite-target": "/new"}, path{prefix, "/", "b"}),
		"beside":    site(nil, gets("/cart", "/cart/7")...).at(path{prefix, "/cart", "a"}).and(rewritten("/new"), path{prefix, "/cart.+", "b"}),
		"longer":    site(nil, get("/cart/new")).at(path{prefix, "/cart/new", "a"}).and(rewritten("/new"), path{prefix, "/cart/[a-z]{3}", "b"}),
		"capture":   site(rewritten("/new/$1"), get("/cart/7")).at(path{prefix, "/cart/(.+)", "a"}),
		"no-prefix": site(values{"rewrite-target": "/new", "x-forwarded-prefix": ""}, get("/")),
		"fallback": site(values{"proxy-buffer-size": "8k", "configuration-snippet": `proxy_set_header X-Of "$ingress_name $service_name $service_port $location_path";`},
			get("/a")).at().withDefaultBackend("a"),
		"services": site(values{"configuration-snippet": `more_set_input_headers "X-Service: $service_name";`}, gets("/a", "/b")...).at(path{prefix, "/a", "a"}, path{prefix, "/b", "b"}),
		"aliased": site(nil, request{host: "second.test", target: "/a"}, request{host: "second.test", target: "/b"}).at(path{prefix, "/a", "a"}).
			and(values{"server-alias": "second.test"}, path{prefix, "/b", "b"}),
		"dotted":   site(nil, request{host: "dotted.test.", target: "/", tls: true}).withTLS(),
		"twin":     site(values{"from-to-www-redirect": "true"}, request{host: "www.twin.test", target: "/", tls: true}, get("/").overTLS()).withTLS(),
		"absolute": site(values{"permanent-redirect": "/new", "relative-redirects": "false"}, get("/a")),
		"relative": site(values{"permanent-redirect": "/new", "relative-redirects": "true"}, get("/a")),
		"off":      site(values{"proxy-redirect-from": "off", "proxy-redirect-to": "outer.test"}, moved),
		"default":  site(values{"proxy-redirect-from": "default", "proxy-redirect-to": "outer.test"}, moved),
	}))
}

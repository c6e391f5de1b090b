//go:build peers

package kong

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
)

const (
	jsonType    = "application/json"
	formType    = "application/x-www-form-urlencoded"
	contentType = "response Content-Type"
	annsKey     = "Apikey: ann-key"
	bobsKey     = "Apikey: bob-key"
)

func comparisons(now time.Time) []comparison {
	return slices.Concat(routerComparisons(), otherClassComparisons(), signInComparisons(now), accessComparisons(), editComparisons())
}

func getEach(targets ...string) (calls []call) {
	for _, target := range targets {
		calls = append(calls, get(target))
	}
	return calls
}

func routerComparisons() []comparison {
	exact, specific := networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific
	return []comparison{
		{name: "plain", ingresses: []*networkingv1.Ingress{ingress("plain", "/", "web")}, calls: append(
			getEach("/", "/a%20b?c=d&e", "/a/./b/../c", "/a?", "/a;b=c", "/caf%C3%A9"),
			get("/a//b").differingIn("target"), get("/%61%7e%2f%2F").differingIn("target"),
			get("/", "X-Forwarded-Proto: https", "X-Forwarded-Host: other.test", "X-Real-Ip: 192.0.2.7", "X-Forwarded-Prefix: /p"),
			get("/", "X-Forwarded-For: 192.0.2.7").differingIn("request X-Forwarded-For"), get("/", "X-Consumer-Username: ann").differingIn("request X-Consumer-Username"),
			get("/", "Under_Score: 1", "Te: trailers", "Keep-Alive: 5"), get("/", "Host: plain.test:8000"), get("/", "Host: unknown.test"),
			post(jsonType, `{"a":1}`), call{method: http.MethodTrace, target: "/"}.differingIn(contentType, "response body", "response X-Kong-Request-Id"),
		)},
		{name: "paths", ingresses: []*networkingv1.Ingress{
			ingress("paths-prefix", "/api", "a"), ingress("paths-longer", "/api/v2/", "b"), typed(exact, ingress("paths-exact", "/api/health", "c")),
			typed(specific, ingress("paths-bytes", "/file", "b")), ingress("paths-regex", `/~/api/\d+$`, "web"),
		}, calls: append(getEach("/", "/api", "/api/", "/apix", "/API", "/api/v2", "/api/v2/a", "/api/v22", "/api/health", "/api/health/", "/api/12", "/api/12/a",
			"/file", "/files", "/x/../api/health", "/api%2Fhealth"), get("/%61pi").differingIn("target"), get("//api").differingIn("target"))},
		{name: "strip", ingresses: []*networkingv1.Ingress{
			ingress("strip-prefix", "/api", "a", "strip-path=true", "preserve-host=true"), typed(specific, ingress("strip-bytes", "/file", "b", "strip-path=true")),
			ingress("strip-regex", `/~/v\d+`, "c", "strip-path=true"),
		}, calls: append(getEach("/api", "/api/", "/api/a?b=c", "/api/a%2Fb", "/file", "/files/a", "/v1", "/v1/a", "/v1a"), get("/api//a").differingIn("target"))},
		{name: "conditions", ingresses: []*networkingv1.Ingress{
			ingress("conditions-any", "/", "web"), ingress("conditions-method", "/", "a", "methods=POST"), ingress("conditions-header", "/", "b", "headers.x-tier=gold,silver"),
			ingress("conditions-longer", "/long", "c"),
		}, calls: []call{
			get("/"), post(jsonType, "{}"), get("/", "X-Tier: GOLD"), get("/", "X-Tier: bronze"), get("/", "X-Tier: bronze", "X-Tier: silver"), post(jsonType, "{}", "X-Tier: gold"),
			get("/long", "X-Tier: gold"), {method: http.MethodPost, target: "/long"},
		}},
		{name: "secure", ingresses: []*networkingv1.Ingress{
			ingress("secure-upgrade", "/", "web", "protocols=https"), ingress("secure-redirect", "/moved", "web", "protocols=https", "https-redirect-status-code=308"),
		}, calls: []call{get("/"), get("/moved?a=b").differingIn(contentType, "response body"), get("/", "X-Forwarded-Proto: https")}},
	}
}

// inClass takes ingress-nginx's annotations, without their prefix.
func inClass(class, name, path, service string, annotations ...string) *networkingv1.Ingress {
	for i := range annotations {
		annotations[i] = "nginx.ingress.kubernetes.io/" + annotations[i]
	}
	object := ingress(name, path, service, annotations...)
	object.Spec.IngressClassName = &class
	return object
}

func otherClassComparisons() []comparison {
	exact, specific := networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific
	return []comparison{
		{name: "own", otherClass: true, ingresses: []*networkingv1.Ingress{
			inClass("signalbox", "own-prefix", "/api", "a"), typed(exact, inClass("signalbox", "own-exact", "/api/a.b", "b")), inClass("signalbox", "own-longer", "/api/v2/", "c"),
			hosted("*.wild.test", inClass("signalbox", "wild", "/", "web")),
		}, calls: append(getEach("/", "/api", "/apix", "/api/a.b", "/api/axb", "/api/a.b/", "/api/v2", "/api/v2/a"),
			get("/", "Host: a.wild.test"), get("/", "Host: a.b.wild.test"), get("/", "Host: wild.test"))},
		{name: "rewrite", otherClass: true, ingresses: []*networkingv1.Ingress{
			typed(specific, inClass("nginx", "rewrite-api", "/api(/|$)(.*)", "a", "rewrite-target=/v1/$2")), inClass("nginx", "rewrite-rest", "/", "b", "upstream-vhost=inner.test"),
		}, calls: append(getEach("/api", "/api/", "/API/a?b=c", "/api/a%20b", "/api/a%2Fb", "/api/a%3Fb"), get("/apix").differingIn("host"))},
		{name: "annotated", otherClass: true, ingresses: []*networkingv1.Ingress{
			inClass("nginx", "annotated-size", "/", "web", "proxy-body-size=10"), inClass("nginx", "annotated-allow", "/allow", "a", "whitelist-source-range=203.0.113.0/24"),
			inClass("nginx", "annotated-deny", "/deny", "a", "denylist-source-range=203.0.113.0/24"), inClass("nginx", "annotated-tls", "/tls", "a", "force-ssl-redirect=true"),
			inClass("nginx", "annotated-moved", "/moved", "a", "permanent-redirect=https://new.test/here"),
		}, calls: append(getEach("/allow", "/%61llow", "//allow", "/deny", "/tls?a=b", "/moved/a"), post("text/plain", "0123456789"), post("text/plain", "0123456789a"))},
	}
}

func signInComparisons(now time.Time) []comparison {
	bearer := func(claims string) call { return get("/", "Authorization: Bearer "+token("HS256", claims)) }
	later := fmt.Sprintf(`"iss":"ann","exp":%d`, now.Add(time.Hour).Unix())
	const day = "Mon, 02 Jan 2006 15:04:05"
	var dated []call
	for _, layout := range []string{day + " GMT", day + " UTC", day + " -0000", day + " +0100", day, time.ANSIC, "Monday, 02-Jan-06 15:04:05 GMT", time.RFC3339} {
		dated = append(dated, signedAt(now.Format(layout)))
	}
	return []comparison{
		{name: "key", plugins: []string{"key-auth "}, calls: []call{
			get("/"), get("/", annsKey), get("/?apikey=bob-key"), get("/", "Apikey: wrong"), get("/", "Apikey: "), get("/?apikey"), get("/?apikey=ann-key&apikey=bob-key"),
			get("/", annsKey, bobsKey), get("/?apikey=bob-key", annsKey), get("/", annsKey, "X-Consumer-Username: bob", "X-Anonymous-Consumer: true"), preflight(),
		}},
		{name: "hiddenkey", plugins: []string{"key-auth key_names: [key], key_in_body: true, hide_credentials: true, run_on_preflight: false, realm: shop"}, calls: []call{
			get("/"), get("/?a=1&key=ann-key"), get("/?key=ann-key&b=%20").differingIn("target"), get("/", "Key: ann-key"), post(jsonType, `{"key":"ann-key","a":1}`), post(formType, "key=ann-key&a=1"), preflight(),
		}},
		{name: "anonymous", plugins: []string{"key-auth anonymous: guest", "basic-auth anonymous: guest"}, calls: []call{
			get("/"), get("/", bobsKey), get("/", basic("ann:pass:word")), get("/", "Apikey: wrong"), get("/", bobsKey, basic("ann:pass:word")),
		}},
		{name: "basic", plugins: []string{"basic-auth "}, calls: []call{
			get("/"), get("/", basic("ann:pass:word")), get("/", basic("ann:wrong")), get("/", basic("eve:x")), get("/", basic("ann")), get("/", "Authorization: Basic !"),
			get("/", "Authorization: Bearer x"), get("/", strings.Replace(basic("ann:pass:word"), "Basic", "basic", 1)),
		}},
		{name: "hmac", plugins: []string{"hmac-auth "}, calls: append(dated,
			get("/"), signedAt(now.Add(-time.Hour).Format(http.TimeFormat)), get("/", "X-Date: "+now.Format(http.TimeFormat), "Authorization: hmac nonsense"),
		)},
		{name: "jwt", plugins: []string{"jwt claims_to_verify: [exp], cookie_names: [jwt], maximum_expiration: 7200"}, calls: []call{
			get("/"), bearer(later), bearer(`"iss":"ann"`), bearer(`"iss":"ann","exp":1`), bearer(`"iss":"ann","exp":"soon"`), bearer(`"iss":"ann","exp":99999999999`),
			bearer(`"iss":"eve"`), bearer(`"sub":"ann"`), get("/?jwt=" + token("HS256", later)), get("/", "Cookie: jwt="+token("HS256", later)),
			get("/?jwt=" + token("HS384", later)), get("/?jwt=" + token("none", later)), get("/?jwt=" + token("HS256", later) + "A"), get("/?jwt=nonsense"),
			get("/?jwt="+token("HS256", later), "Authorization: Bearer "+token("HS256", `"iss":"ann"`)),
		}},
	}
}

func accessComparisons() []comparison {
	const origin = "Origin: https://shop.test"
	crossOrigin := []call{
		get("/"), get("/", origin), get("/", "Origin: https://a.shop.test"), get("/", "Origin: https://evil.test"), get("/", "Origin: https://shop.test.evil.test"),
		preflight(), preflight(origin), preflight(origin, "Access-Control-Request-Headers: x-a"), preflight("Origin: https://evil.test"),
	}
	const credentials = "response Access-Control-Allow-Credentials"
	return []comparison{
		{name: "allow", plugins: []string{"key-auth ", "acl allow: [staff]"}, calls: []call{get("/"), get("/", annsKey), get("/", bobsKey), get("/", bobsKey, "X-Consumer-Groups: staff")}},
		{name: "deny", plugins: []string{"key-auth ", "acl deny: [staff]"}, calls: []call{get("/", annsKey), get("/", bobsKey)}},
		{name: "nobody", plugins: []string{"acl allow: [staff]"}, calls: getEach("/")},
		{name: "addresses", plugins: []string{"ip-restriction allow: [203.0.113.0/24]"}, calls: []call{get("/"), get("/", "X-Real-Ip: 203.0.113.1", "X-Forwarded-For: 203.0.113.1")}},
		{name: "denied", plugins: []string{`ip-restriction deny: [0.0.0.0/0], status: 404, message: "No."`}, calls: getEach("/")},
		{name: "bots", plugins: []string{"bot-detection allow: [^Googlebot], deny: [foe$]"}, calls: []call{
			get("/", "User-Agent: Googlebot/2.1"), get("/", "User-Agent: Twitterbot/1.0"), get("/", "User-Agent: a foe"), get("/", "User-Agent: Mozilla/5.0"),
		}},
		{name: "size", plugins: []string{"request-size-limiting allowed_payload_size: 10, size_unit: bytes"}, calls: []call{post("text/plain", "0123456789"), post("text/plain", "0123456789a")}},
		{name: "ended", plugins: []string{"request-termination trigger: stop"}, calls: []call{get("/"), get("/?stop"), get("/", "Stop: 1")}},
		{name: "text", plugins: []string{"request-termination status_code: 403, content_type: text/plain, body: Closed"}, calls: []call{get("/").differingIn(contentType)}},
		{name: "limited", plugins: []string{"key-auth ", "rate-limiting year: 2, policy: local"}, calls: []call{get("/", annsKey), get("/", annsKey), get("/", annsKey), get("/", bobsKey)}},
		{name: "anyorigin", plugins: []string{"cors "}, calls: crossOrigin},
		{name: "oneorigin", plugins: []string{`cors origins: ["https://shop.test"], methods: [GET], max_age: 60`}, calls: crossOrigin},
		{name: "origins", plugins: []string{`cors origins: ["https://shop.test", 'https://\w+\.shop\.test'], credentials: true, headers: [X-In], exposed_headers: [X-Out]`}, calls: []call{
			get("/", origin), get("/", "Origin: https://a.shop.test"), preflight(origin), preflight(origin, "Access-Control-Request-Headers: x-a"),
			get("/").differingIn(credentials), get("/", "Origin: https://shop.test.evil.test").differingIn(credentials), preflight("Origin: https://evil.test").differingIn(credentials),
		}},
	}
}

func editComparisons() []comparison {
	redirected := []call{get("/").differingIn(contentType), get("/old?c=d").differingIn(contentType)}
	return []comparison{
		{name: "request", plugins: []string{`request-transformer remove: {headers: [x-gone], querystring: [gone], body: [gone]}, rename: {headers: ["x-old:x-new"]},` +
			` replace: {headers: ["x-set:new"]}, add: {headers: ["x-added:1", "x-from:$(query_params.from or 'none')"]}, append: {headers: ["x-list:2"]}`}, calls: []call{
			get("/"), get("/?gone=1&from=a", "X-Gone: 1", "X-Old: 1", "X-Set: old", "X-Added: 0", "X-List: 1"), post(jsonType, `{"gone":1,"kept":[]}`), post(formType, "gone=1&kept=2"),
		}},
		{name: "response", plugins: []string{`response-transformer add: {headers: ["x-added:1"]}, append: {headers: ["x-added:2"]}, rename: {headers: ["content-type:x-type"]}`}, calls: getEach("/")},
		{name: "moved", plugins: []string{`redirect location: "https://new.test/here?a=b", status_code: 307`}, calls: redirected},
		{name: "kept", plugins: []string{`redirect location: "https://new.test/here", keep_incoming_path: true`}, calls: redirected},
		{name: "correlated", plugins: []string{"correlation-id header_name: X-Trace, echo_downstream: true"}, calls: []call{get("/", "X-Trace: mine")}},
		{name: "cached", plugins: []string{"proxy-cache strategy: memory", "cors "}, calls: []call{get("/?a=1&b=2"), get("/?a=1&b=2"), get("/?b=2&a=1"), get("/other"), post(jsonType, "{}")}},
	}
}

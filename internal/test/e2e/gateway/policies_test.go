package gateway_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

var (
	closed       = traffic.Status(http.StatusServiceUnavailable)
	forbidden    = traffic.Status(http.StatusForbidden)
	unauthorized = traffic.Status(http.StatusUnauthorized)
	fromWeb      = traffic.From("web")
	asAnn        = traffic.Header("Authorization", "Basic YW5uOm9wZW4=")
)

func annsSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named("users"), StringData: map[string]string{"auth": "ann:{PLAIN}open"}}
}

// manifest takes the spec without its braces.
func manifest(kind, name, spec string) string {
	version := "gateway.networking.k8s.io/v1"
	switch kind {
	case "RoutePolicy", "ListenerPolicy", "GatewayParameters":
		version = "signalbox.dev/v1alpha1"
	case "XBackendTrafficPolicy":
		version = "gateway.networking.x-k8s.io/v1alpha1"
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", version, kind, name, spec)
}

func (r *rig) put(kind, name, spec string) *unstructured.Unstructured {
	r.T.Helper()
	return r.Apply(manifest(kind, name, spec))[0]
}

// on takes a target as kind/name or kind/name/section, and starts a policy's spec.
func on(target string) string {
	kind, rest, _ := strings.Cut(target, "/")
	name, section, hasSection := strings.Cut(rest, "/")
	if hasSection {
		name += ", sectionName: " + section
	}
	return fmt.Sprintf("targetRefs: [{group: gateway.networking.k8s.io, kind: %s, name: %s}], ", kind, name)
}

const toWeb = "backendRefs: [{name: web, port: 80}]"

// routeTo serves <name>.test.
func (r *rig) routeTo(name, rules string) *unstructured.Unstructured {
	r.T.Helper()
	return r.put("HTTPRoute", name, fmt.Sprintf("parentRefs: [{name: edge}], hostnames: [%s.test], rules: [%s]", name, rules))
}

// share makes the Gateway edge, on the address of the Ingresses.
func (r *rig) share() {
	r.put("Gateway", "edge", "gatewayClassName: "+r.class+`, addresses: [{type: signalbox.dev/ingress}], listeners: [{name: http, port: 80, protocol: HTTP}]`)
}

func (r *rig) startShared(flags ...string) *harness.Manager {
	r.share()
	return r.startProxy(append(flags, "--share-address-with="+r.Namespace)...)
}

// awaitPolicy waits for a condition under the policy's only ancestor.
func (r *rig) awaitPolicy(policy *unstructured.Unstructured, ancestor, want string) {
	r.T.Helper()
	r.AwaitObject(policy, func() error {
		var object struct {
			Status gatewayv1.PolicyStatus `json:"status"`
		}
		require.NoError(r.T, runtime.DefaultUnstructuredConverter.FromUnstructured(policy.Object, &object))
		all := object.Status.Ancestors
		if len(all) != 1 || string(all[0].AncestorRef.Name) != ancestor {
			return fmt.Errorf("its ancestors are %+v", all)
		}
		return has(policy, all[0].Conditions, want)
	})
}

func TestTheAPIServerRefusesMistakenPolicies(t *testing.T) {
	t.Parallel()
	e, gateway := harness.New(t), on("Gateway/edge")
	for _, test := range []struct{ kind, spec, message string }{
		{"RoutePolicy", on("Service/web"), "a target is a Gateway"},
		{"RoutePolicy", gateway + `nginx: {snippet: "return 200;"}`, "nginx applies only to"},
		{"RoutePolicy", `addresses: {}`, "set allow, deny or both"},
		{"RoutePolicy", `addresses: {allow: [10.0.0.0/33]}`, "spec.addresses.allow[0]"},
		{"RoutePolicy", `satisfy: Any, apiKey: {secretName: keys}`, "satisfy: Any joins only"},
		{"RoutePolicy", `basicAuth: {secretRef: {name: a}}, jwt: {issuer: "https://a.test", audiences: [a]}`, "exclude each other"},
		{"RoutePolicy", `jwt: {issuer: "https://a.test"}`, "spec.jwt.audiences"},
		{"RoutePolicy", `jwt: {issuer: us, audiences: [a]}`, "needs a jwksURL"},
		{"RoutePolicy", `balancing: {algorithm: ConsistentHash}`, "needs a hashKey"},
		{"RoutePolicy", `firewall: {mode: Block}`, "set coreRules, rules or both"},
		{"RoutePolicy", `nginx: {annotations: {canary: "true"}}`, "weights of backendRefs"},
		{"ListenerPolicy", on("HTTPRoute/app"), "a Gateway or a ListenerSet"},
		{"ListenerPolicy", gateway + `tls: {maxVersion: "1.1"}`, "maxVersion is below minVersion"},
		{"ListenerPolicy", gateway + `timeouts: {idle: 0s}`, "more than 0s"},
		{"GatewayParameters", `service: {type: ClusterIP, loadBalancerClass: a}`, "need the type LoadBalancer"},
		{"GatewayParameters", `nginxSettings: {use-gzip: "true"}`, "needs compatibility: IngressNginx"},
	} {
		objects, err := controlplane.Decode([]byte(manifest(test.kind, "wrong", test.spec)))
		require.NoError(t, err)
		assert.ErrorContains(t, e.ControlPlane.Apply(t.Context(), e.Namespace, objects...), test.message, test.spec)
	}
}

func TestGuardsAddUpAndTheNearestSettingCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	r.routeTo("app", `{name: open, `+toWeb+`}, {name: admin, matches: [{path: {value: /admin}}], `+toWeb+`}`)
	ofGateway := r.put("RoutePolicy", "all", on("Gateway/edge")+`addresses: {deny: [192.0.2.0/24]}, maxBodySize: "4"`)
	ofRule := r.put("RoutePolicy", "admin", on("HTTPRoute/app/admin")+`basicAuth: {secretRef: {name: users}}, maxBodySize: "8"`)
	m := r.startShared("--trusted-peers=127.0.0.1")
	outsider, sixBytes := traffic.Header("X-Forwarded-For", "192.0.2.1"), traffic.Body("123456")

	m.Expect(appURL+"admin", closed, asAnn)
	m.Expect(appURL, fromWeb)
	r.awaitPolicy(ofRule, "edge", "ResolvedRefs=False/SecretNotFound")
	r.awaitPolicy(ofGateway, "edge", "Accepted=True/Accepted")

	secret := annsSecret()
	r.Create(secret)
	m.Await(appURL+"admin", unauthorized)
	m.Expect(appURL+"admin", fromWeb, asAnn, sixBytes)
	m.Expect(appURL+"admin", forbidden, asAnn, outsider)
	m.Expect(appURL, forbidden, outsider)
	m.Expect(appURL, traffic.Status(http.StatusRequestEntityTooLarge), sixBytes)
	r.awaitPolicy(ofRule, "edge", "Accepted=True/Accepted")

	explained, err := r.run(inspect.ExplainCommand(), appURL+"admin")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)RoutePolicy \S+/all.*RoutePolicy \S+/admin`, explained)

	// In the same second, the name decides.
	younger := r.put("RoutePolicy", "later", on("Gateway/edge")+`maxBodySize: "100"`)
	r.awaitPolicy(younger, "edge", "Conflicted=True/Conflicted")
	m.Expect(appURL, traffic.Status(http.StatusRequestEntityTooLarge), sixBytes)
	r.Delete(ofGateway)
	m.Await(appURL, fromWeb, sixBytes, outsider)

	r.awaitPolicy(r.put("RoutePolicy", "lost", on("HTTPRoute/app/absent")+`maxBodySize: "1"`), "app", "Accepted=False/TargetNotFound")
	r.Delete(secret)
	m.Await(appURL+"admin", closed, asAnn)
}

func TestAReplicaThatCannotReadPoliciesIsNotReady(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	r.share()
	r.routeTo("app", "{"+toWeb+"}")
	r.put("RoutePolicy", "all", on("Gateway/edge")+`addresses: {allow: [192.0.2.0/24]}`)
	flags := []string{"--suites=gateway", "--share-address-with=" + r.Namespace}
	roles := r.Roles(flags...)
	roles[0].Rules = slices.DeleteFunc(roles[0].Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.APIGroups, "signalbox.dev") })
	m := r.LaunchManager(r.Credentials(roles...), flags...)
	m.AllowForbidden()
	m.Await(appURL, closed)
	assert.Error(t, m.Ready())
}

// serveKeys returns a signer of tokens whose key is at http://keys.test/.
func (r *rig) serveKeys() (bearer func(jwt.MapClaims) traffic.Option) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(r.T, err)
	r.serveAt("keys.test", func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/" {
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"issuer": "http://keys.test", "jwks_uri": "http://keys.test/", "authorization_endpoint": "http://keys.test/login", "token_endpoint": "http://keys.test/token"}`)
	})
	return func(claims jwt.MapClaims) traffic.Option {
		claims["exp"] = time.Now().Add(time.Hour).Unix()
		token, err := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key)
		require.NoError(r.T, err)
		return traffic.Header("Authorization", "Bearer "+token)
	}
}

func (r *rig) serveAt(host string, handler http.HandlerFunc) {
	r.Network.SetName(host, r.Network.NewPod(host).Serve(80, handler).IP)
}

func (r *rig) routeWith(name, service, policy string) {
	r.routeTo(name, "{backendRefs: [{name: "+service+", port: 80}]}")
	r.put("RoutePolicy", name, on("HTTPRoute/"+name)+policy)
}

func TestEachGuardOfARoutePolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	bearer := r.serveKeys()
	r.serveAt("auth.test", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("X-User", "ann")
		if request.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r.Create(annsSecret(), &corev1.Secret{ObjectMeta: named("keys"), StringData: map[string]string{"shop": "sesame", "client-secret": "hush"}})
	for name, policy := range map[string]string{
		"key": `apiKey: {secretName: keys, queryParam: key, clientHeader: X-Client}, cache: {maxAge: 1h}`,
		"jwt": `jwt: {issuer: "us:1", jwksURL: "http://keys.test/", audiences: [shop], requiredClaims: [{claim: role, values: [admin]}],
		  claimHeaders: [{claim: sub, header: X-User}]}`,
		"oidc":     `oidc: {issuer: "http://keys.test", clientID: shop, clientSecretRef: {name: keys}}`,
		"forward":  `forwardAuth: {url: "http://auth.test/", responseHeaders: [X-User], signInURL: "https://login.test/"}`,
		"either":   `satisfy: Any, addresses: {allow: [192.0.2.0/24]}, basicAuth: {secretRef: {name: users}}`,
		"rate":     `rateLimits: [{requests: 1, per: Day, burst: 0, header: X-Tenant}]`,
		"firewall": `firewall: {rules: 'SecRule ARGS:q "@streq bad" "id:1,phase:1,deny,status:403"'}`,
		"invalid":  `firewall: {rules: "SecNonsense on"}`,
		"nginx":    `nginx: {snippet: 'if ($arg_old) { return 410; }', annotations: {upstream-vhost: inner.test}}`,
	} {
		r.routeWith(name, "web", strings.ReplaceAll(policy, "\t", " "))
	}
	arrived, leave := make(chan struct{}), make(chan struct{})
	r.BackendFunc("slow", func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-leave
	})
	r.routeWith("busy", "slow", `concurrencyLimit: {requests: 1}`)
	r.routeTo("named", `{filters: [{type: ExtensionRef, extensionRef: {group: signalbox.dev, kind: RoutePolicy, name: absent}}], `+toWeb+`}`)
	m := r.startShared()
	forged := traffic.Header("X-User", "root")

	m.Expect("http://key.test/?a=1&key=sesame", traffic.All(traffic.Target("/?a=1"), traffic.BackendHeader("X-Client", "shop")), traffic.Header("X-Client", "root"))
	m.Expect("http://key.test/", traffic.All(traffic.BackendHeader("X-Client", "shop"), traffic.BackendHeader("X-API-Key", "")), traffic.Header("X-API-Key", "sesame"))
	m.Expect("http://key.test/", traffic.BackendHeader("X-Client", "client-secret"), traffic.Header("X-API-Key", "hush"))
	m.Expect("http://key.test/", unauthorized)
	m.Expect("http://key.test/", unauthorized, traffic.Header("X-API-Key", "guess"))

	m.Expect("http://jwt.test/", traffic.BackendHeader("X-User", "ann"), forged, bearer(jwt.MapClaims{"iss": "us:1", "aud": "shop", "sub": "ann", "role": "admin"}))
	m.Expect("http://jwt.test/", forbidden, bearer(jwt.MapClaims{"iss": "us:1", "aud": "shop", "sub": "bob"}))
	m.Expect("http://jwt.test/", unauthorized, bearer(jwt.MapClaims{"iss": "them", "aud": "shop", "sub": "ann", "role": "admin"}))
	m.Expect("http://jwt.test/", unauthorized)
	otherAudience := m.Request("http://jwt.test/", bearer(jwt.MapClaims{"iss": "us:1", "aud": "other", "sub": "ann", "role": "admin"}))
	assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, otherAudience.Status)

	signIn := m.Expect("http://oidc.test/", traffic.Status(http.StatusFound))
	assert.Regexp(t, `^http://keys.test/login\?.*client_id=shop`, signIn.Header.Get("Location"))
	m.Expect("http://forward.test/", traffic.Status(http.StatusFound))
	m.Expect("http://forward.test/", traffic.BackendHeader("X-User", "ann"), forged, traffic.Header("Cookie", "a=1"))
	m.Expect("http://either.test/", unauthorized)
	m.Expect("http://either.test/", fromWeb, asAnn)
	m.Expect("http://rate.test/", fromWeb, traffic.Header("X-Tenant", "a"))
	m.Expect("http://rate.test/", traffic.Status(http.StatusTooManyRequests), traffic.Header("X-Tenant", "a"))
	m.Expect("http://rate.test/", fromWeb, traffic.Header("X-Tenant", "b"))
	go func() { _, _ = m.Do(t.Context(), "http://busy.test/") }()
	<-arrived
	m.Expect("http://busy.test/", traffic.Status(http.StatusTooManyRequests))
	close(leave)
	m.Expect("http://firewall.test/?q=bad", forbidden)
	m.Expect("http://firewall.test/?q=good", fromWeb)
	m.Expect("http://nginx.test/?old=1", traffic.Status(http.StatusGone))
	assert.Equal(t, "inner.test", m.Expect("http://nginx.test/", fromWeb).Echo.Host)
	m.Expect("http://invalid.test/", closed)
	m.Expect("http://named.test/", closed)
}

func TestEachSettingOfARoutePolicy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Expose(pods.NewService(r.Namespace, "web"), r.EchoPod("web", 1), r.EchoPod("web", 2))
	r.Backend("pages")
	var calls atomic.Int32
	r.BackendFunc("flaky", func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1)%3 != 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	r.BackendFunc("silent", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	r.BackendFunc("sick", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	r.routeWith("secure", "web", `httpsRedirect: Always`)
	r.routeWith("rewritten", "web", `rewritePath: /v2$uri`)
	r.routeWith("packed", "web", `compression: {encodings: [Brotli], minSize: "1"}`)
	r.routeWith("cached", "web", `cache: {maxAge: 1h}`)
	r.routeWith("pages", "sick", `errorPages: {statusCodes: [500], service: pages, port: 80}`)
	r.routeWith("patient", "flaky", `retry: {attempts: 2, statusCodes: [502]}`)
	r.routeWith("hasty", "silent", `timeouts: {read: 10ms}`)
	r.routeWith("hashed", "web", `balancing: {algorithm: ConsistentHash, hashKey: $arg_user}`)
	r.routeWith("sticky", "web", `sessionPersistence: {sessionName: pod}`)
	r.routeWith("probed", "sick", `healthCheck: {path: /, interval: 1s, failureThreshold: 1}`)
	m := r.startShared()

	m.Expect("http://secure.test/a", traffic.ResponseHeader("Location", "https://secure.test/a"))
	m.Expect("http://rewritten.test/a?b=1", traffic.Target("/v2/a?b=1"))
	m.Expect("http://packed.test/", traffic.ResponseHeader("Content-Encoding", "br"), traffic.Header("Accept-Encoding", "gzip, br"))
	m.Expect("http://pages.test/", traffic.All(traffic.From("pages"), traffic.BackendHeader("X-Code", "500")))
	m.Expect("http://patient.test/", traffic.Status(http.StatusOK))
	m.Expect("http://hasty.test/", traffic.Status(http.StatusGatewayTimeout))
	m.Await("http://probed.test/", closed)
	for _, url := range []string{"http://cached.test/", "http://hashed.test/?user=ann", "http://sticky.test/"} {
		first := m.Expect(url, fromWeb)
		cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
		var session []traffic.Option
		if cookie != "" {
			session = append(session, traffic.Header("Cookie", cookie))
		}
		for range 3 {
			m.Expect(url, traffic.FromPod(first.Echo.Pod), session...)
		}
	}
}

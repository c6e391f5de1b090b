package kong

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/kongnode"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

// node is a Kong as the TestOnKong tests see it: only through its Admin API, so that they run on a real one too.
type node struct {
	t   *testing.T
	api http.Handler
	// down answers 502 in Kong's place.
	down atomic.Bool
}

// newNode is the stand-in, or the DB-less Kong at KONG_ADMIN_URL, whose configuration it replaces.
func newNode(t *testing.T) *node {
	address := os.Getenv("KONG_ADMIN_URL")
	if address == "" {
		t.Parallel()
		return &node{t: t, api: &kongnode.Node{}}
	}
	target, err := url.Parse(address)
	require.NoError(t, err)
	n := &node{t: t, api: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}}
	n.forget()
	return n
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if n.down.Load() {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	n.api.ServeHTTP(w, r)
}

func (n *node) call(method, path, body string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	n.api.ServeHTTP(response, request)
	return response
}

// forget leaves the node as a restart does.
func (n *node) forget() {
	require.Equal(n.t, http.StatusCreated, n.call(http.MethodPost, "/config", `{"_format_version": "3.0"}`).Code)
}

func (n *node) list(path string) []kongnode.Entity {
	var page struct{ Data []kongnode.Entity }
	_ = json.Unmarshal(n.call(http.MethodGet, path+"?size=1000", "").Body.Bytes(), &page) // Kong may write an empty list as {}.
	return page.Data
}

func (n *node) config() kongnode.Config {
	config := kongnode.Config{}
	for _, collection := range kongnode.Collections {
		config[collection] = n.list("/" + collection)
	}
	return config
}

func (n *node) serviceAt(host, path string) string {
	config := n.config()
	if routes := config.Match(http.MethodGet, host, path, nil); len(routes) == 1 {
		return kongnode.Text(config.Parent(routes[0], "service"), "name")
	}
	return ""
}

func (n *node) awaitService(e *harness.Env, host, path, want string) {
	e.T.Helper()
	e.Await(host+path, func() error {
		got := n.serviceAt(host, path)
		return harness.Want(got == want, "it leads to %q, not %q", got, want)
	})
}

func startOnKong(e *harness.Env, n *node, flags ...string) *harness.Manager {
	e.T.Helper()
	pod := e.Network.NewPod("kong").Serve(8001, n)
	return start(e, append(flags, "--dataplane=kong", "--kong-admin-url=http://"+pod.Address(8001), "--kong-poll-interval=50ms", "--kong-sync-interval=10ms")...)
}

const closedService = "signalbox.closed"

func TestOnKongObjectsAreLoaded(t *testing.T) {
	n := newNode(t)
	e := harness.New(t)
	web := service(e, "web", "read-timeout=5000", "plugins=bots", "upstream-policy=policy")
	e.Apply(plugin("key", "key-auth", "") + plugin("bots", "bot-detection", "") + plugin("limit", "rate-limiting", "config: {minute: 5}") +
		consumer("ann", "limit", "ann") + secret("ann", "key-auth", "key: hunter2") +
		"---\n{apiVersion: configuration.konghq.com/v1beta1, kind: KongUpstreamPolicy, metadata: {name: policy}, spec: {algorithm: least-connections}}\n")
	shop := ingress("shop", "/api", "web", "plugins=key", "strip-path=true")
	shop.Spec.TLS = tlsOf("shop.test", "shop")
	nginx := harness.Ingress("nginx", "nginx.test", "/", "web")
	nginx.Spec.IngressClassName = new("nginx")
	e.Create(shop, nginx, certs.SelfSigned("shop.test").Secret("shop"), harness.Ingress("wild", "*.wild.test", "/", "web"))
	n.down.Store(true)
	m := startOnKong(e, n, "--ingress-class=nginx")
	e.AwaitWarning(shop, "not served yet")
	e.Get(shop)
	assert.Empty(t, harness.Addresses(shop), "status follows Kong's acceptance")
	awaitProgrammed(e, "ann", "Pending")

	n.down.Store(false)
	e.AwaitAddresses(shop, harness.PublishedAddress)
	awaitProgrammed(e, "ann", "Programmed")
	config := n.config()
	route := config.Named("routes", e.Namespace+".shop.web.shop.test.80")
	backend := config.Parent(route, "service")
	assert.Subset(t, route, kongnode.Entity{"paths": []any{"/api/", "~/api$"}, "strip_path": true, "preserve_host": true})
	assert.EqualValues(t, 5000, backend["read_timeout"])
	assert.Equal(t, "least-connections", config.Named("upstreams", kongnode.Text(backend, "host"))["algorithm"])
	assert.Equal(t, "key-auth", config.Children("plugins", "route", route)[0]["name"])
	assert.Equal(t, "bot-detection", config.Children("plugins", "service", backend)[0]["name"])
	assert.Equal(t, "rate-limiting", config.Children("plugins", "consumer", config.Named("consumers", "ann"))[0]["name"])
	assert.Equal(t, "hunter2", config["key-auths"][0]["key"])
	assert.NotNil(t, config.Named("snis", "shop.test"))
	assert.Contains(t, n.serviceAt("nginx.test", "/"), ".web.80")
	assert.Contains(t, n.serviceAt("a.wild.test", "/"), ".web.80")

	next := e.EchoPod("web", 2)
	web.SetPods(next)
	e.Await("the new target", func() error {
		targets := n.list("/upstreams/" + kongnode.Text(backend, "host") + "/targets")
		return harness.Want(len(targets) == 1 && targets[0]["target"] == next.Address(pods.Port), "the targets are %v", targets)
	})
	e.Delete(&corev1.Secret{ObjectMeta: named("ann")})
	awaitProgrammed(e, "ann", "Invalid")
	e.Await("the key to go", func() error { return harness.Want(len(n.list("/key-auths")) == 0, "it is there") })

	n.forget()
	n.awaitService(e, "shop.test", "/api", kongnode.Text(backend, "name"))
	m.AwaitMetric(1, "signalbox_kong_replicas", `state="current"`)
	assertKept(e, m, "hunter2")
}

func TestOnKongRejectedObjectsAreClosedAndTold(t *testing.T) {
	n := newNode(t)
	e := harness.New(t)
	e.Backend("web")
	e.Apply(plugin("typo", "key-auth", "config: {keys: [k]}") + plugin("custom", "not-installed", "") +
		plugin("addresses", "ip-restriction", "configFrom: {secretKeyRef: {name: addresses, key: config}}") + secret("addresses", "", `config: "allow: [hunter2]"`))
	good, typo := ingress("a-good", "/", "web"), ingress("a-typo", "/typo", "web", "plugins=typo")
	custom, addresses := ingress("a-custom", "/custom", "web", "plugins=custom"), ingress("a-addresses", "/addresses", "web", "plugins=addresses")
	nginx := ingress("a-nginx", "/nginx", "web", "nginx.ingress.kubernetes.io/limit-rps=1")
	e.Create(good, typo, custom, addresses, nginx)
	m := startOnKong(e, n)
	e.AwaitAddresses(good, harness.PublishedAddress)
	for _, path := range []string{"/typo", "/custom", "/addresses", "/nginx"} {
		assert.Equal(t, closedService, n.serviceAt("a.test", path), path)
	}
	assert.Equal(t, e.Namespace+".web.80", n.serviceAt("a.test", "/"))

	atFault := &kongv1.KongPlugin{ObjectMeta: named("typo")}
	e.Get(atFault)
	e.AwaitWarning(atFault, "KongConfigurationApplyFailed", "config.keys")
	e.AwaitWarning(typo, "KongConfigurationApplyFailed", "config.keys")
	e.AwaitWarning(custom, "not enabled")
	e.AwaitWarning(addresses, "config.allow")
	e.AwaitWarning(nginx, "UnsupportedOnKong", "rate-limit")
	e.Get(typo)
	assert.Empty(t, harness.Addresses(typo))
	assertKept(e, m, "hunter2")

	e.Apply(plugin("typo", "key-auth", "config: {key_names: [k]}"))
	e.AwaitAddresses(typo, harness.PublishedAddress)
	assert.Equal(t, e.Namespace+".web.80", n.serviceAt("a.test", "/typo"))
}

func TestOnKongStreams(t *testing.T) {
	n := newNode(t)
	e := harness.New(t)
	e.Backend("web")
	udpService(e, "dns")
	e.Create(ingress("web", "/", "web"))
	e.Apply(stream("TCPIngress", "plain", "", rule("9000", "", "web")) + stream("UDPIngress", "dns", "", rule("9000", "", "dns")) +
		stream("TCPIngress", "sealed", "konghq.com/protocols: tls_passthrough", rule("9443", "sealed.test", "web")) +
		stream("TCPIngress", "guarded", "konghq.com/plugins: absent", rule("9001", "", "web")))
	startOnKong(e, n, "--kong-tcp-ports=9000-9001", "--kong-tls-ports=9443", "--kong-udp-ports=9000")
	e.Await("the routes", func() error { return harness.Want(len(n.list("/routes")) == 5, "they are %v", n.list("/routes")) })
	config := n.config()
	for name, want := range map[string]string{
		"plain.0": "[tcp tls] [] tcp", "dns.0.udp": "[udp] [] udp", "sealed.0": "[tls_passthrough] [sealed.test] tcp", "web.web.web.test.80": "[http https] [] http",
	} {
		route := config.Named("routes", e.Namespace+"."+name)
		assert.Equal(t, want, fmt.Sprintf("%v %v %v", route["protocols"], kongnode.Texts(route, "snis"), config.Parent(route, "service")["protocol"]), name)
	}
	assert.Equal(t, closedService+"-tcp", config.Parent(config.Named("routes", e.Namespace+".guarded.0"), "service")["name"])
}

func TestReplicasAreFoundThroughTheirService(t *testing.T) {
	t.Parallel()
	e, ca := harness.New(t), certs.NewCA("ca")
	e.Backend("web")
	web := ingress("web", "/", "web")
	e.Create(web)
	nodes, replicas := []*kongnode.Node{{Token: "t"}, {Token: "t"}}, []*pods.Pod{}
	for i, n := range nodes {
		security := &tls.Config{Certificates: []tls.Certificate{ca.Issue("*.admin." + e.Namespace + ".svc").TLS}}
		replicas = append(replicas, e.Network.NewPod(fmt.Sprint("kong-", i)).ServeTLS(pods.Port, n, security))
	}
	object := pods.NewService(e.Namespace, "admin")
	object.Spec.Ports[0].Name = "admin-tls"
	admin := e.Expose(object, replicas[0])
	roots := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(roots, ca.CertPEM, 0o600))
	start(e, "--dataplane=kong", "--kong-admin-service="+e.Namespace+"/admin", "--kong-admin-ca-cert-file="+roots, "--kong-admin-token=t", "--kong-sync-interval=10ms")
	e.AwaitAddresses(web, harness.PublishedAddress)
	assert.Len(t, nodes[0].Config()["routes"], 1)

	e.Update(admin.Slice, func() {
		admin.Slice.Endpoints = pods.Endpoints(replicas...)
		admin.Slice.Endpoints[1].Conditions.Ready = new(false)
	})
	e.Await("the replica that is not ready", func() error { return harness.Want(len(nodes[1].Config()["routes"]) == 1, "it has no route") })
	assert.Equal(t, 1, nodes[0].Posts())
}

func TestComponentsRunKongBesideTheManager(t *testing.T) {
	t.Parallel()
	e, folder := harness.New(t), t.TempDir()
	config, err := filepath.Rel(folder, controlplane.RepoPath("config"))
	require.NoError(t, err)
	overlay := fmt.Sprintf("resources: [%s/manager]\ncomponents: [%[1]s/components/ingress, %[1]s/components/kong, %[1]s/components/kong-gateway]", config)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kustomization.yaml"), []byte(overlay), 0o600))
	manifests, err := e.ControlPlane.Kubectl(t.Context(), "kustomize", folder)
	require.NoError(t, err)
	objects, err := controlplane.Decode([]byte(manifests))
	require.NoError(t, err)

	deployment := &appsv1.Deployment{}
	at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Deployment" })
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[at].Object, deployment, true))
	deployment.Namespace = e.Namespace
	e.Create(deployment)
	containers := deployment.Spec.Template.Spec.Containers
	require.Len(t, containers, 2)
	portsOf := func(c corev1.Container) (names []string) {
		for _, port := range c.Ports {
			names = append(names, port.Name)
		}
		return names
	}
	assert.NotContains(t, portsOf(containers[0]), "http")
	assert.Subset(t, portsOf(containers[1]), []string{"http", "https"})
	listen := slices.IndexFunc(containers[1].Env, func(v corev1.EnvVar) bool { return v.Name == "KONG_ADMIN_LISTEN" })
	assert.Subset(t, containers[0].Args, []string{"--suites=kong", "--dataplane=kong", "--kong-admin-url=http://" + containers[1].Env[listen].Value})
}

func tlsOf(host, secret string) []networkingv1.IngressTLS {
	return []networkingv1.IngressTLS{{Hosts: []string{host}, SecretName: secret}}
}

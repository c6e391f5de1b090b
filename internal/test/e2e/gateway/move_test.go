package gateway_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// run runs a command against the test's namespace.
func (r *rig) run(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(r.T.Output())
	cmd.SetArgs(append(args, "--kubeconfig="+r.ControlPlane.Kubeconfig, "--watch-namespace="+r.Namespace, "--share-address-with="+r.Namespace))
	err := cmd.ExecuteContext(r.T.Context())
	return out.String(), err
}

// servedBy waits until an object of the kind has served a new request.
func (r *rig) servedBy(m *harness.Manager, kind string) {
	r.T.Helper()
	before, _ := m.Metric("signalbox_proxy_requests_total", `kind="`+kind+`"`)
	r.Await("requests to an "+kind, func() error {
		now, _ := m.Metric("signalbox_proxy_requests_total", `kind="`+kind+`"`)
		return harness.Want(now > before, "there have been none")
	})
}

func TestAHostMovesToAnHTTPRouteAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	const prefix = "nginx.ingress.kubernetes.io/"
	r, ca := newRig(t), certs.NewCA("test")
	r.Backend("web")
	app, admin := harness.Ingress("app", "app.test", "/", "web"), harness.Ingress("admin", "app.test", "/admin", "web")
	app.Annotations = map[string]string{prefix + "ssl-redirect": "false", prefix + "x-forwarded-prefix": "/shop", prefix + "rewrite-target": "/inner"}
	admin.Annotations = map[string]string{prefix + "ssl-redirect": "false", prefix + "auth-type": "basic", prefix + "auth-secret": "users"}
	app.Spec.IngressClassName, admin.Spec.IngressClassName = new("nginx"), new("nginx")
	app.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{"app.test"}, SecretName: "tls"}}
	r.Create(annsSecret(), ca.Issue("app.test").Secret("tls"), app.DeepCopy(), admin.DeepCopy())
	m := r.startProxy("--suites=ingress,gateway", "--ingress-class=nginx", "--share-address-with="+r.Namespace)
	loads := []*traffic.Load{m.StartLoad(appURL, traffic.Target("/inner")), m.StartLoad(appURL+"admin", unauthorized)}
	settle := func(kind string) {
		t.Helper()
		r.servedBy(m, kind)
		for _, load := range loads {
			r.AwaitRound(load)
		}
		m.Expect("https://app.test/admin", fromWeb, asAnn, traffic.Trust(ca.Pool()))
	}

	converted, err := r.run(inspect.ConvertCommand(), "--ingress-class=nginx", "--gateway-class="+r.class)
	require.NoError(t, err)
	objects := r.Apply(converted)
	gateway := &gatewayv1.Gateway{ObjectMeta: named("nginx")}
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	assert.Equal(t, harness.PublishedAddress, gateway.Status.Addresses[0].Value)
	routes := []*gatewayv1.HTTPRoute{{ObjectMeta: named("app")}, {ObjectMeta: named("admin")}}
	for _, route := range routes {
		r.awaitRoute(route, "Accepted=True/Accepted")
	}
	settle("Ingress")
	r.Delete(admin)
	settle("HTTPRoute")
	r.Delete(app)
	r.AwaitGone(app)
	settle("HTTPRoute")

	r.Create(app, admin)
	r.AwaitAddresses(app, harness.PublishedAddress)
	r.AwaitAddresses(admin, harness.PublishedAddress)
	for _, object := range slices.Backward(objects) {
		r.Delete(object)
	}
	settle("Ingress")
	for _, load := range loads {
		assert.NoError(t, load.Stop())
	}
}

func TestSharingTheAddressKeepsTheOwnersOfHosts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	owner, uninvited := r.tenant(), r.tenant()
	owner.Backend("owned")
	owner.Create(harness.Ingress("owned", "owned.test", "/", "owned"))
	r.Backend("web")
	r.routeTo("app", "{"+toWeb+"}")
	uninvited.Backend("web")
	uninvited.share()
	uninvited.routeTo("uninvited", "{"+toWeb+"}")
	m := r.startShared("--suites=ingress,gateway")

	m.Expect(appURL, fromWeb)
	m.Expect("https://app.test/", traffic.Status(http.StatusNotFound))
	m.Expect("http://uninvited.test/", traffic.Status(http.StatusNotFound))
	uninvited.awaitGateway(&gatewayv1.Gateway{ObjectMeta: named("edge")}, "Accepted=False/UnsupportedAddress")

	intruder := r.routeTo("owned", "{matches: [{path: {value: /login}}], "+toWeb+"}")
	r.AwaitWarning(intruder, "HostTaken")
	m.Expect("http://owned.test/login", traffic.From("owned"))
	late := harness.Ingress("late", "app.test", "/login", "owned")
	owner.Create(late)
	owner.AwaitWarning(late, "HostTaken")
	m.Expect(appURL+"login", fromWeb)
}

func TestConvertKeepsKongsPluginsAndPaths(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	r.Apply(`
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata: {name: key}
plugin: key-auth
---
apiVersion: v1
kind: Secret
metadata: {name: ada, labels: {konghq.com/credential: key-auth}}
stringData: {key: sesame}
---
apiVersion: configuration.konghq.com/v1
kind: KongConsumer
metadata: {name: ada, annotations: {kubernetes.io/ingress.class: kong}}
username: ada
credentials: [ada]
`)
	ingress := harness.Ingress("api", "app.test", "/api", "web")
	ingress.Spec.IngressClassName = new("kong")
	ingress.Annotations = map[string]string{"konghq.com/plugins": "key", "konghq.com/strip-path": "true", "konghq.com/methods": "GET"}
	paths := &ingress.Spec.Rules[0].HTTP.Paths
	*paths = append(*paths, harness.IngressPath(netv1.PathTypeImplementationSpecific, `/~/v\d+`, "web"), harness.IngressPath(netv1.PathTypeImplementationSpecific, "/raw", "web"))
	r.Create(ingress)
	converted, err := r.run(inspect.ConvertCommand(), "--ingress-class=kong", "--gateway-class="+r.class)
	require.NoError(t, err)

	for _, step := range []func(){func() {}, func() { r.Apply(converted); r.Delete(ingress) }} {
		step()
		m := r.startProxy("--suites=ingress,gateway,kong", "--ingress-class=kong", "--share-address-with="+r.Namespace)
		key := traffic.Header("apikey", "sesame")
		for _, path := range []string{"api/a", "v12/a", "rawa"} {
			m.Expect(appURL+path, unauthorized)
			m.Expect(appURL+path, traffic.All(traffic.Target("/a"), traffic.BackendHeader("X-Consumer-Username", "ada")), key)
		}
		m.Expect(appURL+"api", traffic.Status(http.StatusNotFound), key, traffic.Method(http.MethodPost))
		m.Stop()
	}
}

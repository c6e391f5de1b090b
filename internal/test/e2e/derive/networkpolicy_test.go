package derive_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	appconfig "github.com/signalbox-dev/signalbox/pkg/apis/appconfig/v1alpha1"
)

const (
	policySuite = "--suites=network-policy"
	tcp, udp    = corev1.ProtocolTCP, corev1.ProtocolUDP
)

func config(name string, services ...appconfig.Service) *appconfig.AppEnvConfigTemplateV2 {
	return &appconfig.AppEnvConfigTemplateV2{ObjectMeta: named(name), Spec: appconfig.Spec{Services: services}}
}

// service protects port 8080 of the app of the same name.
func service(name string, clients ...string) appconfig.Service {
	s := appconfig.Service{Name: name, DeploymentApp: name, DeploymentPort: 8080, ServicePort: 80}
	for _, client := range clients {
		s.AllowedClients = append(s.AllowedClients, appconfig.Client{Name: client})
	}
	return s
}

func policyOf(config, service string) *netv1.NetworkPolicy {
	return &netv1.NetworkPolicy{ObjectMeta: named(config + "-service--" + service)}
}

func TestWhoReachesWhat(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	here := e.Namespace
	admin, dns, anyPort, public := service("admin", "ops"), service("dns", "web"), service("any", "web"), service("public", "web")
	admin.DeploymentApp, admin.DeploymentPort = "db", 9090
	dns.DeploymentPortProtocol, anyPort.DeploymentPort, public.Ingress = "UDP", 0, &appconfig.ServiceIngress{Host: "shop.test"}
	e.Create(config("shop", service("db", "api", "other/web"), admin, dns, anyPort, service("open"), public))
	e.StartManager(policySuite, "--network-policy-proxy-namespace=edge")
	e.AwaitObject(policyOf("shop", "public"), exists)
	proxy := labels.Set{"app.kubernetes.io/name": "signalbox", "app.kubernetes.io/component": "proxy"}

	for _, c := range []struct {
		why      string
		from     pod
		to       string
		protocol corev1.Protocol
		port     int32
		want     bool
	}{
		{"a local client", app(here, "api"), "db", tcp, 8080, true},
		{"its namesake elsewhere", app("other", "api"), "db", tcp, 8080, false},
		{"a client in another namespace", app("other", "web"), "db", tcp, 8080, true},
		{"its local namesake", app(here, "web"), "db", tcp, 8080, false},
		{"its neighbour", app("other", "batch"), "db", tcp, 8080, false},
		{"the Service's port", app(here, "api"), "db", tcp, 80, false},
		{"another service's port on the same pods", app(here, "api"), "db", tcp, 9090, false},
		{"that service's own client", app(here, "ops"), "db", tcp, 9090, true},
		{"the given protocol", app(here, "web"), "dns", udp, 8080, true},
		{"another protocol", app(here, "web"), "dns", tcp, 8080, false},
		{"any port where none is given", app(here, "web"), "any", udp, 1234, true},
		{"a service with no clients", app("other", "batch"), "open", tcp, 8080, true},
		{"the proxy, with an ingress", pod{"edge", proxy}, "public", tcp, 8080, true},
		{"the proxy, without one", pod{"edge", proxy}, "db", tcp, 8080, false},
		{"a pod that copies the proxy's labels", pod{here, proxy}, "public", tcp, 8080, false},
		{"the proxy's neighbour", app("edge", "batch"), "public", tcp, 8080, false},
	} {
		assert.Equal(t, c.want, reaches(e, c.from, app(here, c.to), c.protocol, c.port), c.why)
	}
}

func TestABadClientIsSkippedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent := config("shop", service("db", "web", "revoked"), service("old", "web"))
	e.Create(parent)
	m := e.StartManager(policySuite)
	e.AwaitObject(policyOf("shop", "old"), exists)

	bad := []string{"", "ns/", "/app", "a/b/c", "no spaces", "UPPER/app"}
	badPort, badProtocol := service("port", "web"), service("protocol", "web")
	badPort.DeploymentPort, badProtocol.DeploymentPortProtocol = 70000, "HTTP"
	e.Update(parent, func() {
		parent.Spec.Services = []appconfig.Service{service("db", "web", "a/b/c"), service("closed", bad...), badPort, badProtocol}
	})
	e.AwaitGone(policyOf("shop", "old"))
	for _, name := range bad {
		e.AwaitWarning(parent, "spec.services[1].allowedClients", `"`+name+`"`)
	}
	e.AwaitWarning(parent, "spec.services[2].deploymentPort")
	e.AwaitWarning(parent, "spec.services[3].deploymentPortProtocol")

	assert.True(t, reaches(e, app(e.Namespace, "web"), app(e.Namespace, "db"), tcp, 8080))
	assert.False(t, reaches(e, app(e.Namespace, "revoked"), app(e.Namespace, "db"), tcp, 8080))
	for _, closed := range []string{"closed", "port", "protocol"} {
		assert.False(t, reaches(e, app(e.Namespace, "web"), app(e.Namespace, closed), tcp, 8080), closed)
	}
	idle(e, m)
	m.AwaitMetric(0, "signalbox_reconciles_total", `result="error"`)
}

func TestABadServiceKeepsItsEarlierPolicy(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	apps := []string{"first", "renamed", "repeated", "unlabelled", "long"}
	parent := config("shop")
	for _, name := range apps {
		parent.Spec.Services = append(parent.Spec.Services, service(name, "web"))
	}
	e.Create(parent)
	e.StartManager(policySuite)
	e.AwaitObject(policyOf("shop", "long"), exists)

	e.Update(parent, func() {
		s := parent.Spec.Services
		s[1].Name, s[2].Name, s[3].DeploymentApp, s[4].Name = "Not_Valid", "first", "", strings.Repeat("x", 250)
	})
	e.AwaitWarning(parent, "spec.services[1].name", "Not_Valid")
	e.AwaitWarning(parent, "spec.services[2].name", "earlier service")
	e.AwaitWarning(parent, "spec.services[3].deploymentApp")
	e.AwaitWarning(parent, "spec.services[4].name", "253")
	for _, name := range apps {
		assert.False(t, reaches(e, app(e.Namespace, "stranger"), app(e.Namespace, name), tcp, 8080), name)
	}
}

func TestIstioNamespacesKeepWhatTheyHaveAndGetNothingNew(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, namespace := config("shop", service("db", "web")), &corev1.Namespace{ObjectMeta: named(e.Namespace)}
	e.Create(parent)
	e.StartManager(policySuite)
	old := policyOf("shop", "db")
	e.AwaitObject(old, exists)

	e.Update(namespace, func() { namespace.Labels["istio-injection"] = "enabled" })
	e.AwaitWarning(parent, "NotEnforced", "istio-injection")
	e.Update(parent, func() { parent.Spec.Services = []appconfig.Service{service("cache", "web")} })
	absent(e, policyOf("shop", "cache"))
	untouched(e, old)

	e.Update(namespace, func() { namespace.Labels["istio-injection"] = "disabled" })
	e.AwaitObject(policyOf("shop", "cache"), exists)
	e.AwaitGone(old)
}

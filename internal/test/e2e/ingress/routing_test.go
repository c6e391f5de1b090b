package ingress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// expectRoutes checks which Service answers each URL. An empty name means 404.
func expectRoutes(e *harness.Env, m *harness.Manager, services map[string]string) {
	e.T.Helper()
	for url, service := range services {
		check := notFound
		if service != "" {
			check = traffic.From(service)
		}
		assert.NoError(e.T, check(m.Request(url)), url)
	}
}

func backends(e *harness.Env, names ...string) {
	e.T.Helper()
	for _, name := range names {
		e.Backend(name)
	}
}

func TestPathTypes(t *testing.T) {
	e := parallel(t)
	backends(e, "exact", "prefix", "deep", "specific")
	ingress := harness.Ingress("paths", "web.test", "/a", "prefix")
	rule := ingress.Spec.Rules[0].HTTP
	rule.Paths = append(rule.Paths,
		harness.IngressPath(networkingv1.PathTypeExact, "/a", "exact"),
		harness.IngressPath(networkingv1.PathTypeExact, "/ping", "exact"),
		harness.IngressPath(networkingv1.PathTypePrefix, "/a/b/", "deep"),
		harness.IngressPath(networkingv1.PathTypeImplementationSpecific, "/docs", "specific"))
	empty := harness.Ingress("empty", "empty.test", "/", "specific")
	empty.Spec.Rules[0].HTTP.Paths[0] = harness.IngressPath(networkingv1.PathTypeImplementationSpecific, "", "specific")
	e.Create(ingress, empty)

	expectRoutes(e, e.StartManager(), map[string]string{
		"http://web.test/a":          "exact",
		"http://web.test/a?x=/a/b":   "exact",
		"http://web.test/a/":         "prefix",
		"http://web.test/a/bc":       "prefix",
		"http://web.test/a/b":        "deep",
		"http://web.test/a//b/c":     "deep",
		"http://web.test/a/x/../b":   "deep",
		"http://web.test/ab":         "",
		"http://web.test/A":          "",
		"http://web.test/ping/":      "",
		"http://web.test/pingpong":   "",
		"http://web.test/docs/intro": "specific",
		"http://empty.test/anything": "specific",
	})
}

func TestHostPrecedence(t *testing.T) {
	e := parallel(t)
	backends(e, "precise", "wildcard", "any")
	e.Create(
		harness.Ingress("any", "", "/", "any"),
		harness.Ingress("wildcard", "*.a.test", "/", "wildcard"),
		harness.Ingress("precise", "www.a.test", "/", "precise"))

	expectRoutes(e, e.StartManager(), map[string]string{
		"http://www.a.test/":      "precise",
		"http://WWW.A.test:8000/": "precise",
		"http://x.a.test/":        "wildcard",
		"http://a.test/":          "any",
		"http://x.y.a.test/":      "any",
	})
}

func TestDefaultBackend(t *testing.T) {
	e := parallel(t)
	backends(e, "api", "fallback", "catch-all")
	withRules, catchAll := harness.Ingress("web", "web.test", "/api", "api"), harness.Ingress("catch-all", "", "/", "catch-all")
	withRules.Spec.DefaultBackend = new(harness.IngressPath(networkingv1.PathTypePrefix, "/", "fallback").Backend)
	catchAll.Spec.DefaultBackend, catchAll.Spec.Rules = &catchAll.Spec.Rules[0].HTTP.Paths[0].Backend, nil
	e.Create(catchAll, withRules)

	expectRoutes(e, e.StartManager(), map[string]string{
		"http://web.test/api":   "api",
		"http://web.test/other": "fallback",
		"http://other.test/api": "catch-all",
	})
}

func TestNamedPorts(t *testing.T) {
	e := parallel(t)
	service := pods.NewService(e.Namespace, "web")
	service.Spec.Ports = []corev1.ServicePort{
		{Name: "public", Port: 80, TargetPort: intstr.FromString("main")},
		{Name: "admin", Port: 81, TargetPort: intstr.FromInt32(9090)},
	}
	e.Expose(service, e.EchoPod("web", 1).Serve(9090, pods.EchoHandler("admin", "web-1")))
	admin := harness.Ingress("admin", "admin.test", "/", "web")
	admin.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port = networkingv1.ServiceBackendPort{Name: "admin"}
	e.Create(admin)

	expectRoutes(e, serve(e), map[string]string{"http://web.test/": "web", "http://admin.test/": "admin"})
}

func TestRoutesFollowEditsAndDeletion(t *testing.T) {
	e := parallel(t)
	backends(e, "blue", "green")
	m := e.StartManager()
	ingress := harness.Ingress("web", "old.test", "/", "blue")
	e.Create(ingress)
	m.Await("http://old.test/", traffic.From("blue"))

	e.Update(ingress, func() { ingress.Spec = harness.Ingress("web", "new.test", "/", "green").Spec })
	m.Await("http://new.test/", traffic.From("green"))
	m.Await("http://old.test/", notFound)

	e.Delete(ingress)
	m.Await("http://new.test/", notFound)
}

func TestFinalizerDoesNotKeepADeletedObjectServing(t *testing.T) {
	e := parallel(t)
	hold := []string{"example.test/hold"}
	web := e.Backend("web")
	e.Update(web.Service, func() { web.Service.Finalizers = hold })
	held := harness.Ingress("held", "held.test", "/", "web")
	held.Finalizers = hold
	e.Create(held)
	m := serve(e)
	m.Expect("http://held.test/", traffic.From("web"))

	e.Delete(held)
	m.Await("http://held.test/", notFound)
	e.Delete(web.Service)
	m.Await("http://web.test/", unavailable)

	e.Update(held, func() { held.Finalizers = nil })
	e.Update(web.Service, func() { web.Service.Finalizers = nil })
}

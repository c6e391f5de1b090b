// Package nginx_test sends requests through each of ingress-nginx's annotations.
package nginx_test

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

// annotations are named without their prefix.
type annotations map[string]string

// site is a manager that serves the classes signalbox and nginx, with a backend named web.
type site struct {
	*harness.Env
	*harness.Manager
	web *harness.Backend
}

func newSite(t *testing.T, flags ...string) *site {
	t.Helper()
	t.Parallel()
	e := harness.New(t)
	web := e.Backend("web")
	return &site{e, e.StartManager(append(flags, "--suites=ingress", "--ingress-class=signalbox,nginx")...), web}
}

// ingress returns an Ingress for <name>.test that leads to a Service.
func ingress(name, path, service string, with annotations, changes ...func(*netv1.Ingress)) *netv1.Ingress {
	built := harness.Ingress(name, name+".test", path, service)
	built.Spec.Rules[0].HTTP.Paths[0].PathType = new(netv1.PathTypeImplementationSpecific)
	built.Annotations = map[string]string{}
	for key, value := range with {
		if !strings.Contains(key, "/") {
			key = nginx.Prefix + key
		}
		built.Annotations[key] = value
	}
	for _, change := range changes {
		change(built)
	}
	return built
}

func onHost(host string) func(*netv1.Ingress) {
	return func(i *netv1.Ingress) { i.Spec.Rules[0].Host = host }
}

func inNginxClass(i *netv1.Ingress) { i.Spec.IngressClassName = new("nginx") }

func withTLS(i *netv1.Ingress) {
	i.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{i.Spec.Rules[0].Host}}}
}

func ofType(pathType netv1.PathType) func(*netv1.Ingress) {
	return func(i *netv1.Ingress) { i.Spec.Rules[0].HTTP.Paths[0].PathType = &pathType }
}

// serve creates an Ingress, and waits until it is served.
func (s *site) serve(name, path, service string, with annotations, changes ...func(*netv1.Ingress)) *netv1.Ingress {
	s.T.Helper()
	created := ingress(name, path, service, with, changes...)
	s.Create(created)
	s.AwaitAddresses(created, harness.PublishedAddress)
	return created
}

func (s *site) secret(name string, data map[string]string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
	s.Create(secret)
	return secret
}

func redirect(status int, location string) traffic.Check {
	return traffic.All(traffic.Status(status), traffic.ResponseHeader("Location", location))
}

func backendHost(host string) traffic.Check {
	return func(r *traffic.Response) error {
		return harness.Want(r.Echo.Host == host, "the backend got Host %q", r.Echo.Host)
	}
}

func password(user, password string) traffic.Option {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(user, password)
	return traffic.Header("Authorization", request.Header.Get("Authorization"))
}

func post(bytes int) []traffic.Option {
	return []traffic.Option{traffic.Method(http.MethodPost), traffic.Body(strings.Repeat("x", bytes))}
}

var (
	fromWeb = traffic.From("web")
	closed  = traffic.Status(http.StatusServiceUnavailable)
	missing = traffic.Status(http.StatusNotFound)
)

// Await is the manager's, not the environment's.
func (s *site) Await(url string, check traffic.Check, options ...traffic.Option) *traffic.Response {
	s.T.Helper()
	return s.Manager.Await(url, check, options...)
}

//go:build upstream

package ingress

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cucumber/godog"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// Not parallel: the features need a default class, which is cluster-wide.
func TestUpstreamIngressConformance(t *testing.T) {
	require.NotEmpty(t, os.Getenv("UPSTREAM_DATA"), "set UPSTREAM_DATA")
	features, err := filepath.Glob(filepath.Join(os.Getenv("UPSTREAM_DATA"), "ingress-conformance", "*.feature"))
	require.NoError(t, err)
	require.Len(t, features, 5)

	class := ingressClass("conformance", ourController)
	class.Annotations = map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"}
	harness.New(t).Create(class)

	for _, path := range features {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) {
			scenarios := 0
			status := godog.TestSuite{
				ScenarioInitializer: func(steps *godog.ScenarioContext) {
					scenarios++
					(&scenario{env: harness.New(t), backends: map[string]*harness.Backend{}}).register(steps)
				},
				Options: &godog.Options{
					Format: "progress", Strict: true, NoColors: true, Output: t.Output(),
					FeatureContents: []godog.Feature{{Name: filepath.Base(path), Contents: text}},
				},
			}.Run()
			require.Zero(t, status)
			require.GreaterOrEqual(t, scenarios, strings.Count(string(text), "\n  Scenario"))
		})
	}
}

// scenario has its own namespace and manager.
type scenario struct {
	env         *harness.Env
	manager     *harness.Manager
	ingress     *networkingv1.Ingress
	backends    map[string]*harness.Backend
	certificate *certs.Certificate
	response    *traffic.Response
	responses   []*traffic.Response
}

func (s *scenario) register(steps *godog.ScenarioContext) {
	equal := func(got func() string) func(string) error {
		return func(want string) error { return harness.Want(got() == want, "got %q", got()) }
	}
	for pattern, step := range map[string]any{
		`a new random namespace`: func() { s.env = s.env.In(s.env.NewNamespace()) },
		`a self-signed TLS secret named "(.*)" for the "(.*)" hostname`:             s.createSecret,
		`an Ingress resource(?: in a new random namespace)?`:                        s.createIngress,
		`an Ingress resource named "(.*)" with this spec:`:                          s.createIngressFromSpec,
		`The backend deployment "(.*)" for the ingress resource is scaled to (\d+)`: s.scale,
		`The Ingress status shows the IP address or FQDN where it is exposed`:       func() { s.env.AwaitAddresses(s.ingress, harness.PublishedAddress) },
		`The Ingress status should not contain the IP address or FQDN`:              s.hasNoAddress,

		`I send a "(\w+)" request to "(.*)"`:               s.send,
		`I send a "(\w+)" request to http://"(.*)"/"(.*)"`: s.sendTo,
		`I send (\d+) requests to "(.*)"`:                  s.sendMany,

		`the secure connection must verify the "(.*)" hostname`:         func(host string) error { return s.response.TLS.VerifiedChains[0][0].VerifyHostname(host) },
		`the response status-code must be (\d+)`:                        func(status int) error { return traffic.Status(status)(s.response) },
		`the response must be served by the "(.*)" service`:             equal(func() string { return s.response.Echo.Service }),
		`the response proto must be "(.*)"`:                             equal(func() string { return s.response.Proto }),
		`the request host must be "(.*)"`:                               equal(func() string { return s.response.Echo.Host }),
		`the request method must be "(.*)"`:                             equal(func() string { return s.response.Echo.Method }),
		`the request proto must be "(.*)"`:                              equal(func() string { return s.response.Echo.Proto }),
		`the request path must be "(.*)"`:                               func(path string) error { return traffic.Target("/" + path)(s.response) },
		`the response headers must contain <key> with matching <value>`: func(table *godog.Table) error { return hasHeaders(s.response.Header, table) },
		`the request headers must contain <key> with matching <value>`:  func(table *godog.Table) error { return hasHeaders(s.response.Echo.Header, table) },
		`all the responses status-code must be (\d+) and the response body should contain the IP address of (\d+) different Kubernetes pods`: s.spreadOver,
	} {
		steps.Step("^"+pattern+"$", step)
	}
}

func (s *scenario) createSecret(name, host string) {
	s.certificate = certs.SelfSigned(host)
	s.env.Create(s.certificate.Secret(name))
}

func (s *scenario) createIngress(manifest *godog.DocString) error {
	s.ingress = &networkingv1.Ingress{}
	if err := yaml.UnmarshalStrict([]byte(manifest.Content), s.ingress); err != nil {
		return err
	}
	s.deploy()
	return nil
}

func (s *scenario) createIngressFromSpec(name string, spec *godog.DocString) error {
	s.ingress = &networkingv1.Ingress{}
	s.ingress.Name = name
	if err := yaml.UnmarshalStrict([]byte(spec.Content), &s.ingress.Spec); err != nil {
		return err
	}
	s.deploy()
	return nil
}

// deploy creates the Ingress and an echo Service for each of its backends, and starts a manager.
func (s *scenario) deploy() {
	if backend := s.ingress.Spec.DefaultBackend; backend != nil {
		s.expose(backend.Service.Name)
	}
	for _, rule := range s.ingress.Spec.Rules {
		for _, path := range rule.HTTP.Paths {
			s.expose(path.Backend.Service.Name)
		}
	}
	s.env.Create(s.ingress)
	s.manager = s.env.StartManager()
}

func (s *scenario) expose(name string) {
	if s.backends[name] == nil {
		service := pods.NewService(s.env.Namespace, name)
		service.Spec.Ports[0].Port = 8080
		s.backends[name] = s.env.Expose(service, s.env.EchoPod(name, 1))
	}
}

func (s *scenario) scale(name string, replicas int) {
	members := s.backends[name].Pods
	for len(members) < replicas {
		members = append(members, s.env.EchoPod(name, len(members)+1))
	}
	s.backends[name].SetPods(members...)
	s.manager.Await("http://scaled.test/", traffic.FromPod(members[replicas-1].Name))
}

func (s *scenario) hasNoAddress() {
	// Once another Ingress has its address, this one has had its chance.
	served := harness.Ingress("served", "served.test", "/", "absent")
	s.env.Create(served)
	s.env.AwaitAddresses(served, harness.PublishedAddress)
	s.env.Consistently("an empty status", time.Second, func() error {
		s.env.Get(s.ingress)
		return harness.Want(len(harness.Addresses(s.ingress)) == 0, "it has %v", harness.Addresses(s.ingress))
	})
}

func (s *scenario) send(method, url string) (err error) {
	options := []traffic.Option{traffic.Method(method)}
	if s.certificate != nil {
		options = append(options, traffic.Trust(s.certificate.Pool()))
	}
	s.response, err = s.manager.Do(s.env.T.Context(), url, options...)
	return err
}

func (s *scenario) sendTo(method, host, path string) error {
	if host == "" {
		host = s.manager.HTTP
	}
	return s.send(method, "http://"+host+"/"+path)
}

func (s *scenario) sendMany(count int, url string) error {
	for range count {
		if err := s.send(http.MethodGet, url); err != nil {
			return err
		}
		s.responses = append(s.responses, s.response)
	}
	return nil
}

func (s *scenario) spreadOver(status, want int) error {
	seen := map[string]bool{}
	for _, response := range s.responses {
		if err := traffic.Status(status)(response); err != nil {
			return err
		}
		seen[response.Echo.Pod] = true
	}
	return harness.Want(len(seen) == want, "%d pods answered", len(seen))
}

func hasHeaders(header http.Header, table *godog.Table) error {
	for _, row := range table.Rows[1:] {
		name, want := row.Cells[0].Value, row.Cells[1].Value
		if got := header.Get(name); got == "" || want != "*" && got != want {
			return fmt.Errorf("the header %s is %q, not %q", name, got, want)
		}
	}
	return nil
}

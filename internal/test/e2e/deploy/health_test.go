package deploy

import (
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestIngressNginxsHealthChecksPass(t *testing.T) {
	e := harness.New(t)
	e.Backend("web")
	shop := harness.Ingress("shop", "shop.test", "/", "web")
	shop.Spec.IngressClassName = new("nginx")
	e.Create(shop)
	m := e.StartManager("--ingress-class=nginx", "--balancer-health-bind-address=127.0.0.1:0", "--shutdown-delay=5s")

	ok, notFound := traffic.Status(http.StatusOK), traffic.Status(http.StatusNotFound)
	m.Expect("http://192.0.2.7/healthz", ok)
	m.Expect("https://unknown.test/healthz", ok)
	m.Expect("http://192.0.2.7/other", notFound)
	m.Expect("http://shop.test/healthz", traffic.From("web"))
	m.Expect("http://unknown.test/healthz", notFound, traffic.Header("K-Network-Probe", "probe"))
	e.StartManager().Expect("http://192.0.2.7/healthz", notFound)

	catchAll := harness.Ingress("catch-all", "", "/", "web")
	catchAll.Spec.IngressClassName = new("nginx")
	catchAll.Annotations = map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "198.51.100.0/24"}
	e.Create(catchAll)
	m.Await("http://192.0.2.7/other", traffic.Status(http.StatusForbidden))
	m.Expect("http://192.0.2.7/healthz", ok)

	balancer := traffic.Client{HTTP: m.Process.Addresses().BalancerHealth}
	awaitHealth := func(check traffic.Check) {
		e.Await("the balancer's health check", func() error {
			response, err := balancer.Do(t.Context(), "http://192.0.2.7/healthz")
			if err != nil {
				return err
			}
			return check(response)
		})
	}
	awaitHealth(ok)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		m.Stop()
	}()
	awaitHealth(traffic.Status(http.StatusServiceUnavailable))
	m.Expect("http://shop.test/", traffic.From("web"))
	<-stopped
}

package gateway_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// retranslated names the objects whose Config a change replaces.
func (c *cluster) retranslated(change func()) (names []string) {
	before := map[*routing.Config]bool{}
	for config := range maps.Values(maps.Collect(c.Configs())) {
		before[config] = true
	}
	change()
	for owner, config := range c.Configs() {
		if !before[config] {
			names = append(names, owner.Kind+" "+owner.Name)
		}
	}
	return names
}

func TestChangesStayLocal(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("BackendTLSPolicy", "a", `spec: {targetRefs: [{group: "", kind: Service, name: a}], validation: {hostname: a.test, wellKnownCACertificates: System}}`)
	c.put("HTTPRoute", "one", rules(`matches: [{path: {value: /one}}], `+to("a")))
	c.put("HTTPRoute", "two", rules(`matches: [{path: {value: /two}}], `+to("a")))
	assert.Equal(t, []string{"HTTPRoute one"}, c.retranslated(func() { c.put("HTTPRoute", "one", rules(to("a"))) }))
	assert.Equal(t, []string{"ListenerSet team"}, c.retranslated(func() { c.put("ListenerSet", "team", listenerSet(`{name: own, port: 81, protocol: HTTP}`)) }))
}

func httpRoute(name, host, service string) client.Object {
	return &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{{Name: "edge"}}},
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(host)},
		Rules: []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{
			BackendObjectReference: gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(service), Port: new(int32(80))},
		}}}}},
	}}
}

func ingress(name, host, service string) client.Object {
	return harness.Ingress(name, host, "/", service)
}

// changer returns a function that times a round of changes among so many objects.
func changer(c *cluster, count int, scope routing.Scope, build func(name, host, service string) client.Object) func() float64 {
	const changes = 200
	put := func(n int, service string) (host string) {
		host = fmt.Sprintf("app-%d.test", n)
		object := build(fmt.Sprint("app-", n), host, service)
		object.SetNamespace("apps")
		c.store(object)
		return host
	}
	for n := range count {
		put(n, "a")
	}
	c.Settle()
	_, table := c.Proxy()
	return func() float64 {
		began := time.Now()
		for range changes {
			service := []string{"a", "b", "c"}[c.version%3]
			host := put(c.version*7919%count, service)
			c.Settle()
			if got := table.Route(&routing.Request{Scope: scope, Host: host, Path: "/"}).Spec.Backends[0].Service.Name; got != service {
				c.t.Fatalf("%s goes to %s, not %s", host, got, service)
			}
		}
		return float64(time.Since(began)) / changes
	}
}

// BenchmarkRouteChange times one change, from the store's write to the published route and
// its computed status: of an HTTPRoute among 10,000 and among 100, and of an Ingress among 10,000.
func BenchmarkRouteChange(b *testing.B) {
	const scope = "gateway/apps/edge/http"
	rounds := []func() float64{
		changer(newGateway(b, plainListener), 10_000, scope, httpRoute),
		changer(newGateway(b, plainListener), 100, scope, httpRoute),
		changer(newCluster(b, "ingress"), 10_000, routing.Public, ingress),
	}
	times := make([][]float64, len(rounds))
	for b.Loop() {
		for i, round := range rounds {
			times[i] = append(times[i], round())
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "ns/change")
	b.ReportMetric(median(0)/median(1), "size-ratio")
	b.ReportMetric(median(0)/median(2), "ingress-ratio")
	require.LessOrEqual(b, median(0)/median(1), 2.0)
	require.LessOrEqual(b, median(0)/median(2), 2.0)
}

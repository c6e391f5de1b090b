package incremental_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// layout says where the nth route is.
type layout func(n int) (host, path string)

var layouts = map[string]layout{
	"a host each": func(n int) (string, string) { return fmt.Sprintf("app-%d.test", n), "/" },
	"one host":    func(n int) (string, string) { return "app.test", fmt.Sprintf("/app/%d", n) },
}

// changer moves one route of a filled cluster between two Services.
type changer struct {
	*cluster
	layout layout
	routes int
	turn   int
	// One entry for each round.
	nanoseconds, bytes []float64
}

func newChanger(b *testing.B, routes int, at layout) *changer {
	c := &changer{cluster: newCluster(b), layout: at, routes: routes}
	for n := range routes {
		c.put(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: fmt.Sprint("service-", n/10)},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		})
		c.route(n, fmt.Sprint("service-", n/10))
	}
	c.Settle()
	return c
}

func (c *changer) route(n int, service string) {
	host, path := c.layout(n)
	ingress := harness.Ingress(fmt.Sprint("app-", n), host, path, service)
	ingress.Namespace = "apps"
	c.put(ingress)
}

func (c *changer) round(b *testing.B) {
	const changes = 200
	_, table := c.Proxy()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	started := time.Now()
	for range changes {
		c.turn++
		n, service := c.turn*7919%c.routes, fmt.Sprint("service-", c.turn%7)
		c.route(n, service)
		c.Settle()
		host, path := c.layout(n)
		if got := table.Route(&routing.Request{Host: host, Path: path}).Spec.Backends[0].Service.Name; got != service {
			b.Fatalf("%s%s goes to %s, not %s", host, path, got, service)
		}
	}
	c.nanoseconds = append(c.nanoseconds, float64(time.Since(started))/changes)
	runtime.ReadMemStats(&after)
	c.bytes = append(c.bytes, float64(after.TotalAlloc-before.TotalAlloc)/changes)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkChange times one change, from the store's write to the published
// route, among 10,000 routes and among 100, in alternating rounds.
func BenchmarkChange(b *testing.B) {
	for name, at := range layouts {
		b.Run(name, func(b *testing.B) {
			small, large := newChanger(b, 100, at), newChanger(b, 10_000, at)
			for b.Loop() {
				small.round(b)
				large.round(b)
			}
			timeRatio, bytesRatio := median(large.nanoseconds)/median(small.nanoseconds), median(large.bytes)/median(small.bytes)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(large.nanoseconds), "ns/change")
			b.ReportMetric(median(large.bytes), "B/change")
			b.ReportMetric(timeRatio, "time-ratio")
			b.ReportMetric(bytesRatio, "bytes-ratio")
			require.LessOrEqual(b, timeRatio, 1.5)
			require.LessOrEqual(b, bytesRatio, 1.5)
		})
	}
}

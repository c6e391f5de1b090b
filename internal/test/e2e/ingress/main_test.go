// Package ingress tests the ingress suite and the built-in proxy together, from objects to requests.
package ingress

import (
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

var (
	notFound    = traffic.Status(http.StatusNotFound)
	unavailable = traffic.Status(http.StatusServiceUnavailable)
)

func TestMain(m *testing.M) {
	harness.Main(m, controlplane.Options{
		APIServerFlags: map[string]string{"service-cluster-ip-range": "10.96.0.0/16,fd00:10:96::/112"},
	})
}

// parallel returns the Env of a test that touches nothing cluster-wide.
func parallel(t *testing.T) *harness.Env {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}

// serve routes all of web.test to the Service web, and starts a manager.
func serve(e *harness.Env, flags ...string) *harness.Manager {
	e.T.Helper()
	e.Create(harness.Ingress("web", "web.test", "/", "web"))
	return e.StartManager(flags...)
}

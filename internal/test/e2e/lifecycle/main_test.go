// Package lifecycle tests that traffic is served through changes, faults and restarts.
package lifecycle

import (
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const webURL = "http://web.test/"

var fromWeb = traffic.From("web")

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

// parallel returns the Env of a test that measures nothing of the whole process.
func parallel(t *testing.T) *harness.Env {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}

// route sends <name>.test to the Service web.
func route(e *harness.Env, name string) *networkingv1.Ingress {
	e.T.Helper()
	ingress := harness.Ingress(name, name+".test", "/", "web")
	e.Create(ingress)
	return ingress
}

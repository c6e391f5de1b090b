package lifecycle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestNoRequestFailsWhileItsRouteChanges(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	e.Backend("other")
	ingress := route(e, "web")
	m := e.StartManager()
	load := m.StartLoad(webURL, fromWeb)

	for change := range 100 {
		path := fmt.Sprint("/v", change)
		e.Update(ingress, func() {
			rule := ingress.Spec.Rules[0].HTTP
			rule.Paths = append(rule.Paths[:1], harness.IngressPath(networkingv1.PathTypeExact, path, "other"))
		})
		m.Await("http://web.test"+path, traffic.From("other"))
		e.AwaitRound(load)
	}
	assert.NoError(t, load.Stop())
}

func TestWebSocketOutlivesUnrelatedChanges(t *testing.T) {
	e := parallel(t)
	pod := e.Backend("web").Pods[0]
	e.Backend("other")
	route(e, "web")
	m := e.StartManager()
	socket, err := m.WebSocket(t.Context(), "ws://web.test/")
	require.NoError(t, err)

	for change := range 100 {
		name := fmt.Sprint("other-", change)
		e.Create(harness.Ingress(name, name+".test", "/", "other"))
		m.Await("http://"+name+".test/", traffic.From("other"))
		require.NoError(t, socket.Echo(name))
	}
	assert.NoError(t, socket.Close())
	assert.Equal(t, 1, pod.Accepted())
}

func TestNoRequestFailsWhileEndpointsRoll(t *testing.T) {
	e := parallel(t)
	web := e.Backend("web")
	route(e, "web")
	m := e.StartManager()
	load := m.StartLoad(webURL, fromWeb)

	for generation := 2; generation <= 20; generation++ {
		old, next := web.Pods[0], e.EchoPod("web", generation)
		web.SetPods(next)
		m.Await(webURL, traffic.FromPod(next.Name))
		// As a preStop delay would, let the requests already sent its way arrive.
		e.AwaitRound(load)
		old.Drain(t.Context())
	}
	assert.NoError(t, load.Stop())
}

func TestNoRequestFailsWithADeadEndpoint(t *testing.T) {
	e := parallel(t)
	dying := e.EchoPod("web", 2)
	e.Expose(pods.NewService(e.Namespace, "web"), e.EchoPod("web", 1), dying, e.Network.NewPod("never-started"))
	route(e, "web")
	m := e.StartManager()
	// It leaves a pooled connection behind, and stays listed as ready.
	m.Await(webURL, traffic.FromPod(dying.Name))
	dying.Stop()

	load := m.StartLoad(webURL, traffic.FromPod("web-1"))
	for range 20 {
		e.AwaitRound(load)
	}
	assert.NoError(t, load.Stop())
}

package lifecycle

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func TestServingOutlivesTheAPIServer(t *testing.T) {
	t.Parallel()
	const leaseSeconds, staleness = 3, "signalbox_watch_stale_seconds"
	e := harness.NewIsolated(t, controlplane.Options{})
	e.Backend("web")
	ingress := route(e, "web")
	m := startLeader(e, fmt.Sprintf("--leader-elect-lease-duration=%ds", leaseSeconds))
	// An API server that is starting forbids everything until it has read the roles.
	m.AllowForbidden()
	e.AwaitAddresses(ingress, harness.PublishedAddress)
	version := ingress.ResourceVersion
	load := m.StartLoad(webURL, fromWeb)

	e.ControlPlane.StopAPIServer()
	m.AwaitMetric(0, leaderMetric)
	e.Await("an outage longer than the lease", func() error {
		stale, _ := m.Metric(staleness, `kind="Ingress.networking.k8s.io"`)
		return harness.Want(stale > leaseSeconds, "it shows as %vs", stale)
	})
	assert.NoError(t, m.Ready())
	assert.NoError(t, m.Healthy())
	e.AwaitRound(load)

	require.NoError(t, e.ControlPlane.StartAPIServer(t.Context()))
	e.AwaitAddresses(route(e, "later"), harness.PublishedAddress)
	m.Await("http://later.test/", fromWeb)
	m.AwaitMetric(0, staleness)
	assert.NoError(t, load.Stop())
	e.Get(ingress)
	assert.Equal(t, version, ingress.ResourceVersion, "its status was written again")
}

// without returns the ingress suite's role, less one resource.
func without(e *harness.Env, resource string) controlplane.Role {
	var role controlplane.Role
	for _, rule := range e.Roles()[0].Rules {
		rule.Resources = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == resource })
		if len(rule.Resources) > 0 {
			role.Rules = append(role.Rules, rule)
		}
	}
	return role
}

func TestForbiddenKindLeavesTheRestRunning(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	m := e.LaunchManager(e.Credentials(without(e, "nodes")))
	m.AllowForbidden()
	m.AwaitReady()

	e.AwaitAddresses(route(e, "web"), harness.PublishedAddress)
	m.Await(webURL, fromWeb)
	m.AwaitMetric(1, "signalbox_watch_state", `kind="Node"`, `state="forbidden"`)
	assert.Regexp(t, `"kind":"Node".*forbidden|(?i:forbidden).*"kind":"Node"`, m.Log())
}

func TestForbiddenKindThatRoutesNeedHoldsUpReadiness(t *testing.T) {
	e := parallel(t)
	m := e.LaunchManager(e.Credentials(without(e, "endpointslices")))
	m.AllowForbidden()

	m.AwaitMetric(1, "signalbox_watch_state", `kind="EndpointSlice.discovery.k8s.io"`, `state="forbidden"`)
	assert.ErrorContains(t, m.Ready(), "503")
	assert.NoError(t, m.Healthy())
}

func TestMissingKindLeavesTheRestRunning(t *testing.T) {
	t.Parallel()
	e := harness.NewIsolated(t, controlplane.Options{APIServerFlags: map[string]string{
		"runtime-config":            "networking.k8s.io/v1/ingressclasses=false",
		"disable-admission-plugins": "DefaultIngressClass",
	}})
	e.Backend("web")
	ingress := route(e, "web")
	m := e.StartManager()

	m.Expect(webURL, fromWeb)
	e.AwaitAddresses(ingress, harness.PublishedAddress)
	m.AwaitMetric(1, "signalbox_watch_state", `kind="IngressClass.networking.k8s.io"`, `state="absent"`)
	assert.Contains(t, m.Log(), `"kind":"IngressClass.networking.k8s.io"`)
}

package lifecycle

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const leaderMetric = "signalbox_leader"

func startLeader(e *harness.Env, flags ...string) *harness.Manager {
	e.T.Helper()
	m := e.StartManager(append(flags, "--leader-elect")...)
	m.AwaitMetric(1, leaderMetric)
	return m
}

func TestAllServeOnlyTheLeaderWritesAndIdlenessWritesNothing(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	leader := startLeader(e)
	follower := e.StartManager("--leader-elect")
	twoFaults := harness.Ingress("broken", "broken.test", "/", "absent")
	twoFaults.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{"broken.test"}, SecretName: "no-such-secret"}}
	e.Create(twoFaults)
	e.AwaitAddresses(route(e, "web"), harness.PublishedAddress)
	e.AwaitAddresses(twoFaults, harness.PublishedAddress)
	e.AwaitWarning(twoFaults, "absent")
	e.AwaitWarning(twoFaults, "no-such-secret")
	leader.Expect(webURL, fromWeb)
	follower.Await(webURL, fromWeb)

	awaitRenewals := func(count int) {
		target := leader.LeaseWrites() + count
		e.Await("the lease to be renewed", func() error { return harness.Want(leader.LeaseWrites() >= target, "not yet") })
	}
	awaitRenewals(1)
	settled := leader.Writes()
	require.NotEmpty(t, settled)
	awaitRenewals(3)
	assert.Equal(t, settled, leader.Writes())
	assert.Empty(t, follower.Writes())
}

func TestLeaderStopsWithoutAFailedRequest(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	finish := make(chan struct{})
	e.BackendFunc("slow", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-finish:
			_, _ = io.WriteString(w, "finished")
		case <-r.Context().Done():
		}
	})
	e.Create(harness.Ingress("slow", "slow.test", "/", "slow"))
	ingress := route(e, "web")
	leader := startLeader(e, "--shutdown-delay=8s", "--shutdown-timeout=2m")
	follower := e.StartManager("--leader-elect")
	e.AwaitAddresses(ingress, harness.PublishedAddress)
	version := ingress.ResourceVersion

	// The test is the load balancer: it moves new connections only some time after the shutdown has begun.
	var target atomic.Pointer[harness.Manager]
	target.Store(leader)
	load := e.StartLoad(func() string { return target.Load().HTTP }, webURL, fromWeb)
	slow, err := leader.Open(t.Context(), "http://slow.test/")
	require.NoError(t, err)
	defer slow.Body.Close()
	leases, err := e.Client.Watch(t.Context(), &coordinationv1.LeaseList{}, client.InNamespace(e.Namespace), client.MatchingFields{"metadata.name": "signalbox"},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(t, err)
	defer leases.Stop()

	leader.Terminate()
	leader.AwaitMetric(0, leaderMetric)
	leader.Expect(webURL, fromWeb)
	assert.NoError(t, leader.Ready(), "its endpoint must keep serving through the delay")
	assert.NoError(t, leader.Healthy())
	e.AwaitRound(load)
	target.Store(follower)

	// The slow request holds the drain open, so all of this comes before its end.
	for released, timeout := false, time.After(harness.Timeout); !released; {
		select {
		case event := <-leases.ResultChan():
			require.IsType(t, &coordinationv1.Lease{}, event.Object)
			released = *event.Object.(*coordinationv1.Lease).Spec.HolderIdentity == ""
		case <-timeout:
			t.Fatal("the lease was not released")
		}
	}
	e.AwaitAddresses(route(e, "later"), harness.PublishedAddress)
	follower.AwaitMetric(1, leaderMetric)
	e.Await("the leader to stop accepting", func() error {
		if _, err := leader.Do(t.Context(), webURL); err == nil {
			return errors.New("it still answers")
		}
		return nil
	})
	assert.ErrorContains(t, leader.Ready(), "503")

	close(finish)
	response, err := traffic.ReadResponse(slow)
	require.NoError(t, err)
	assert.Equal(t, "finished", response.Body)
	leader.Stop()
	e.AwaitRound(load)
	assert.NoError(t, load.Stop())
	e.Get(ingress)
	assert.Equal(t, version, ingress.ResourceVersion, "its status was written again")
}

func TestLosingTheLeaseStopsOnlyWrites(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	m := startLeader(e, "--leader-elect-lease-duration=3s")
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "signalbox"}}
	e.Update(lease, func() {
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("another-replica"), new(int32(3600))
	})
	m.AwaitMetric(0, leaderMetric)

	ingress := route(e, "web")
	m.Await(webURL, fromWeb)
	assert.NoError(t, m.Ready())
	e.Consistently("no write", time.Second, func() error { return harness.Want(len(m.Writes()) == 0, "it sent %q", m.Writes()) })

	e.Delete(lease)
	e.AwaitAddresses(ingress, harness.PublishedAddress)
}

// Package manager is `signalbox manager`: it reads the flags, and runs the
// generated rows, the runtime and a data plane in one process.
package manager

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/signalbox-dev/signalbox/internal/runtime/version"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

// Environment is what a manager takes from its process, so that tests can run several in one.
type Environment struct {
	// RESTConfig is nil to follow --kubeconfig.
	RESTConfig *rest.Config
	// Dial and Resolve reach pods. Nil uses the network.
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// AWS is called only if the alb suite runs.
	AWS cloud.Connect
	// Log and Stdout may be nil.
	Log    io.Writer
	Stdout io.Writer

	// client takes the writes of `signalbox render`.
	client client.Client
}

// Addresses are the sockets that a manager has bound. One that is off is empty.
type Addresses struct{ HTTP, HTTPS, ClusterLocal, Health, BalancerHealth, Metrics, Pprof, Webhooks string }

// Manager is one replica.
type Manager struct {
	*core
	// controllers runs all but the data plane's own listeners.
	controllers ctrl.Manager
	listeners   []net.Listener
	bound       Addresses
	// wasReady stays true: an API outage must not take every replica out of service.
	wasReady, stopping atomic.Bool
	// signalled is true from the start of --shutdown-delay, and stopping from its end.
	signalled atomic.Bool
}

// New parses the flags and binds the sockets. It calls no API.
func New(args []string, env Environment) (*Manager, error) {
	o := newOptions()
	if err := o.parse(args); err != nil {
		return nil, err
	}
	c, err := newCore(o, env, false)
	if err != nil {
		return nil, err
	}
	m := &Manager{core: c}
	var webhooks webhook.Server
	webhooks, m.bound.Webhooks, err = o.webhooks.NewServer(m.rt.Webhooks)
	if err != nil {
		return nil, err
	}
	m.controllers, err = m.rt.NewManager(webhooks)
	if err != nil {
		return nil, err
	}
	if err := m.listen(); err != nil {
		for _, listener := range m.listeners {
			_ = listener.Close()
		}
		return nil, err
	}
	return m, nil
}

// Addresses returns the bound sockets.
func (m *Manager) Addresses() Addresses { return m.bound }

// Ready says why the manager should get no traffic, or returns nil.
func (m *Manager) Ready() error {
	if m.stopping.Load() {
		return errors.New("shutting down")
	}
	if m.wasReady.Load() {
		return nil
	}
	err := m.rt.Ready()
	if err == nil {
		m.wasReady.Store(true)
	}
	return err
}

// Run serves until ctx ends. It then releases the lease, keeps accepting for
// --shutdown-delay, turns unready and drains, following the cluster all the while.
func (m *Manager) Run(ctx context.Context) error {
	m.Log.Info("Starting", "version", version.String(), "suites", m.Suites, "http", m.bound.HTTP, "https", m.bound.HTTPS, "health", m.bound.Health)
	group, serving := errgroup.WithContext(ctx)
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()

	group.Go(func() error { return m.controllers.Start(following) })
	if m.server != nil {
		group.Go(m.server.Serve)
	}
	group.Go(func() error {
		<-serving.Done()
		m.rt.Terms.Resign()
		m.drain(following)
		stopFollowing()
		return nil
	})
	return group.Wait()
}

func (m *Manager) drain(ctx context.Context) {
	m.Log.Info("Shutting down", "delay", m.shutdownDelay.String())
	m.signalled.Store(true)
	if m.server != nil {
		m.server.DisableKeepAlives()
	}
	// With externalTrafficPolicy: Local, kube-proxy uses a terminating pod only while it is ready.
	time.Sleep(m.shutdownDelay)
	m.stopping.Store(true)
	if m.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, m.shutdownTimeout)
	defer cancel()
	if err := m.server.Shutdown(ctx); err != nil {
		m.Log.Info("Closed the connections that outlasted --shutdown-timeout", "cause", err.Error())
	}
}

// Package proxy is the built-in data plane. It assembles the stages that a request passes, each a package that imports only later ones:
//
//	listen → serve → match → steps → backend → answer
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/listen"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/serve"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type (
	// Table is the routing table that a Proxy serves.
	Table = match.Table
	// Program is what the proxy prepares for a route, stream, consumer or global plugin.
	Program = match.Program
	// Phase is a part of what [Proxy.Phases] describes.
	Phase = match.Phase
	// Addresses are the fixed addresses as bound. One that is off is empty.
	Addresses = listen.Addresses
)

// Proxy serves a Table.
type Proxy struct {
	// Router prepares the table's programs, and explains them.
	*match.Router
	listeners *listen.Listeners
	server    *serve.Server
	backends  *backend.Client
	tail      observe.Tail
	// accessLog is there even if only routes ask for it.
	accessLog *observe.AccessLog
	registry  *shared.Registry
	tasks     *shared.Tasks

	// stopped is closed at the end of Shutdown.
	stopped  chan struct{}
	stopOnce sync.Once
}

var _ routetable.DataPlane[*Program] = (*Proxy)(nil)

// New opens no socket and starts no goroutine.
func New(table *Table, opts Options) (*Proxy, error) {
	if err := errors.Join(applyDefaults(opts.limits()), applyDefaults(opts.sizes()), applyDefaults(opts.timeouts())); err != nil {
		return nil, err
	}
	authTLS, err := opts.authTLS()
	if err != nil {
		return nil, err
	}
	facilities, err := opts.open(opts.Log, opts.Metrics)
	if err != nil {
		return nil, err
	}
	tracer, err := readTracer(opts.LookupEnv)
	if err != nil {
		return nil, err
	}
	if tracer != nil {
		opts.Filters = slices.Concat([]routing.Filter{tracer}, opts.Filters)
	}
	p := &Proxy{tasks: shared.NewTasks(), stopped: make(chan struct{})}
	p.registry = shared.NewRegistry(p.tasks)
	budgets := budget.NewSet(budget.Sizes{Memory: int64(opts.MaxBufferMemory), Disk: int64(opts.MaxBufferDisk), Requests: opts.requestMemory()})
	var (
		metrics   *observe.Metrics
		accessLog *observe.AccessLog
		observers pipeline.Chain
	)
	if opts.Metrics != nil {
		metrics = observe.NewMetrics(opts.MaxRouteMetrics)
		observers = append(observers, pipeline.Always("", metrics))
	}
	if opts.AccessLog != nil {
		accessLog = observe.NewAccessLog(opts.AccessLog, table.Server)
		observers = append(observers, pipeline.Always("", accessLog))
	}
	p.accessLog = cmp.Or(accessLog, observe.NewAccessLog(facilities.Stdout, table.Server))
	observers = append(observers, pipeline.Always("", &p.tail))
	if opts.HTTP3 {
		observers = append(observers, pipeline.Link{Step: pipeline.Func(listen.AdvertiseHTTP3)})
	}

	p.backends = backend.NewClient(backend.Options{
		Dialer:         &upstream.Dialer{Connect: opts.Dial, Resolve: opts.Resolve},
		Limits:         upstream.Limits{IdlePerAddress: opts.MaxIdleBackendConnections, IdleTimeout: opts.BackendIdleTimeout},
		ConnectTimeout: opts.BackendConnectTimeout, ReadTimeout: opts.BackendReadTimeout, WriteTimeout: opts.BackendWriteTimeout,
		Endpoints: table.Endpoints, Shared: p.registry, Tasks: p.tasks, Log: opts.Log,
	})
	p.Router, err = match.NewRouter(table, match.Options{
		Services:  steps.Services{Backends: p.backends, AuthTLS: authTLS, Shared: p.registry, Tasks: p.tasks, Log: opts.Log, Metrics: opts.Metrics, RouteLog: p.accessLog, Facilities: facilities, Tracer: tracer},
		Unmatched: opts.UnmatchedDialect, Observers: observers, Filters: opts.Filters, Metrics: metrics, Budgets: budgets,
	})
	if err != nil {
		return nil, err
	}
	sender := &answer.Sender{Tunnels: p.tasks.Context(), TunnelIdleTimeout: opts.StreamIdleTimeout, Failed: p.backends.BodyFailed}
	p.server = serve.New(p.tasks.Context(), p.Router, sender, serve.Options{
		Style: p.UnmatchedStyle(), TrustedPeers: opts.TrustedPeers, RealIPHeader: opts.RealIPHeader,
		MaxRequestLineBytes: opts.MaxRequestLineBytes, MaxHeaderBytes: opts.MaxHeaderBytes,
		HeaderTimeout: opts.ClientHeaderTimeout, BodyTimeout: opts.ClientBodyTimeout, WriteTimeout: opts.ClientWriteTimeout, IdleTimeout: opts.ClientIdleTimeout,
		Budgets: budgets, Tasks: p.tasks, Log: opts.Log,
	})
	p.listeners = listen.New(table, p.Router, p.server, p.tasks, listen.Options{
		Addresses: Addresses{HTTP: opts.HTTPAddress, HTTPS: opts.HTTPSAddress, ClusterLocal: opts.ClusterLocalAddress},
		HTTP3:     opts.HTTP3, ListenerHost: opts.ListenerHost, TrustedPeers: opts.TrustedPeers, ProxyProtocolPeers: opts.ProxyProtocolPeers,
		MaxConnections: opts.MaxClientConnections, MemoryLimit: int64(opts.MemoryLimit), MemoryInUse: opts.MemoryInUse,
		HandshakeTimeout: opts.ClientHeaderTimeout, StreamIdleTimeout: opts.StreamIdleTimeout,
		HasRoutes: opts.HasRoutes, Reconsider: opts.Reconsider, AccessLog: accessLog, Budgets: budgets, Log: opts.Log,
	})

	if metrics != nil {
		for _, collector := range append(slices.Concat(p.listeners.Collectors(), budgets.Collectors()), metrics) {
			if err := opts.Metrics.Register(collector); err != nil {
				return nil, fmt.Errorf("registering the proxy's metrics: %w", err)
			}
		}
		return p, p.addNginxMetrics(metrics, table, &opts)
	}
	return p, nil
}

// Listen binds the fixed addresses. From then on the ports of listeners are opened too.
func (p *Proxy) Listen() error { return p.listeners.Listen() }

// Addresses returns what Listen bound.
func (p *Proxy) Addresses() Addresses { return p.listeners.Addresses() }

// Tail is the handler that `signalbox tail` follows requests through.
func (p *Proxy) Tail() http.Handler { return &p.tail }

// Serve accepts connections, and returns nil once Shutdown has finished. It is called once.
func (p *Proxy) Serve() error {
	p.tasks.Open()
	if err := p.server.Run(); err != nil {
		return err
	}
	<-p.stopped
	return nil
}

// DisableKeepAlives has each later response close its connection. Idle
// connections are left open, since a request may be on its way over one.
func (p *Proxy) DisableKeepAlives() { p.server.DisableKeepAlives() }

// Shutdown stops accepting, waits for requests, upgraded connections and
// streams until ctx ends, and closes whatever is left. It returns ctx's error if there was any.
func (p *Proxy) Shutdown(ctx context.Context) (err error) {
	p.stopOnce.Do(func() {
		err = p.listeners.Drain(ctx)
		p.tasks.Stop()
		p.listeners.Close()
		p.server.Close()
		p.backends.Close()
		p.tasks.Wait()
		p.registry.Close()
		p.accessLog.Flush()
		close(p.stopped)
	})
	return err
}

// Published implements [routetable.DataPlane].
func (p *Proxy) Published(change routetable.Change) {
	if !change.OnlyEndpoints {
		p.Reconfigured()
	}
	p.registry.Sweep()
	if change.Listeners {
		p.listeners.Follow()
	}
}

// Outcome implements [routetable.DataPlane].
func (p *Proxy) Outcome(owner *report.Object, config *routing.Config, _ uint64) (served bool, findings []report.Finding) {
	return p.listeners.Outcome(owner, config)
}

package suite

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Webhook is the handler of a webhook row.
type Webhook struct {
	Path    string
	Handler http.Handler
	// FailOpen is true if the API server admits requests while it does not answer.
	FailOpen bool
	// Admit, if set, reviews a new object without an API server. It passes over those of other kinds.
	Admit func(kind.Object) (report.Findings, error)
	// Mutates is true if Admit may change the object.
	Mutates bool
	// Converts is true for the handler that converts between versions.
	Converts bool
}

// SetupWithManager adds the reconcilers and the runtime's own work to any manager, after [Runtime.Setup].
// Writers run while that manager leads. Webhooks are added by [Runtime.SetupWebhooksWithManager].
func (rt *Runtime) SetupWithManager(mgr manager.Manager) error {
	if err := rt.addToScheme(mgr.GetScheme()); err != nil {
		return fmt.Errorf("adding to the manager's scheme: %w", err)
	}
	errs := []error{mgr.Add(rt.Terms)}
	if rt.Watches.Connection.Config != nil {
		errs = append(errs, rt.Watches.SetupWithManager(mgr))
	}
	for _, reconciler := range rt.reconcilers {
		errs = append(errs, reconciler.SetupWithManager(mgr))
	}
	for _, service := range rt.services {
		errs = append(errs, mgr.Add(everyReplica(service)))
	}
	return errors.Join(errs...)
}

// SetupWebhooksWithManager has the manager's webhook server answer the webhook rows, if there are any.
func (rt *Runtime) SetupWebhooksWithManager(mgr manager.Manager) {
	if len(rt.Webhooks) == 0 {
		return // Asking for the server starts it, and it needs a certificate.
	}
	server := mgr.GetWebhookServer()
	for _, hook := range rt.Webhooks {
		// A kubebuilder project's manager may convert already. That handler uses the manager's scheme, which has our kinds too.
		if !hook.Converts || !isRegistered(server, hook.Path) {
			server.Register(hook.Path, hook.Handler)
		}
	}
	rt.ReadyWhen(func() error { return server.StartedChecker()(nil) })
}

func isRegistered(server webhook.Server, path string) bool {
	if server.WebhookMux() == nil {
		return false
	}
	_, pattern := server.WebhookMux().Handler(&http.Request{URL: &url.URL{Path: path}})
	return pattern == path
}

type everyReplica func(context.Context) error

func (f everyReplica) Start(ctx context.Context) error { return f(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }

// NewManager returns a manager that runs just this Runtime, after [Runtime.Setup]. With a nil
// server, it answers no webhook. Its own leader election is off, because that ends a manager
// that loses the lease: [leader.Terms] campaigns instead.
func (rt *Runtime) NewManager(webhooks webhook.Server) (manager.Manager, error) {
	mgr, err := rt.newEmptyManager(webhooks)
	if err != nil {
		return nil, err
	}
	if webhooks != nil {
		rt.SetupWebhooksWithManager(mgr)
	}
	return mgr, rt.SetupWithManager(mgr)
}

// Watch fills the store until ctx ends. It runs the kinds' reconcilers and nothing else, so it writes nothing.
func (rt *Runtime) Watch(ctx context.Context) error {
	mgr, err := rt.newEmptyManager(nil)
	if err == nil {
		err = rt.Watches.SetupWithManager(mgr)
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (rt *Runtime) newEmptyManager(webhooks webhook.Server) (manager.Manager, error) {
	mgr, err := manager.New(rt.Watches.Connection.Config, manager.Options{
		Scheme: rt.Scheme, Logger: rt.Log, Cache: rt.Watches.CacheOptions(), WebhookServer: webhooks,
		Metrics: metricsserver.Options{BindAddress: "0"},
		// The generator makes names unique, and a test runs several managers in one process.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, fmt.Errorf("creating the manager: %w", err)
	}
	return closingManager{mgr, rt.closeConnections}, nil
}

// closingManager leaves no connection behind when it stops.
type closingManager struct {
	manager.Manager
	closeConnections func()
}

func (m closingManager) Start(ctx context.Context) error {
	defer m.closeConnections()
	return m.Manager.Start(ctx)
}

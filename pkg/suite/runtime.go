package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/events"
	"github.com/signalbox-dev/signalbox/pkg/leader"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Options configures a Runtime.
type Options struct {
	// Name is the field manager and the source of Events. It defaults to "signalbox".
	Name string
	// Config is nil for a runtime that is filled through Watches.Offer and never run.
	Config *rest.Config
	// AddToScheme is the generated function.
	AddToScheme func(*runtime.Scheme) error
	Log         logr.Logger
	// Metrics defaults to a registry that nobody reads.
	Metrics prometheus.Registerer
	// Namespaces and AlsoWatch are as in [watch.Set].
	Namespaces []string
	AlsoWatch  map[schema.GroupKind][]string
	Election   leader.Election
}

// Runtime is what the rows of one process share.
type Runtime struct {
	Name    string
	Log     logr.Logger
	Metrics prometheus.Registerer
	Scheme  *runtime.Scheme
	Store   *store.Store
	Watches *watch.Set
	Board   *events.Board
	Terms   *leader.Terms
	// Client is uncached. Only the runtime's shapes use it; suites never see it.
	Client client.Client

	connection watch.Connection
	dialer     *connrotation.Dialer
	election   leader.Election
	reconciles *prometheus.CounterVec
	settings   map[reflect.Type]any
	setupErrs  []error
	services   []func(context.Context) error
	readiness  []func() error
}

// New returns a Runtime with no rows. It calls no API.
func New(options Options) (*Runtime, error) {
	rt := &Runtime{
		Name: cmp.Or(options.Name, "signalbox"), Log: options.Log, Metrics: options.Metrics,
		Scheme: runtime.NewScheme(), Store: store.New(), Terms: &leader.Terms{},
		election: options.Election, settings: map[reflect.Type]any{},
	}
	if err := options.AddToScheme(rt.Scheme); err != nil {
		return nil, fmt.Errorf("building the scheme: %w", err)
	}
	if err := corev1.AddToScheme(rt.Scheme); err != nil { // For Events.
		return nil, fmt.Errorf("building the scheme: %w", err)
	}
	if rt.Metrics == nil {
		rt.Metrics = prometheus.NewRegistry()
	}
	rt.Watches = &watch.Set{Store: rt.Store, Log: rt.Log, Namespaces: options.Namespaces, AlsoWatch: options.AlsoWatch}
	rt.Board = events.NewBoard(rt.Log, rt.Metrics)
	rt.registerMetrics()
	if options.Config == nil {
		return rt, nil
	}
	return rt, rt.connect(options.Config)
}

func (rt *Runtime) connect(config *rest.Config) error {
	config = rest.CopyConfig(config)
	// The API server's own fairness applies. client-go's default limit would make 2,000 status writes take minutes.
	config.QPS = -1
	// Connections that the runtime dials itself are shared with nobody, and so can be closed with it.
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	rt.dialer = connrotation.NewDialer(dial)
	config.Dial = rt.dialer.DialContext
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return fmt.Errorf("preparing the API client: %w", err)
	}
	rt.connection = watch.Connection{Config: config, HTTP: httpClient, Scheme: rt.Scheme}
	rt.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: rt.Scheme, FieldOwner: rt.Name})
	if err != nil {
		return fmt.Errorf("preparing the API client: %w", err)
	}
	rt.Terms.Add(rt.Board.Writer(rt.Client, rt.Name))
	return nil
}

// Setup wires rows in. Settings are provided first.
func (rt *Runtime) Setup(rows []Row) error {
	done := map[string]bool{}
	var errs []error
	for _, row := range rows {
		if row.Reconciler == nil || done[row.Identity] {
			continue
		}
		done[row.Identity] = true
		rt.setupErrs = nil
		if err := errors.Join(row.Reconciler.Setup(rt, row), errors.Join(rt.setupErrs...)); err != nil {
			errs = append(errs, fmt.Errorf("suite %s, row %s: %w", row.Suite, row.Identity, err))
		}
	}
	return errors.Join(errs...)
}

// Go registers work that runs on every replica, until its context ends. An error stops the Runtime.
func (rt *Runtime) Go(service func(context.Context) error) {
	rt.services = append(rt.services, service)
}

// ReadyWhen adds a condition to [Runtime.Ready].
func (rt *Runtime) ReadyWhen(check func() error) { rt.readiness = append(rt.readiness, check) }

// Ready says what the process is still waiting for, or returns nil.
func (rt *Runtime) Ready() error {
	var errs []error
	for _, watched := range rt.Store.States() {
		if watched.State > store.Forbidden || watched.State == store.Forbidden && watched.Required {
			errs = append(errs, fmt.Errorf("kind %s is %s", watched.Kind, watched.State))
		}
	}
	for _, check := range rt.readiness {
		errs = append(errs, check())
	}
	return errors.Join(errs...)
}

// Run watches, works and campaigns until ctx ends.
func (rt *Runtime) Run(ctx context.Context) error { return rt.RunUntil(ctx, ctx) }

// Watch fills the store until ctx ends, and runs nothing else.
func (rt *Runtime) Watch(ctx context.Context) error { return rt.Watches.Run(ctx, rt.connection) }

// RunUntil is Run for a process that gives up the lease, when campaign ends,
// some time before it stops following the cluster.
func (rt *Runtime) RunUntil(ctx, campaign context.Context) error {
	defer rt.dialer.CloseAll()
	group, ctx := errgroup.WithContext(ctx)
	campaign, stop := context.WithCancel(campaign)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	group.Go(func() error { return rt.Terms.Run(campaign, rt.connection.Config, rt.election, rt.Log) })
	group.Go(func() error { return rt.Watch(ctx) })
	for _, service := range rt.services {
		group.Go(func() error { return service(ctx) })
	}
	return group.Wait()
}

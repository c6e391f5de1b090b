package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Options configures a Runtime.
type Options struct {
	// Name is the field manager and the source of Events. It defaults to "signalbox".
	Name string
	// Config is nil for a runtime that is filled through Watches.Offer.
	Config *rest.Config
	// HTTPClient is that of somebody else's manager. Nil makes one from Config.
	HTTPClient *http.Client
	// Client takes the writes of a runtime that has no Config.
	Client client.Client
	// AddToScheme is the generated function.
	AddToScheme func(*runtime.Scheme) error
	Log         logr.Logger
	// Metrics defaults to a registry that nobody reads.
	Metrics prometheus.Registerer
	// Namespaces and AlsoWatch are as in [watch.Set].
	Namespaces []string
	AlsoWatch  map[schema.GroupKind][]string
	// Election is left zero in somebody else's manager, whose own then applies.
	Election leader.Election
}

// Runtime is what the rows of one table share.
type Runtime struct {
	Name    string
	Log     logr.Logger
	Metrics prometheus.Registerer
	Scheme  *runtime.Scheme
	Store   *store.Store
	Watches *watch.Set
	Events  *events.Recorder
	Terms   *leader.Terms
	// Client is uncached. Only the runtime's shapes use it; suites never see it.
	Client client.Client
	// Rows are those that [Runtime.Setup] found to be on.
	Rows []Row
	// Webhooks has an entry for each webhook row.
	Webhooks []Webhook
	// Preview is true if Client leads to no cluster, so that no child will ever become ready.
	Preview bool
	// Previews has, for each Derive row, a function that reconciles each chosen parent once, without a manager.
	Previews []func(ctx context.Context, chosen func(kind.Object) bool) error

	addToScheme              func(*runtime.Scheme) error
	closeConnections         func()
	reconciles, statusWrites *prometheus.CounterVec
	settings                 map[reflect.Type]any
	// missing collects the settings that the row being set up lacks.
	missing     []error
	reconcilers []Reconciler
	services    []func(context.Context) error
	readiness   []func() error
}

// New returns a Runtime with no rows. It calls no API.
func New(options Options) (*Runtime, error) {
	rt := &Runtime{
		Name: cmp.Or(options.Name, "signalbox"), Log: options.Log, Metrics: options.Metrics,
		Scheme: runtime.NewScheme(), Store: store.New(), Terms: &leader.Terms{Election: options.Election, Log: options.Log},
		addToScheme: options.AddToScheme, closeConnections: func() {}, settings: map[reflect.Type]any{},
	}
	// The core kinds are for Events.
	if err := errors.Join(options.AddToScheme(rt.Scheme), corev1.AddToScheme(rt.Scheme)); err != nil {
		return nil, fmt.Errorf("building the scheme: %w", err)
	}
	if rt.Metrics == nil {
		rt.Metrics = prometheus.NewRegistry()
	}
	rt.Watches = &watch.Set{Name: rt.Name, Store: rt.Store, Log: rt.Log, Namespaces: options.Namespaces, AlsoWatch: options.AlsoWatch}
	rt.Events = events.NewRecorder(rt.Log, rt.Metrics)
	rt.registerMetrics()
	Provide[clock.PassiveClock](rt, clock.RealClock{})
	rt.Client = options.Client
	if options.Config != nil {
		if err := rt.connect(options.Config, options.HTTPClient); err != nil {
			return nil, fmt.Errorf("preparing the API client: %w", err)
		}
	}
	if rt.Client != nil {
		rt.Terms.Add(rt.Events.Writer(rt.Client, rt.Name))
	}
	return rt, nil
}

func (rt *Runtime) connect(config *rest.Config, httpClient *http.Client) (err error) {
	config = rest.CopyConfig(config)
	// The API server's own fairness applies. client-go's default limit would make 2,000 status writes take minutes.
	config.QPS = -1
	if httpClient == nil {
		// Connections that the runtime dials itself are shared with nobody, and so can be closed with it.
		dial := config.Dial
		if dial == nil {
			dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
		}
		dialer := connrotation.NewDialer(dial)
		config.Dial, rt.closeConnections = dialer.DialContext, dialer.CloseAll
		httpClient, err = rest.HTTPClientFor(config)
		if err != nil {
			return err
		}
	}
	rt.Watches.Connection = watch.Connection{Config: config, HTTP: httpClient, Scheme: rt.Scheme}
	rt.Terms.Config = config
	rt.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: rt.Scheme, FieldOwner: rt.Name})
	return err
}

// Setup registers the rows that are on. Settings are provided first.
func (rt *Runtime) Setup(rows []Row) error {
	done := map[string]bool{}
	var errs []error
	for _, row := range rows {
		rt.missing = nil
		var err error
		if rt.isOn(row) {
			rt.Rows = append(rt.Rows, row)
			if row.Runs() && !done[row.Identity] {
				done[row.Identity] = true
				rt.Watches.AddConstructors(row.Watches)
				err = row.Register(rt, row)
			}
		}
		if err := errors.Join(append(rt.missing, err)...); err != nil {
			errs = append(errs, fmt.Errorf("suite %s, row %s: %w", row.Suite, row.Identity, err))
		}
	}
	return errors.Join(errs...)
}

func (rt *Runtime) isOn(row Row) bool {
	for _, holds := range row.When {
		if !holds(rt.NewInjector()) {
			return false
		}
	}
	return true
}

// Go registers work that runs on every replica, until its context ends. An error stops the manager.
func (rt *Runtime) Go(service func(context.Context) error) {
	rt.services = append(rt.services, service)
}

// ReadyWhen adds a condition to [Runtime.Ready].
func (rt *Runtime) ReadyWhen(check func() error) { rt.readiness = append(rt.readiness, check) }

// Ready says what the process is still waiting for, or returns nil.
func (rt *Runtime) Ready() error {
	var errs []error
	for _, watched := range rt.Store.States() {
		if rt.converts(watched.Kind) {
			continue // Listing it may need our own webhook, which the API server reaches only in a ready pod.
		}
		if watched.State > store.Forbidden || watched.State == store.Forbidden && watched.Required {
			errs = append(errs, fmt.Errorf("kind %s is %s", watched.Kind, watched.State))
		}
	}
	for _, check := range rt.readiness {
		errs = append(errs, check())
	}
	return errors.Join(errs...)
}

func (rt *Runtime) converts(info kind.Info) bool {
	return slices.ContainsFunc(rt.Rows, func(row Row) bool {
		return row.Shape == Convert && row.Kind.Group == info.Group && row.Kind.Kind == info.Kind
	})
}

// ReasonInternalError is the reason of the finding on an object whose function panics.
const ReasonInternalError = "InternalError"

// Recover runs a suite's function, and logs and returns its panic. A bug that
// one object triggers must not end the process.
func (rt *Runtime) Recover(function func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			rt.Log.Error(err, "A suite's function failed", "stack", string(debug.Stack()))
		}
	}()
	function()
	return nil
}

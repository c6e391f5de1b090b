package steps

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Services are what steps may use of the proxy.
type Services struct {
	Directory Directory
	Backends  *backend.Client
	// AuthTLS is for https authentication servers.
	AuthTLS *upstream.TLS
	Shared  *shared.Registry
	Tasks   *shared.Tasks
	Log     logr.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// RouteLog is for the routes that ask for an access log of their own.
	RouteLog *observe.AccessLog
	Facilities
	// Tracer is nil unless the environment asks for traces.
	Tracer *Tracer
}

// Directory is what steps look up in the routing table.
type Directory interface {
	// Credential returns nils, and Consumer nil, for one that is unknown to the routes of the namespace.
	Credential(namespace, kind, key string) (*routing.Credential, exchange.Consumer)
	// The fields are those of id, username and custom_id that may have the name.
	Consumer(namespace, name string, fields ...string) exchange.Consumer
	HasCertificate(host string) bool
}

// Site is where steps stand: on a route, stream or consumer, or on the whole server.
type Site struct {
	*Services
	// Route is nil anywhere else.
	Route *routing.Route
	// Attachment is what names the plugin that is being built.
	Attachment Attachment
	// Holders must be held for as long as the steps are served.
	Holders []routing.Holder
}

// Attachment is what names a plugin.
type Attachment uint8

// The attachments.
const (
	OnRoute Attachment = iota
	OnService
	OnStream
	OnStreamService
	OnConsumer
	Global
)

// Build returns the step of the settings, or why they cannot be carried out.
func (s *Site) Build(spec routing.Filter) (pipeline.Step, error) {
	build := builders[reflect.TypeOf(spec)]
	if build == nil {
		return nil, errors.New("the built-in proxy does not have this filter")
	}
	return build(spec, s)
}

// Chain builds each step. It goes on after an error, so as to report them all. A step that cannot be built refuses every request.
func (s *Site) Chain(specs []routing.Filter) (chain pipeline.Chain, errs []error) {
	for _, spec := range specs {
		step, err := s.Build(spec)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", spec.FilterName(), err))
			step = pipeline.Func(Unavailable)
		}
		chain = append(chain, pipeline.Link{Step: step, Name: spec.FilterName()})
	}
	return chain, errs
}

// Unavailable is the step of whatever cannot be carried out.
func Unavailable(x *exchange.Exchange) exchange.Result {
	return exchange.Answer(answer.Fail(x, http.StatusServiceUnavailable, exchange.RouteClosed))
}

// SideBackend answers a request that a step has made.
type SideBackend func(x *exchange.Exchange) *message.Response

// SideBackend prepares a backend that a step, and not a route, names.
func (s *Site) SideBackend(spec *routing.Backend) (SideBackend, error) {
	b, err := s.Backends.Prepare(spec)
	s.Holders = append(s.Holders, b)
	chain, errs := s.Chain(spec.Filters)
	if len(spec.Plugins) > 0 {
		errs = append(errs, errors.New("its backend cannot have plugins"))
	}
	policy := &routing.Policy{}
	return func(x *exchange.Exchange) *message.Response {
		result := chain.Run(x)
		response := result.Response
		if result.Action != exchange.Answered {
			response = b.Forward(x, policy, nil)
		}
		x.EditResponse(response)
		return response
	}, errors.Join(append(errs, err)...)
}

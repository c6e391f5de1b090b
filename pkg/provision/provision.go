package provision

import (
	"cmp"
	"context"
	"time"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Settings apply to every Provision row. Give them to suite.Provide; a zero field takes its default.
type Settings struct {
	// DriftPeriod is the time between passes over an unchanged key, and between sweeps.
	DriftPeriod time.Duration
	// FirstRetry and LastRetry bound the back-off after errors.
	FirstRetry, LastRetry time.Duration
	// OrphanGrace is how long a remote resource must be seen without an object before it is deleted.
	OrphanGrace time.Duration
	// OrphanLimit is the most keys that one sweep of one row deletes.
	OrphanLimit int
	// KeepOrphans makes the sweep report and not delete.
	KeepOrphans bool
	// DryRun writes nothing but Events, and sets Request.DryRun.
	DryRun bool
}

// Defaults returns the settings that apply where none are provided.
func Defaults() Settings { return Settings{}.withDefaults() }

func (s Settings) withDefaults() Settings {
	s.DriftPeriod = cmp.Or(s.DriftPeriod, 15*time.Minute)
	s.FirstRetry = cmp.Or(s.FirstRetry, 250*time.Millisecond)
	s.LastRetry = cmp.Or(s.LastRetry, 5*time.Minute)
	s.OrphanGrace = cmp.Or(s.OrphanGrace, 5*time.Minute)
	s.OrphanLimit = cmp.Or(s.OrphanLimit, 5)
	return s
}

func (s Settings) retry() backoff.Exponential {
	return backoff.Exponential{First: s.FirstRetry, Max: s.LastRetry}
}

// Step is a suite's function with its inputs still to be filled.
type Step[T, S, R any] func(context.Context, *Request[T, S], *suite.Injector) (R, error)

// Bind pairs Ensure or Follow with the generated constructor of its inputs.
func Bind[T, S, I, R any](function func(context.Context, *Request[T, S], I) (R, error), inputs func(*suite.Injector) I) Bound[Step[T, S, R]] {
	return Bound[Step[T, S, R]]{
		call: func(ctx context.Context, r *Request[T, S], s *suite.Injector) (R, error) {
			return function(ctx, r, inputs(s))
		},
		fill: func(s *suite.Injector) { inputs(s) },
	}
}

// BindDelete is Bind for Delete.
func BindDelete[T, S, I any](function func(context.Context, *Request[T, S], I) error, inputs func(*suite.Injector) I) Bound[Step[T, S, None]] {
	return Bind(func(ctx context.Context, r *Request[T, S], in I) (None, error) { return None{}, function(ctx, r, in) }, inputs)
}

// Bound is a function and the constructor of its inputs. The zero value is no function.
type Bound[F any] struct {
	call F
	fill func(*suite.Injector)
}

func (b Bound[F]) given() bool { return b.fill != nil }

// check has a missing setting fail Setup.
func (b Bound[F]) check(s *suite.Injector) {
	if b.given() {
		b.fill(s)
	}
}

// Row provisions for objects of kind T, whose status is S and whose children are C.
type Row[T, S, C any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Finalizers starts with the one that the row adds. All are removed together.
	// One like "example.com/*" stands for a whole domain's, and only on objects of the row's class.
	Finalizers []string
	// Class may be nil, and then every object is ours.
	Class suite.Bound[T, bool]
	// Key may be nil, and then each object has its own.
	Key      suite.Bound[T, string]
	Ensure   Bound[Step[T, S, C]]
	Delete   Bound[Step[T, S, None]]
	Children []children.Field[C]
	// Status is nil if the row writes none.
	Status func(*T) *S
	// Follow and Sweep are optional.
	Follow Bound[Step[T, S, None]]
	Sweep  Bound[Lister]
	// Concurrent lets Follow run beside Ensure, on workers of its own.
	Concurrent bool
}

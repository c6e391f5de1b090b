package provision

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/events"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/leader"
	"github.com/signalbox-dev/signalbox/pkg/store"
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

// Step is a suite's function with its inputs still to be filled.
type Step[T, S, R any] func(context.Context, *Request[T, S], *suite.Scope) (R, error)

// Bind pairs Ensure or Follow with the generated constructor of its inputs.
func Bind[T, S, I, R any](function func(context.Context, *Request[T, S], I) (R, error), inputs func(*suite.Scope) I) Bound[Step[T, S, R]] {
	return Bound[Step[T, S, R]]{
		call: func(ctx context.Context, r *Request[T, S], s *suite.Scope) (R, error) {
			return function(ctx, r, inputs(s))
		},
		fill: func(s *suite.Scope) { inputs(s) },
	}
}

// BindDelete is Bind for Delete.
func BindDelete[T, S, I any](function func(context.Context, *Request[T, S], I) error, inputs func(*suite.Scope) I) Bound[Step[T, S, None]] {
	return Bind(func(ctx context.Context, r *Request[T, S], in I) (None, error) { return None{}, function(ctx, r, in) }, inputs)
}

// Bound is a function and the constructor of its inputs. The zero value is no function.
type Bound[F any] struct {
	call F
	fill func(*suite.Scope)
}

func (b Bound[F]) given() bool { return b.fill != nil }

// check has a missing setting fail Setup.
func (b Bound[F]) check(s *suite.Scope) {
	if b.given() {
		b.fill(s)
	}
}

// Row provisions for objects of kind T, whose status is S and whose children are C.
type Row[T, S, C any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Finalizers starts with the one that the row adds. All are removed together.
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
}

// reconciler is a Row within one Runtime.
type reconciler[T, S, C any] struct {
	*Row[T, S, C]
	rt       *suite.Runtime
	settings Settings
	log      logr.Logger
	table    *store.Table[T]
	// annotation holds an object's record.
	annotation string
	count      suite.Reconciles
	orphans    orphanMetrics
	// Ensure and Follow each replace only their own findings.
	reporter, followReporter *events.Reporter

	keeper *children.Keeper[C]
	// childWrites is shared by writers of children, and excludes them while the keeper catches up.
	childWrites sync.RWMutex
	strays      leader.Queue[store.Key]

	current atomic.Pointer[term[T, S, C]]
}

// Setup implements suite.Reconciler.
func (p *Row[T, S, C]) Setup(rt *suite.Runtime, row suite.Row) error {
	settings, _ := suite.Provided[Settings](rt)
	r := &reconciler[T, S, C]{
		Row: p, rt: rt, settings: settings.withDefaults(),
		log:            rt.Log.WithValues("suite", row.Suite, "kind", row.Kind.Kind),
		table:          watch.Add(rt.Watches, p.Kind, p.Watch),
		annotation:     recordAnnotation(p.Finalizers[0]),
		count:          rt.Reconciles(row),
		reporter:       rt.Board.Reporter(row.Suite, row.Kind.Kind),
		followReporter: rt.Board.Reporter(row.Suite, row.Kind.Kind),
	}
	r.keeper = children.NewKeeper(rt, row, p.Children, r.childChanged)
	if len(p.Children) > 0 && !r.settings.DryRun {
		r.sweepStrays()
	}
	scope := r.keeper.NewScope()
	r.newJudge(scope)
	p.Ensure.check(scope)
	p.Delete.check(scope)
	p.Follow.check(scope)
	p.Sweep.check(scope)
	if p.Sweep.given() {
		r.orphans = newOrphanMetrics(rt, row)
	}
	r.table.OnChange(func(change store.Change) {
		if t := r.current.Load(); t != nil {
			t.changed(change.Key)
		}
	})
	rt.Terms.Add(r.lead)
	return nil
}

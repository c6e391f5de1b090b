package mirror

import (
	"time"

	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/internal/runtime/keyed"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/status"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Route mirrors a kind and translates each object for the Engine's Target.
type Route[T, R any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Class picks the objects that are ours. Nil takes all.
	Class     suite.Bound[T, bool]
	Translate suite.Bound[T, R]
	// OnServed may be nil.
	OnServed Hook
	// Status is nil if none is written.
	Status status.Binder
}

// Hook is a function of an object and its outcome, whose inputs are still to be filled.
type Hook func(*suite.Injector) func(kind.Object, Outcome[any])

// BindHook pairs a suite's function with the generated constructor of its inputs.
func BindHook[T, R, I any](function func(*T, Outcome[R], I), inputs func(*suite.Injector) I) Hook {
	return func(injector *suite.Injector) func(kind.Object, Outcome[any]) {
		in := inputs(injector)
		return func(object kind.Object, outcome Outcome[any]) {
			result, _ := outcome.Result.(R)
			function(kind.As[T](object), Outcome[R]{Result: result, Served: outcome.Served, Findings: outcome.Findings}, in)
		}
	}
}

// Register has each stored object translated.
func (r *Route[T, R]) Register(rt *suite.Runtime, row suite.Row) error {
	e, err := engineFor[R](rt)
	if err != nil {
		return err
	}
	running := e.newRouter(row, r.Kind.Info)
	translate := r.Translate(e.injector)
	running.translate = func(object kind.Object) any { return translate(kind.As[T](object)) }
	if r.Class != nil {
		class := r.Class(e.injector)
		running.class = func(object kind.Object) bool { return class(kind.As[T](object)) }
	}
	if r.OnServed != nil {
		running.onServed = r.OnServed(e.injector)
	}
	table := watch.AddUntyped(rt.Watches, r.Kind, r.Watch)
	if r.Status != nil {
		running.status = &rowStatus{funcs: r.Status.Bind(e.injector), writer: status.NewWriter(rt, row, watch.ServedAs(rt.Watches, r.Kind)), table: table}
	}
	running.follow(table)
	return nil
}

func (e *Engine) newRouter(row suite.Row, info kind.Info) *router {
	r := &router{engine: e, kind: info, reporter: e.rt.Events.Reporter(row.Suite, row.Kind.Kind), count: e.rt.Reconciles(row)}
	e.routers = append(e.routers, r)
	return r
}

func (r *router) follow(table *store.Objects) {
	r.load = func(key store.Key) (kind.Object, report.Object) {
		object := table.Peek(key)
		if object == nil {
			return nil, report.Object{}
		}
		if at := object.GetDeletionTimestamp(); at != nil && !time.Now().Before(at.Time) {
			return nil, report.Object{}
		}
		return object, r.kind.Describe(object)
	}
	if r.status != nil {
		table.OwnStatus()
	}
	table.OnChange(func(change store.Change) {
		r.engine.schedule(&job{run: func() { r.changed(change) }, namespace: change.Key.Namespace})
	})
}

// router translates the objects of one Route row. Only the Engine's goroutine uses it. It is not
// generic, since the compiler would copy it for every row.
type router struct {
	engine    *Engine
	kind      kind.Info
	reporter  *events.Reporter
	count     suite.Results
	load      func(store.Key) (kind.Object, report.Object)
	class     func(kind.Object) bool
	translate func(kind.Object) any
	onServed  func(kind.Object, Outcome[any])
	status    *rowStatus
	objects   keyed.Map[store.Key, *routed]
}

// routed is what a router knows of one object.
type routed struct {
	*router
	key store.Key
	// owner is nil while the object is not ours.
	owner  *report.Object
	object kind.Object
	result any
	// pending is true while the translation waits for a fetch, and the last result stays in use.
	pending bool
	failed  bool

	translation, reporting job
	reads, statusReads     store.Tracker
	written                *statusEntry
}

func (o *routed) Key() store.Key { return o.key }

func (r *router) changed(change store.Change) {
	o := r.objects.Get(change.Key)
	if o == nil {
		o = &routed{router: r, key: change.Key}
		o.translation.run, o.reporting.run = o.retranslate, o.reportOutcome
		o.translation.namespace = change.Key.Namespace
		o.reads.Wake = func() { r.engine.schedule(&o.translation) }
		o.statusReads.Wake = o.refreshStatus
		r.objects.Put(o)
	} else if change.OnlyStatus && r.status != nil {
		// Our own write coming back, or somebody's edit to be repaired.
		if o.owner != nil && !o.pending && !r.engine.isQueued(&o.translation) {
			o.dropOldCopy()
		}
		r.engine.status.check(o.written)
		return
	}
	r.engine.schedule(&o.translation)
}

// dropOldCopy frees the object that was translated, if the store has one that differs only in status.
func (o *routed) dropOldCopy() {
	if object, _ := o.load(o.key); object != nil && object.GetUID() == o.object.GetUID() && object.GetGeneration() == o.object.GetGeneration() {
		o.object = object
	}
}

func (o *routed) retranslate() {
	if o.objects.Get(o.key) != o {
		return
	}
	e := o.engine
	object, owner := o.load(o.key)
	if object == nil {
		o.setPending(false)
		o.stopServing()
		o.written.cancel()
		e.rt.Store.Forget(&o.reads)
		o.objects.Delete(o.key)
		return
	}

	var (
		ours   bool
		result any
		err    error
	)
	reads := e.injector.Track(&o.reads, func() {
		err = e.rt.Recover(func() {
			ours = o.class == nil || o.class(object)
			if ours {
				result = o.translate(object)
			}
		})
	})
	o.setPending(reads.Pending)
	if o.pending {
		return
	}
	o.count.Count(err)
	if !ours {
		o.stopServing()
		e.status.withdraw(o.written)
		return
	}
	o.owner, o.object, o.result, o.failed = &owner, object, result, err != nil
	if o.failed {
		e.target.Remove(owner.ID)
		o.refreshStatus()
		return
	}
	e.target.Put(o.owner, result)
}

func (o *routed) setPending(pending bool) {
	switch {
	case pending && !o.pending:
		o.engine.pending++
	case !pending && o.pending:
		o.engine.pending--
	}
	o.pending = pending
}

func (o *routed) stopServing() {
	if o.owner == nil {
		return
	}
	o.engine.target.Remove(o.owner.ID)
	o.reporter.Clear(o.owner.ID)
	o.engine.rt.Store.Forget(&o.statusReads)
	o.owner, o.object, o.result = nil, nil, nil
}

func (o *routed) refreshStatus() { o.engine.later(&o.reporting) }

// reportOutcome reports what the target made of the object, as findings and as status.
func (o *routed) reportOutcome() {
	e := o.engine
	if o.owner == nil {
		return
	}
	if o.failed {
		o.reporter.Set(o.owner, []report.Finding{report.Refusef(suite.ReasonInternalError, "",
			"this object is not served, because the controller failed on it").Fix("report this, with the controller's log")})
		return
	}
	served, findings := e.target.Outcome(o.owner.ID)
	o.reporter.Set(o.owner, findings)
	if o.status == nil && o.onServed == nil {
		return
	}
	var desired *desiredStatus
	reads := e.injector.Track(&o.statusReads, func() {
		_ = e.rt.Recover(func() {
			outcome := Outcome[any]{Result: o.result, Served: served, Findings: findings}
			if served && o.onServed != nil {
				o.onServed(o.object, outcome)
			}
			if o.status != nil {
				desired = o.status.desire(o.object, outcome)
			}
		})
	})
	if reads.Pending || desired == nil && o.written == nil {
		return
	}
	if o.written == nil {
		o.written = &statusEntry{}
	}
	o.written.desired.Store(desired)
	e.status.check(o.written)
}

package mirror

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/events"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// ReasonInternalError is the reason given when a suite's function panics.
const ReasonInternalError = "InternalError"

// Route mirrors a kind and translates each object for the Engine's Target.
type Route[T, R any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Class picks the objects that are ours. Nil takes all.
	Class     suite.Bound[T, bool]
	Translate suite.Bound[T, R]
	// Status is nil if none is written.
	Status StatusRule[T, R]
}

// Setup implements suite.Reconciler.
func (r *Route[T, R]) Setup(rt *suite.Runtime, row suite.Row) error {
	e, err := engineFor[R](rt)
	if err != nil {
		return err
	}
	table := watch.Add(rt.Watches, r.Kind, r.Watch)
	running := &router[T, R]{
		engine: e, reporter: rt.Board.Reporter(row.Suite, r.Kind.Kind), count: rt.Reconciles(row),
		translate: r.Translate(e.scope),
		load: func(key store.Key) (*T, report.Object) {
			object := table.Peek(key)
			if object == nil {
				return nil, report.Object{}
			}
			meta := r.Kind.Object(object)
			if at := meta.GetDeletionTimestamp(); at != nil && !time.Now().Before(at.Time) {
				return nil, report.Object{}
			}
			return object, r.Kind.Describe(meta)
		},
	}
	if r.Class != nil {
		running.class = r.Class(e.scope)
	}
	if r.Status != nil {
		table.OwnStatus()
		running.status = r.Status.bind(e, row, r.Kind, table)
	}
	table.OnChange(func(change store.Change) { e.Do(func() { running.changed(change) }) })
	return nil
}

// router is a Route row at work. Only the Engine's goroutine uses it.
type router[T, R any] struct {
	engine    *Engine
	reporter  *events.Reporter
	count     suite.Reconciles
	load      func(store.Key) (*T, report.Object)
	class     func(*T) bool
	translate func(*T) R
	status    statusFunc[T, R]
	objects   map[store.Key]*routed[T, R]
}

// routed is what a router knows of one object.
type routed[T, R any] struct {
	*router[T, R]
	key store.Key
	// owner is nil while the object is not ours.
	owner  *report.Object
	object *T
	result R
	// held is true while the translation waits for a fetch, and the last result stays in use.
	held   bool
	failed bool

	translation, judgement job
	reads, statusReads     store.Tracker
	written                *statusEntry
}

func (r *router[T, R]) changed(change store.Change) {
	o := r.objects[change.Key]
	if o == nil {
		o = &routed[T, R]{router: r, key: change.Key}
		o.translation.run, o.judgement.run = o.retranslate, o.judge
		o.reads.Wake = func() { r.engine.schedule(&o.translation) }
		o.statusReads.Wake = o.rejudge
		if r.objects == nil {
			r.objects = map[store.Key]*routed[T, R]{}
		}
		r.objects[change.Key] = o
	} else if change.OnlyStatus && r.status != nil {
		// Our own write coming back, or somebody's edit to be repaired.
		if o.owner != nil && !o.held && !r.engine.isQueued(&o.translation) {
			o.release()
		}
		r.engine.status.check(o.written)
		return
	}
	r.engine.schedule(&o.translation)
}

// release lets go of the copy that was translated, if the store has an equivalent one.
func (o *routed[T, R]) release() {
	if object, _ := o.load(o.key); object != nil && o.status.sameSpec(o.object, object) {
		o.object = object
	}
}

func (o *routed[T, R]) retranslate() {
	if o.objects[o.key] != o {
		return
	}
	e := o.engine
	object, owner := o.load(o.key)
	if object == nil {
		o.hold(false)
		o.disown()
		o.written.cancel()
		e.rt.Store.Forget(&o.reads)
		delete(o.objects, o.key)
		return
	}

	var (
		ours   bool
		result R
		err    error
	)
	reads := e.scope.Track(&o.reads, func() {
		err = e.guard(func() {
			if ours = o.class == nil || o.class(object); ours {
				result = o.translate(object)
			}
		})
	})
	if o.hold(reads.Pending); o.held {
		return
	}
	o.count.Count(err)
	if !ours {
		o.disown()
		e.status.withdraw(o.written)
		return
	}
	o.owner, o.object, o.result, o.failed = &owner, object, result, err != nil
	e.subjects[owner.ID] = o
	if o.failed {
		e.target.Remove(owner.ID)
		o.rejudge()
		return
	}
	e.target.Put(o.owner, result)
}

func (o *routed[T, R]) hold(held bool) {
	switch {
	case held && !o.held:
		o.engine.held++
	case !held && o.held:
		o.engine.held--
	}
	o.held = held
}

func (o *routed[T, R]) disown() {
	if o.owner == nil {
		return
	}
	o.engine.target.Remove(o.owner.ID)
	o.reporter.Clear(o.owner.ID)
	o.engine.rt.Store.Forget(&o.statusReads)
	delete(o.engine.subjects, o.owner.ID)
	var none R
	o.owner, o.object, o.result = nil, nil, none
}

func (o *routed[T, R]) rejudge() { o.engine.later(&o.judgement) }

func (o *routed[T, R]) writable() *statusEntry { return o.written }

// judge reports the target's verdict on the object, as findings and as status.
func (o *routed[T, R]) judge() {
	e := o.engine
	if o.owner == nil {
		return
	}
	if o.failed {
		o.reporter.Set(o.owner, []report.Finding{report.Refusef(ReasonInternalError, "",
			"this object is not served, because the controller failed on it").Fix("report this, with the controller's log")})
		return
	}
	served, findings := e.target.Verdict(o.owner.ID)
	o.reporter.Set(o.owner, findings)
	if o.status == nil {
		return
	}
	var desired *desiredStatus
	reads := e.scope.Track(&o.statusReads, func() {
		_ = e.guard(func() { desired = o.status.desire(o.object, Outcome[R]{o.result, served, findings}) })
	})
	if reads.Pending {
		return
	}
	if o.written == nil {
		o.written = &statusEntry{}
	}
	o.written.desired.Store(desired)
	e.status.check(o.written)
}

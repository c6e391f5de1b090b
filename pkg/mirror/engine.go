// Package mirror is the shape that turns objects into something served, such as routes.
//
// Reconcilers only put and delete in the store. One goroutine, the [Engine]'s, runs
// again just the translations that read what changed, gives the results to a
// [Target], and computes status from the outcome. It does so on every replica;
// the leader also writes the status.
package mirror

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Target is what translations are given to. Only the Engine's goroutine calls it.
type Target[O any] interface {
	Put(owner *report.Object, output O)
	Remove(id report.ID)
	// Commit applies the changes, and returns the objects whose Outcome may differ now.
	Commit() []report.ID
	// Outcome reports whether the object's latest output is being served, and what is wrong with it.
	Outcome(id report.ID) (served bool, findings []report.Finding)
}

// reportBatch is how many status computations may delay a change that arrives among them.
const reportBatch = 16

// Engine is the single writer: the one goroutine that translates and publishes.
type Engine struct {
	rt       *suite.Runtime
	injector *suite.Injector
	target   Target[any]
	// accepts reports whether a value is of the target's output type.
	accepts func(any) bool
	status  *statusQueue
	delay   prometheus.Histogram

	mu sync.Mutex
	// urgent work changes what is served; idle work reports on it.
	urgent      fairQueue
	idle        []*job
	urgentSince time.Time
	wake        chan struct{}

	routers    []*router
	memos      map[any]*memo
	background background
	shares     map[string]*share
	// pending counts the translations that wait for a fetch.
	pending   int
	listed    bool
	committed bool
	applied   atomic.Bool
	onApplied []func()
}

type job struct {
	run func()
	// namespace is whose turn the job takes. It is empty for the cluster's own.
	namespace string
	queued    bool
}

// NewEngine gives the runtime the Engine that its Route rows need.
func NewEngine[O any](rt *suite.Runtime, target Target[O]) *Engine {
	e := &Engine{
		rt: rt, injector: rt.NewInjector(), target: anyTarget[O]{target},
		accepts: func(output any) bool { _, ok := output.(O); return ok },
		wake:    make(chan struct{}, 1),
		memos:   map[any]*memo{},
		shares:  map[string]*share{},
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "signalbox_propagation_seconds",
			Help:    "Time from a change reaching this replica until it is published to the data plane.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 4, 10),
		}),
	}
	e.injector.Serving, e.injector.Memo = true, e
	e.status = newStatusQueue(e)
	e.background.init()
	rt.Metrics.MustRegister(e.delay)
	rt.Store.OnStateChange(e.signal)
	rt.Go(e.run)
	rt.ReadyWhen(func() error {
		if !e.applied.Load() {
			return errors.New("the first list is not applied yet")
		}
		return nil
	})
	suite.Provide(rt, e)
	return e
}

// anyTarget lets one Engine take the results of rows with different types.
type anyTarget[O any] struct{ Target[O] }

func (t anyTarget[O]) Put(owner *report.Object, output any) {
	typed, _ := output.(O) // Checked when the row is set up.
	t.Target.Put(owner, typed)
}

// Do runs work on the Engine's goroutine, where it may use the Target, and commits after it.
func (e *Engine) Do(work func()) { e.schedule(&job{run: work}) }

// RefreshStatus computes an object's status again. Call it when something that its
// status function looks at, other than a reader, has changed.
func (e *Engine) RefreshStatus(id report.ID) {
	e.later(&job{run: func() { e.refreshStatus(id) }})
}

func (e *Engine) refreshStatus(id report.ID) {
	for _, r := range e.routers {
		if r.kind.Kind != id.Kind || r.kind.Group != id.Group {
			continue
		}
		if o := r.objects.Get(store.Key{Namespace: id.Namespace, Name: id.Name}); o != nil {
			o.refreshStatus()
		}
	}
}

// OnApplied registers, before the runtime runs, a call for when every object of
// the first list is applied and its Secrets fetched. It runs on the Engine's goroutine.
func (e *Engine) OnApplied(call func()) { e.onApplied = append(e.onApplied, call) }

// Applied reports whether every object of the first list is applied. Any goroutine may call it.
func (e *Engine) Applied() bool { return e.applied.Load() }

func (e *Engine) schedule(j *job) {
	e.mu.Lock()
	if !j.queued {
		if e.urgent.isEmpty() {
			e.urgentSince = time.Now()
		}
		j.queued = true
		e.urgent.push(j)
	}
	e.mu.Unlock()
	e.signal()
}

func (e *Engine) later(j *job) {
	e.mu.Lock()
	if !j.queued {
		j.queued, e.idle = true, append(e.idle, j)
	}
	e.mu.Unlock()
	e.signal()
}

func (e *Engine) signal() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (e *Engine) run(ctx context.Context) error {
	e.background.ctx = ctx
	defer e.background.running.Wait()
	for ctx.Err() == nil {
		if !e.step() {
			select {
			case <-ctx.Done():
			case <-e.wake:
			}
		}
	}
	return nil
}

// Settle does all pending work on the caller's goroutine, for a runtime that is not running.
func (e *Engine) Settle() {
	for e.step() {
		continue
	}
}

// step does one round of work, and reports whether there was any.
func (e *Engine) step() bool {
	if !e.listed {
		// Translating sooner would only be redone.
		for _, watched := range e.rt.Store.States() {
			if watched.State == store.Waiting {
				return false
			}
		}
		e.listed = true
		e.Do(func() {})
	}
	if e.publish() {
		return true
	}
	if !e.applied.Load() {
		// A status computed from half of the cluster could report conflicts and gaps that are not real.
		if e.pending > 0 {
			return false
		}
		for _, call := range e.onApplied {
			call()
		}
		e.applied.Store(true)
	}
	return e.runIdle()
}

// commitAfter keeps a steady stream of changes, or one namespace's many, from putting off the commit.
const commitAfter = 50 * time.Millisecond

// publish runs the urgent jobs, with those that they lead to, and commits.
func (e *Engine) publish() bool {
	j, since := e.takeUrgent()
	if j == nil {
		return false
	}
	for began := time.Now(); j != nil; j, _ = e.takeUrgent() {
		e.perform(j)
		// The first list is committed whole, which spares settling the same conflicts many times.
		if e.committed && time.Since(began) > commitAfter {
			break
		}
	}
	e.committed = true
	affected := e.target.Commit()
	if e.applied.Load() {
		e.delay.Observe(time.Since(since).Seconds())
	}
	for _, id := range affected {
		e.refreshStatus(id)
	}
	// Under that same steady stream, statuses still get a turn.
	if e.applied.Load() {
		e.runIdle()
	}
	return true
}

// takeUrgent returns nil if no job waits. since is when the queue was last empty.
func (e *Engine) takeUrgent() (j *job, since time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.urgent.pop(), e.urgentSince
}

func (e *Engine) runIdle() bool {
	e.mu.Lock()
	jobs := e.idle[:min(len(e.idle), reportBatch)]
	e.idle = e.idle[len(jobs):]
	if len(e.idle) == 0 {
		e.idle = nil
	}
	e.mu.Unlock()
	for _, j := range jobs {
		e.perform(j)
	}
	return len(jobs) > 0
}

// perform runs a job unless that has happened since it was queued.
func (e *Engine) perform(j *job) {
	e.mu.Lock()
	queued := j.queued
	j.queued = false
	e.mu.Unlock()
	if queued {
		j.run()
	}
}

func (e *Engine) isQueued(j *job) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return j.queued
}

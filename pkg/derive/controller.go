package derive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/status"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

const (
	parallelWorkers  = 4
	reconcileTimeout = time.Minute
	// A parent's reconciles that write are limited, to slow a fight with another controller.
	writeBurst      = 20
	writesPerSecond = 1
)

var (
	retry = backoff.Exponential{First: 50 * time.Millisecond, Max: 30 * time.Second}
	// everyParent is the request that queues all the others.
	everyParent store.Key
	// errBlocked asks for another look, with back-off, at something that no watch shows.
	errBlocked = errors.New("a child is blocked")
)

// Controller is the control flow behind the generated reconciler of a Derive row.
type Controller[T, C any] struct {
	// Source asks for a parent when it, a child or anything that its function read changes.
	Source *leader.Source

	row      *Derive[T, C]
	rt       *suite.Runtime
	table    *store.Table[T]
	children *children.Syncer[C]
	// status is nil if the row writes none.
	status   *status.Writer
	reporter *events.Reporter
	count    suite.Results
	idle     chan *worker[T, C]

	mu      sync.Mutex
	parents map[store.Key]*parent
}

// worker is the row's functions, bound to an injector that one goroutine uses at a time.
type worker[T, C any] struct {
	injector *suite.Injector
	class    func(*T) bool
	derive   func(*T) Result[C]
	status   *status.Funcs
}

// parent is what is remembered of one object during a term.
type parent struct {
	reads, statusReads store.Tracker
	writes             *rate.Limiter
	// quietRetries counts the conflicts and blocked children in a row, which are not errors.
	quietRetries int
	// hasStatus is true if there is a status of ours to take back.
	hasStatus bool
	// requeueAt is when the function last asked to run again, or zero.
	requeueAt time.Time
}

// requeue returns the sooner of the function's own request and a retry, which is zero for none.
func (p *parent) requeue(retry time.Duration) reconcile.Result {
	if p.requeueAt.IsZero() {
		return reconcile.Result{RequeueAfter: retry}
	}
	asked := max(time.Until(p.requeueAt), time.Nanosecond)
	return reconcile.Result{RequeueAfter: min(asked, cmp.Or(retry, asked))}
}

// NewController registers the row's watches and functions with the runtime.
func NewController[T, C any](rt *suite.Runtime, row suite.Row, d *Derive[T, C]) *Controller[T, C] {
	workers := parallelWorkers
	if d.Serial {
		workers = 1
	}
	c := &Controller[T, C]{
		Source: leader.NewSource(row.Identity, workers, retry),
		row:    d, rt: rt, table: watch.Add(rt.Watches, d.Kind, d.Watch),
		reporter: rt.Events.Reporter(row.Suite, d.Kind.Kind), count: rt.Reconciles(row),
		idle: make(chan *worker[T, C], workers), parents: map[store.Key]*parent{},
	}
	c.children = children.NewSyncer(rt, row, d.Children, c.Source.Add)
	if d.Status != nil {
		c.status = status.NewWriter(rt, row, watch.ServedAs(rt.Watches, d.Kind))
	}
	for range workers {
		c.idle <- d.newWorker(c.children.NewInjector())
	}
	c.table.OnChange(func(change store.Change) { c.Source.Add(change.Key) })
	// A kind that appears may be the parents', or the one that a child was waiting for.
	rt.Store.OnStateChange(c.addEveryParent)
	rt.Terms.Add(c.lead)
	return c
}

func (d *Derive[T, C]) newWorker(injector *suite.Injector) *worker[T, C] {
	w := &worker[T, C]{injector: injector, class: func(*T) bool { return true }, derive: d.Derive(injector)}
	if d.Class != nil {
		w.class = d.Class(injector)
	}
	if d.Status != nil {
		w.status = d.Status.Bind(injector)
	}
	return w
}

func (c *Controller[T, C]) addEveryParent() { c.Source.Add(everyParent) }

func (c *Controller[T, C]) lead(term context.Context) {
	c.children.Invalidate()
	c.Source.Run(term, c.addEveryParent)
	for key := range c.parents {
		c.forget(key)
	}
}

// Reconcile runs the function for one parent, and makes its children, Events
// and status what that returns. It does nothing unless this replica leads.
func (c *Controller[T, C]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	return c.Source.DuringTerm(ctx, func(ctx context.Context) (reconcile.Result, error) {
		if req.NamespacedName == everyParent {
			for _, key := range slices.Concat(c.table.Keys(), c.children.Parents()) {
				c.Source.Add(key)
			}
			return reconcile.Result{}, nil
		}
		ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
		defer cancel()
		if object := c.table.Peek(req.NamespacedName); object != nil {
			return c.reconcileParent(ctx, req.NamespacedName, object)
		}
		return reconcile.Result{}, c.reconcileDeleted(ctx, req.NamespacedName)
	})
}

func (c *Controller[T, C]) reconcileDeleted(ctx context.Context, key store.Key) (err error) {
	c.forget(key)
	if c.table.State() == store.Synced {
		err = c.children.Sweep(ctx, key, "")
	}
	c.count.Count(err)
	return err
}

func (c *Controller[T, C]) reconcileParent(ctx context.Context, key store.Key, object *T) (reconcile.Result, error) {
	p := c.remembered(key)
	if owed := 1 - p.writes.Tokens(); owed > 0 {
		return reconcile.Result{RequeueAfter: max(time.Duration(owed/writesPerSecond*float64(time.Second)), time.Millisecond)}, nil
	}
	w := <-c.idle
	defer func() { c.idle <- w }()

	var err error
	if panicked := c.rt.Recover(func() { err = c.sync(ctx, w, p, object) }); panicked != nil {
		c.count.Count(panicked)
		c.report(object, report.Findings{report.Refusef(suite.ReasonInternalError, "",
			"what is made from this object is left as it is, because the controller failed on it").Fix("report this, with the controller's log")})
		return reconcile.Result{}, reconcile.TerminalError(panicked)
	}
	if errors.Is(err, errBlocked) || apierrors.IsConflict(err) {
		p.quietRetries++
		return p.requeue(retry.Delay(p.quietRetries - 1)), nil
	}
	p.quietRetries = 0
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.count.Count(err)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return p.requeue(0), nil
}

func (c *Controller[T, C]) sync(ctx context.Context, w *worker[T, C], p *parent, object *T) error {
	meta := c.row.Kind.Object(object)
	if err := c.children.Sweep(ctx, store.KeyOf(meta), string(meta.GetUID())); err != nil {
		return err
	}
	if c.row.Serial {
		if err := c.children.CatchUp(ctx); err != nil {
			return err
		}
	}

	var (
		ours   bool
		result Result[C]
	)
	p.requeueAt = time.Time{}
	listed := c.children.Revision()
	reads := w.injector.Track(&p.reads, func() {
		if ours = w.class(object); ours {
			result = w.derive(object)
		}
	})
	if reads.Pending {
		return nil
	}
	if result.RequeueAfter > 0 {
		p.requeueAt = time.Now().Add(result.RequeueAfter)
	}
	var (
		made children.Outcome
		err  error
	)
	if !result.Released {
		made, err = c.children.Sync(ctx, meta, &result.Children, children.Pruning{
			Off: reads.Unavailable, Refused: result.Findings.Refused(), Keep: result.Keep, AsOf: listed,
		})
	}
	findings := slices.Concat(result.Findings, made.Findings)
	c.report(object, findings)

	// A status is not written after a passing failure, which would make it flap.
	if w.status != nil && err == nil && (ours || !reads.Unavailable) {
		var wrote bool
		wrote, err = c.writeStatus(ctx, w, p, meta, ours, status.Outcome[any]{Result: result, Served: !made.Incomplete, Findings: findings})
		made.Wrote = made.Wrote || wrote
	}
	if made.Wrote {
		p.writes.Allow()
	}
	if err == nil && made.Blocked {
		return errBlocked
	}
	return err
}

// writeStatus takes our part of a merged status back from a parent that is no longer ours.
func (c *Controller[T, C]) writeStatus(ctx context.Context, w *worker[T, C], p *parent, object kind.Object, ours bool, outcome status.Outcome[any]) (wrote bool, err error) {
	var desired any
	if ours {
		if reads := w.injector.Track(&p.statusReads, func() { desired, ours = w.status.Compute(object, outcome) }); reads.Pending {
			return false, nil
		}
		if !ours {
			p.hasStatus = false
			return false, nil
		}
	} else if !p.hasStatus || !w.status.Merges {
		return false, nil
	}
	change, differs := w.status.Diff(object, desired)
	if differs {
		if _, err := c.status.Write(ctx, object, change); client.IgnoreNotFound(err) != nil {
			return true, err
		}
	}
	p.hasStatus = ours
	return differs, nil
}

func (c *Controller[T, C]) report(object *T, findings report.Findings) {
	c.reporter.Set(new(c.row.Kind.Describe(c.row.Kind.Object(object))), findings)
}

func (c *Controller[T, C]) remembered(key store.Key) *parent {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.parents[key]
	if p == nil {
		p = &parent{writes: rate.NewLimiter(writesPerSecond, writeBurst)}
		p.reads.Wake = func() { c.Source.Add(key) }
		p.statusReads.Wake = p.reads.Wake
		c.parents[key] = p
	}
	return p
}

func (c *Controller[T, C]) forget(key store.Key) {
	c.mu.Lock()
	p := c.parents[key]
	delete(c.parents, key)
	c.mu.Unlock()
	if p != nil {
		c.rt.Store.Forget(&p.reads)
		c.rt.Store.Forget(&p.statusReads)
		c.reporter.Clear(c.row.Kind.ID(key.Namespace, key.Name))
	}
}

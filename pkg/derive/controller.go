package derive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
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
	// ownWriteTimeout bounds the wait for the watch to show a write to the parent, which a restored etcd never would.
	ownWriteTimeout = time.Minute
)

var (
	retry = backoff.Exponential{First: 50 * time.Millisecond, Max: 30 * time.Second}
	// everyParent is the request that queues all the others.
	everyParent store.Key
	// errBlocked asks for another look, with back-off, at something that no watch shows.
	errBlocked = errors.New("a child is blocked")
	// errFromFunction wraps a [Result.Err].
	errFromFunction = errors.New("the function failed")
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
	injector   *suite.Injector
	unlabelled *children.Unlabelled
	class      func(*T) bool
	derive     func(*T) Result[C]
	status     *status.Funcs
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
	// written is the resource version after our last write to the object itself, at writtenAt.
	written   string
	writtenAt time.Time
}

func (p *parent) wrote(version string) {
	if version != "" {
		p.written, p.writtenAt = version, time.Now()
	}
}

// untilOwnWrite is how long to wait for the store to show our last write to the object. It is zero once it does.
func (p *parent) untilOwnWrite(stored kind.Object) time.Duration {
	if order, err := resourceversion.CompareResourceVersion(stored.GetResourceVersion(), p.written); err != nil || order >= 0 {
		return 0
	}
	return max(ownWriteTimeout-time.Since(p.writtenAt), 0)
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
	if d.Conditions != nil {
		c.children.CheckReadiness()
	}
	if d.Status != nil || d.Conditions != nil {
		c.status = status.NewWriter(rt, row, watch.ServedAs(rt.Watches, d.Kind))
	}
	for range workers {
		c.idle <- c.newWorker()
	}
	c.table.OnChange(func(change store.Change) { c.Source.Add(change.Key) })
	// A kind that appears may be the parents', or the one that a child was waiting for.
	rt.Store.OnStateChange(c.addEveryParent)
	rt.Terms.Add(c.lead)
	rt.Previews = append(rt.Previews, c.preview)
	return c
}

func (c *Controller[T, C]) newWorker() *worker[T, C] {
	d, injector := c.row, c.children.NewInjector()
	w := &worker[T, C]{injector: injector, class: func(*T) bool { return true }}
	w.unlabelled = c.children.ShowUnlabelled(injector)
	w.derive = d.Derive(injector)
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
	if wait := p.untilOwnWrite(c.row.Kind.Object(object)); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil // The watch will ask sooner.
	}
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

// preview reconciles each chosen parent once, whether or not this replica leads.
func (c *Controller[T, C]) preview(ctx context.Context, chosen func(kind.Object) bool) error {
	w := <-c.idle
	defer func() { c.idle <- w }()
	keys := c.table.Keys()
	slices.SortFunc(keys, func(a, b store.Key) int { return cmp.Compare(a.String(), b.String()) })
	for _, key := range keys {
		object := c.table.Peek(key)
		if object == nil || !chosen(c.row.Kind.Object(object)) {
			continue
		}
		var err error
		panicked := c.rt.Recover(func() { err = c.sync(ctx, w, c.remembered(key), object) })
		// The next round mends a conflict, and the others have become findings.
		if apierrors.IsConflict(err) || errors.Is(err, errBlocked) || errors.Is(err, errFromFunction) {
			err = nil
		}
		if err := errors.Join(panicked, err); err != nil {
			return fmt.Errorf("%s: %w", c.row.Kind.ID(key.Namespace, key.Name), err)
		}
	}
	return nil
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

package derive

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/events"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/leader"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	passTimeout = time.Minute
	// A parent's passes that write are limited, to slow a fight with another controller.
	writeBurst      = 20
	writesPerSecond = 1
)

var (
	// everyParent is the key that queues all the others.
	everyParent store.Key
	// errBlocked asks for another look, with back-off, at something that no watch shows.
	errBlocked = errors.New("a child is blocked")
)

// reconciler is a Derive row at work.
type reconciler[T, C any] struct {
	*Derive[T, C]
	rt       *suite.Runtime
	table    *store.Table[T]
	source   func() kind.Info
	keeper   *children.Keeper[C]
	reporter *events.Reporter
	count    suite.Reconciles
	queue    leader.Queue[store.Key]
	idle     chan *worker[T, C]

	mu      sync.Mutex
	parents map[store.Key]*parent
}

// parent is what is remembered of one object during a term.
type parent struct {
	reads, statusReads store.Tracker
	writes             *rate.Limiter
	// hasStatus is true if there is a status of ours to take back.
	hasStatus bool
}

func (r *reconciler[T, C]) lead(term context.Context) {
	r.keeper.Distrust()
	r.queue.Run(term)
	for key := range r.parents {
		r.forget(key)
	}
}

func (r *reconciler[T, C]) remembered(key store.Key) *parent {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.parents[key]
	if p == nil {
		p = &parent{writes: rate.NewLimiter(writesPerSecond, writeBurst)}
		p.reads.Wake = func() { r.queue.Add(key) }
		p.statusReads.Wake = p.reads.Wake
		r.parents[key] = p
	}
	return p
}

func (r *reconciler[T, C]) forget(key store.Key) {
	r.mu.Lock()
	p := r.parents[key]
	delete(r.parents, key)
	r.mu.Unlock()
	if p != nil {
		r.rt.Store.Forget(&p.reads)
		r.rt.Store.Forget(&p.statusReads)
		r.reporter.Clear(r.Kind.ID(key.Namespace, key.Name))
	}
}

func (r *reconciler[T, C]) handle(term context.Context, key store.Key) error {
	if key == everyParent {
		for _, one := range slices.Concat(r.table.Keys(), r.keeper.Parents()) {
			r.queue.Add(one)
		}
		return nil
	}
	w := <-r.idle
	defer func() { r.idle <- w }()
	ctx, cancel := context.WithTimeout(term, passTimeout)
	defer cancel()

	err := r.guarded(ctx, w, key)
	if errors.Is(err, errBlocked) || apierrors.IsConflict(err) || term.Err() != nil {
		return err
	}
	if r.count.Count(err); err != nil {
		r.rt.Log.Error(err, "Cannot bring derived objects up to date; trying again", "object", r.Kind.ID(key.Namespace, key.Name).String())
	}
	return err
}

// guarded keeps a bug that one object triggers from ending the process.
func (r *reconciler[T, C]) guarded(ctx context.Context, w *worker[T, C], key store.Key) (err error) {
	object := r.table.Peek(key)
	if object == nil {
		r.forget(key)
		if r.table.State() != store.Synced {
			return nil
		}
		return r.keeper.Sweep(ctx, key, "")
	}
	defer func() {
		if cause := recover(); cause != nil {
			failure := fmt.Errorf("panic: %v", cause)
			r.count.Count(failure)
			r.rt.Log.Error(failure, "A suite's function failed", "stack", string(debug.Stack()))
			r.report(object, report.Findings{report.Refusef(mirror.ReasonInternalError, "",
				"what is made from this object is left as it is, because the controller failed on it").Fix("report this, with the controller's log")})
		}
	}()
	return r.reconcile(ctx, w, key, object)
}

func (r *reconciler[T, C]) reconcile(ctx context.Context, w *worker[T, C], key store.Key, object *T) error {
	p, meta := r.remembered(key), r.Kind.Object(object)
	if owed := 1 - p.writes.Tokens(); owed > 0 {
		r.queue.AddAfter(key, time.Duration(owed/writesPerSecond*float64(time.Second)))
		return nil
	}
	if err := r.keeper.Sweep(ctx, key, string(meta.GetUID())); err != nil {
		return err
	}
	if r.Serial {
		if err := r.keeper.CatchUp(ctx); err != nil {
			return err
		}
	}

	var (
		ours   bool
		result Result[C]
	)
	reads := w.scope.Track(&p.reads, func() {
		if ours = w.class(object); ours {
			result = w.derive(object)
		}
	})
	if reads.Pending {
		return nil
	}
	var (
		made children.Outcome
		err  error
	)
	if !result.Released {
		made, err = r.keeper.Reconcile(ctx, meta, &result.Children, children.Pruning{Off: reads.Unavailable, Keep: result.Keep})
	}
	findings := slices.Concat(result.Findings, made.Findings)
	r.report(object, findings)

	// A status is not written from a pass that failed by chance, and would flap.
	if w.status != nil && err == nil && (ours || !reads.Unavailable) {
		var wrote bool
		wrote, err = r.writeStatus(ctx, w, p, object, ours, mirror.Outcome[Result[C]]{Result: result, Served: !made.Incomplete, Findings: findings})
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

func (r *reconciler[T, C]) report(object *T, findings report.Findings) {
	r.reporter.Set(new(r.Kind.Describe(r.Kind.Object(object))), findings)
}

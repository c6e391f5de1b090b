package derive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/status"
)

// run is what came of one call of the function.
type run[C any] struct {
	// ours is false for a parent of another class, whose result is zero.
	ours   bool
	result Result[C]
	reads  store.Reads
	made   children.Outcome
	// findings are the function's own, and those about its children.
	findings report.Findings
}

// sync runs the function, and makes the parent's children, Events and status what it returns.
func (c *Controller[T, C]) sync(ctx context.Context, w *worker[T, C], p *parent, object *T) error {
	if c.children.IsListing() {
		return nil // The answer queues every parent.
	}
	meta := c.row.Kind.Object(object)
	if err := c.catchUp(ctx, meta); err != nil {
		return err
	}
	listed := c.children.Revision()
	r, err := c.call(ctx, w, p, object)
	if err != nil || r.reads.Pending {
		return err
	}
	defer func() {
		if r.made.Wrote {
			p.writes.Allow()
		}
	}()
	if !r.result.Released {
		r.made, err = c.children.Sync(ctx, meta, &r.result.Children, children.Pruning{
			Off:     r.reads.Unavailable || r.result.Err != nil,
			Refused: r.result.Findings.Refused(),
			Keep:    r.result.Keep,
			AsOf:    listed,
		})
		p.wrote(r.made.ParentVersion)
	}
	if r.made.RunAgain {
		c.Source.Add(store.KeyOf(meta))
		return err
	}
	r.findings = slices.Concat(r.result.Findings, r.made.Findings)
	if r.result.Err != nil {
		r.findings.Add(report.Warnf(ReasonRetrying, "", "%v", r.result.Err))
	}
	c.report(object, r.findings)

	// A status is not written after a failed request, which would make it flap.
	if c.status != nil && err == nil && (r.ours || !r.reads.Unavailable) {
		err = c.writeStatus(ctx, w, p, object, r)
	}
	if r.result.Err != nil {
		return errors.Join(err, fmt.Errorf("%w: %v", errFromFunction, r.result.Err)) //nolint:errorlint // A conflict of the function's own is not ours to pass over.
	}
	if err == nil && r.made.Blocked {
		return errBlocked
	}
	return err
}

// catchUp settles what an earlier parent of this name left, and waits until the store shows every earlier write.
func (c *Controller[T, C]) catchUp(ctx context.Context, object kind.Object) error {
	key := store.KeyOf(object)
	if err := c.children.Sweep(ctx, key, string(object.GetUID())); err != nil {
		return err
	}
	if c.row.Serial {
		return c.children.CatchUp(ctx)
	}
	return c.children.CatchUpWith(ctx, key)
}

func (c *Controller[T, C]) call(ctx context.Context, w *worker[T, C], p *parent, object *T) (*run[C], error) {
	r := &run[C]{}
	p.requeueAt = time.Time{}
	sawUnlabelled, err := w.unlabelled.During(ctx, c.row.Kind.Object(object), func() {
		r.reads = w.injector.Track(&p.reads, func() {
			r.ours = w.class(object)
			if r.ours {
				r.result = w.derive(object)
			}
		})
	})
	again := r.result.RequeueAfter
	if sawUnlabelled && (again <= 0 || again > children.UnlabelledRecheck) {
		again = children.UnlabelledRecheck
	}
	if again > 0 {
		p.requeueAt = time.Now().Add(again)
	}
	return r, err
}

func (c *Controller[T, C]) writeStatus(ctx context.Context, w *worker[T, C], p *parent, object *T, r *run[C]) error {
	meta := c.row.Kind.Object(object)
	change, ok, err := c.statusChange(ctx, w, p, object, r)
	if !ok {
		return err
	}
	if !equality.Semantic.DeepEqual(change.Current, change.Next) {
		version, err := c.status.Write(ctx, meta, change)
		if version != meta.GetResourceVersion() {
			r.made.Wrote = true
		}
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		p.wrote(version)
	}
	p.hasStatus = r.ours
	return nil
}

// statusChange reports false to leave the status as it is.
func (c *Controller[T, C]) statusChange(ctx context.Context, w *worker[T, C], p *parent, object *T, r *run[C]) (change status.Change, ok bool, err error) {
	meta := c.row.Kind.Object(object)
	if !r.ours {
		// Our part of a merged status is taken back from a parent that is no longer ours.
		if !p.hasStatus || w.status == nil || !w.status.Merges {
			return change, false, nil
		}
		change, _ = w.status.Diff(meta, nil)
		return change, true, nil
	}

	if w.status != nil && r.result.Err == nil {
		var desired any
		var reads store.Reads
		outcome := status.Outcome[any]{Result: r.result, Served: !r.made.Incomplete, Findings: r.findings}
		_, err := w.unlabelled.During(ctx, meta, func() {
			reads = w.injector.Track(&p.statusReads, func() { desired, ok = w.status.Compute(meta, outcome) })
		})
		if err != nil || reads.Pending {
			return change, false, err
		}
		if ok {
			change, _ = w.status.Diff(meta, desired)
		} else {
			p.hasStatus = false
		}
	}
	if c.row.Conditions == nil || meta.GetDeletionTimestamp() != nil {
		return change, ok, nil
	}

	copied, _ := meta.DeepCopyObject().(kind.Object)
	if ok {
		w.status.Assign(copied, change.Next)
	}
	stored, next := c.row.Conditions(object), c.row.Conditions(kind.As[T](copied))
	next.set(progressOf(r.findings, r.result.Err, r.result.Released, r.made), meta.GetGeneration(), *stored.List)
	// Without a status function's result, the copy has all that others wrote.
	return status.Change{Current: stored.Status, Next: next.Status, Merged: change.Merged || !ok}, true, nil
}

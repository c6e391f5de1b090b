package provision

import (
	"context"
	"errors"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// blockedRecheck is how soon a child that something unwatched stands in the way of is tried again.
const blockedRecheck = 5 * time.Second

// seeOwnChildren keeps a pass from taking a child just made for a lost one, and replacing a remote resource.
func (r *reconciler[T, S, C]) seeOwnChildren(ctx context.Context) error {
	if len(r.Children) == 0 {
		return nil
	}
	r.childWrites.Lock()
	defer r.childWrites.Unlock()
	return r.keeper.CatchUp(ctx)
}

// keepChildren gives the wanted children to the oldest member, and none to the other objects.
func (r *reconciler[T, S, C]) keepChildren(ctx context.Context, request *Request[T, S], wanted *C, prune bool) error {
	if len(r.Children) == 0 || request.DryRun {
		return nil
	}
	r.childWrites.RLock()
	defer r.childWrites.RUnlock()
	var errs []error
	keep := func(m *Member[T, S], wanted *C) {
		outcome, err := r.keeper.Reconcile(ctx, r.Kind.Object(m.stored), wanted, children.Pruning{Off: !prune})
		m.Findings.Add(outcome.Findings...)
		if errs = append(errs, err); outcome.Blocked {
			request.RecheckAfter(blockedRecheck)
		}
	}
	for i, m := range request.Everyone() {
		if i > 0 || len(request.Members) == 0 {
			keep(m, new(C))
		}
	}
	if len(request.Members) > 0 {
		keep(request.Members[0], wanted)
	}
	return errors.Join(errs...)
}

// childChanged runs under the store's lock.
func (r *reconciler[T, S, C]) childChanged(parent store.Key) {
	r.strays.Add(parent)
	if t := r.current.Load(); t != nil {
		t.mark(parent, true)
	}
}

// sweepStrays has the children in other namespaces deleted once their parent has gone.
func (r *reconciler[T, S, C]) sweepStrays() {
	r.strays.Workers = 1
	r.strays.CatchUp = func() {
		for _, parent := range r.keeper.Parents() {
			r.strays.Add(parent)
		}
	}
	r.strays.Handle = func(ctx context.Context, parent store.Key) error {
		uid := ""
		if object := r.table.Peek(parent); object != nil {
			uid = string(r.Kind.Object(object).GetUID())
		}
		return r.keeper.Sweep(ctx, parent, uid)
	}
	r.table.OnChange(func(change store.Change) { r.strays.Add(change.Key) })
	r.rt.Terms.Add(r.strays.Run)
}

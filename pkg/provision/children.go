package provision

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// blockedRecheck is how soon a child that something unwatched stands in the way of is tried again.
const blockedRecheck = 5 * time.Second

// awaitOwnChildren keeps a pass from taking a child just made for a lost one, and replacing a remote resource.
func (r *Controller[T, S, C]) awaitOwnChildren(ctx context.Context) error {
	if len(r.Children) == 0 {
		return nil
	}
	r.childWrites.Lock()
	defer r.childWrites.Unlock()
	return r.syncer.CatchUp(ctx)
}

// ensureWithUnlabelled calls Ensure, and shows it the children that an earlier operator made for the oldest member.
func (r *Controller[T, S, C]) ensureWithUnlabelled(ctx context.Context, request *Request[T, S], injector *suite.Injector) (made C, err error) {
	shown, readErr := r.syncer.ShowUnlabelled(injector).During(ctx, r.Kind.Object(request.Members[0].stored), func() {
		made, err = r.Ensure.call(ctx, request, injector)
	})
	if shown {
		request.RecheckAfter(children.UnlabelledRecheck)
	}
	return made, cmp.Or(readErr, err)
}

// syncChildren gives the wanted children to the oldest member, and none to the other objects.
func (r *Controller[T, S, C]) syncChildren(ctx context.Context, request *Request[T, S], wanted *C, prune bool) error {
	if len(r.Children) == 0 || request.DryRun {
		return nil
	}
	r.childWrites.RLock()
	defer r.childWrites.RUnlock()
	var errs []error
	apply := func(m *Member[T, S], wanted *C) {
		pruning := children.Pruning{Off: !prune, Refused: m.Findings.Refused(), Keep: request.kept}
		outcome, err := r.syncer.Sync(ctx, r.Kind.Object(m.stored), wanted, pruning)
		m.Findings.Add(outcome.Findings...)
		errs = append(errs, err)
		if outcome.Blocked {
			request.RecheckAfter(blockedRecheck)
		}
	}
	for i, m := range request.Everyone() {
		if i > 0 || len(request.Members) == 0 {
			apply(m, new(C))
		}
	}
	if len(request.Members) > 0 {
		apply(request.Members[0], wanted)
	}
	return errors.Join(errs...)
}

// childChanged runs under the store's lock.
func (r *Controller[T, S, C]) childChanged(parent store.Key) {
	r.crossNamespace.Add(parent)
	if t := r.current.Load(); t != nil {
		t.mark(parent, true)
	}
}

// sweepCrossNamespace has the children in other namespaces deleted once their parent has gone.
func (r *Controller[T, S, C]) sweepCrossNamespace() {
	r.crossNamespace.Workers = 1
	r.crossNamespace.CatchUp = func() {
		for _, parent := range r.syncer.Parents() {
			r.crossNamespace.Add(parent)
		}
	}
	r.crossNamespace.Handle = func(ctx context.Context, parent store.Key) error {
		uid := ""
		if object := r.table.Peek(parent); object != nil {
			uid = string(r.Kind.Object(object).GetUID())
		}
		return r.syncer.Sweep(ctx, parent, uid)
	}
	r.table.OnChange(func(change store.Change) { r.crossNamespace.Add(change.Key) })
	r.rt.Terms.Add(r.crossNamespace.Run)
}

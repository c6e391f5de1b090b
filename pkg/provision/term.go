package provision

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	workers = 4
	// syncPoll is how often work that waits for a first list looks again.
	syncPoll = 100 * time.Millisecond
	// classifyAll is the request to find the keys of the objects that have changed. No key is empty.
	classifyAll = ""
)

// term is a row's state during one term of leadership.
type term[T, S, C any] struct {
	*Controller[T, S, C]

	// changedMu is taken under the store's lock, so nothing may be taken under it.
	changedMu sync.Mutex
	// changedObjects have yet to be classified. The value is true if a child has changed.
	changedObjects map[store.Key]bool

	mu         sync.Mutex
	classifier *classifier[T, S, C]
	objects    map[store.Key]*knownObject[T]
	keys       map[string]*keyState
}

type knownObject[T any] struct {
	membership
	// object is the newest version known: the store's, or one that the watch has yet to deliver.
	object  *T
	tracker store.Tracker
}

// keyState belongs to the worker that has the key, except for what term.mu guards.
type keyState struct {
	// objects and orphans are guarded by term.mu.
	objects map[store.Key]struct{}
	orphans []Remote

	// handled holds the objects' versions after the last pass, so that its own writes start no other.
	handled        map[store.Key]revision
	ensure, follow schedule
	ensured        atomic.Bool
	// following guards follow, and keeps Follow from running beside Delete.
	following sync.Mutex
}

type revision struct {
	version string
	role    role
}

// schedule says when a step runs next.
type schedule struct {
	tracker  store.Tracker
	woken    atomic.Bool
	due      time.Time
	failures int
}

// take reports whether the step should run now.
func (s *schedule) take() bool { return s.woken.Swap(false) || !time.Now().Before(s.due) }

func (r *Controller[T, S, C]) lead(ctx context.Context) {
	t := &term[T, S, C]{
		Controller: r, classifier: r.newClassifier(r.syncer.NewInjector()),
		changedObjects: map[store.Key]bool{}, objects: map[store.Key]*knownObject[T]{}, keys: map[string]*keyState{},
	}
	r.syncer.Invalidate()
	var sweeper sync.WaitGroup
	r.Source.Run(ctx, func() {
		// No pass may start, and see half of a key, until every object is marked.
		t.mu.Lock()
		defer t.mu.Unlock()
		r.current.Store(t)
		for _, name := range r.table.Keys() {
			t.changed(name)
		}
		if r.Sweep.given() {
			sweeper.Go(func() { t.sweepUntil(ctx) })
		}
	})
	sweeper.Wait()
	r.current.Store(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	for name := range t.objects {
		t.forget(name)
	}
	for key := range t.keys {
		t.dropKey(key)
	}
}

func (t *term[T, S, C]) changed(name store.Key) { t.mark(name, false) }

func (t *term[T, S, C]) mark(name store.Key, child bool) {
	t.changedMu.Lock()
	t.changedObjects[name] = t.changedObjects[name] || child
	t.changedMu.Unlock()
	t.enqueue(classifyAll)
}

// synced reports whether the row's kind is wholly known, and no other is still on its way.
func (t *term[T, S, C]) synced() bool {
	return t.table.State() == store.Synced &&
		!slices.ContainsFunc(t.rt.Store.States(), func(s store.KindState) bool { return s.State == store.Waiting })
}

// classifyChanged brings the keys up to date with the store. The caller holds t.mu.
func (t *term[T, S, C]) classifyChanged() {
	t.changedMu.Lock()
	names := t.changedObjects
	t.changedObjects = map[store.Key]bool{}
	t.changedMu.Unlock()
	for name, child := range names {
		object := t.table.Peek(name)
		s := t.objects[name]
		switch {
		case object == nil:
			t.forget(name)
			continue
		case s == nil:
			s = &knownObject[T]{object: object, tracker: store.Tracker{Wake: func() { t.changed(name) }}}
			t.objects[name] = s
		case !t.isLater(s.object, object):
			s.object = object
		}
		at, _ := t.classifier.classify(s.object, &s.tracker)
		t.move(name, s, at)
		if child && at.role != unrelated {
			t.keys[at.key].ensure.woken.Store(true)
		}
	}
}

// isLater reports whether a is a later state of the object than b.
func (t *term[T, S, C]) isLater(a, b *T) bool {
	first, second := t.Kind.Object(a), t.Kind.Object(b)
	order, err := resourceversion.CompareResourceVersion(first.GetResourceVersion(), second.GetResourceVersion())
	// The patch that removes the last finalizer is answered with the old version.
	return err == nil && first.GetUID() == second.GetUID() &&
		(order > 0 || order == 0 && len(first.GetFinalizers()) < len(second.GetFinalizers()))
}

// observeWrite takes in an object straight from the API server.
func (t *term[T, S, C]) observeWrite(object *T) {
	name := t.nameOf(object)
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.objects[name]; s != nil && t.isLater(object, s.object) {
		s.object = object
		t.changed(name)
	}
}

func (t *term[T, S, C]) move(name store.Key, s *knownObject[T], to membership) {
	if s.role != unrelated && s.key != to.key {
		delete(t.keys[s.key].objects, name)
		t.enqueue(s.key)
		t.clearFindings(name)
	}
	s.membership = to
	if to.role != unrelated {
		t.stateOf(to.key).objects[name] = struct{}{}
		t.enqueue(to.key)
	}
}

func (t *term[T, S, C]) forget(name store.Key) {
	if s := t.objects[name]; s != nil {
		t.move(name, s, membership{})
		t.rt.Store.Forget(&s.tracker)
		delete(t.objects, name)
	}
}

func (t *term[T, S, C]) clearFindings(name store.Key) {
	id := t.Kind.ID(name.Namespace, name.Name)
	t.reporter.Clear(id)
	t.followReporter.Clear(id)
}

func (t *term[T, S, C]) stateOf(key string) *keyState {
	state := t.keys[key]
	if state == nil {
		state = &keyState{objects: map[store.Key]struct{}{}}
		for _, s := range []*schedule{&state.ensure, &state.follow} {
			s.tracker.Wake = func() {
				s.woken.Store(true)
				if s == &state.follow && t.Concurrent {
					t.followers.Add(key)
				} else {
					t.enqueue(key)
				}
			}
		}
		t.keys[key] = state
	}
	return state
}

func (t *term[T, S, C]) existingState(key string) *keyState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keys[key]
}

func (t *term[T, S, C]) dropKey(key string) {
	t.rt.Store.Forget(&t.keys[key].ensure.tracker)
	t.rt.Store.Forget(&t.keys[key].follow.tracker)
	t.unsettled.set(&t.keys[key].ensure, false)
	t.unsettled.set(&t.keys[key].follow, false)
	delete(t.keys, key)
}

// snapshot is a key's objects at one moment.
type snapshot[T any] struct {
	*keyState
	key              string
	members, leaving []*T
	revisions        map[store.Key]revision
	undecided        bool
	expiredOrphans   []Remote
}

// snapshot returns nil if there is nothing to do for the key.
func (t *term[T, S, C]) snapshot(key string) *snapshot[T] {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.snapshotLocked(key)
	if s != nil {
		s.expiredOrphans, s.orphans = s.orphans, nil
	}
	return s
}

func (t *term[T, S, C]) snapshotLocked(key string) *snapshot[T] {
	t.classifyChanged()
	state := t.keys[key]
	if state == nil {
		return nil
	}
	if len(state.objects)+len(state.orphans) == 0 {
		t.dropKey(key)
		return nil
	}
	s := &snapshot[T]{keyState: state, key: key, revisions: map[store.Key]revision{}}
	for name := range state.objects {
		at := t.objects[name]
		s.revisions[name] = revision{t.Kind.Object(at.object).GetResourceVersion(), at.role}
		switch at.role {
		case member:
			s.members = append(s.members, at.object)
		case leaving:
			s.leaving = append(s.leaving, at.object)
		default:
			s.undecided = true
			t.report(t.reporter, at.object, report.Findings{report.Refusef("Undecided", "",
				"cannot read what decides whether this object is still ours, so its remote resources are left as they are").
				Fix("check the controller's role and log")})
		}
	}
	for _, objects := range [][]*T{s.members, s.leaving} {
		slices.SortFunc(objects, func(a, b *T) int { return report.CompareAge(t.describe(a), t.describe(b)) })
	}
	return s
}

func (t *term[T, S, C]) reconcile(ctx context.Context, key string) reconcile.Result {
	if !t.synced() {
		return reconcile.Result{RequeueAfter: syncPoll}
	}
	s := t.snapshot(key)
	switch {
	case s == nil:
		return reconcile.Result{}
	case len(s.expiredOrphans) > 0:
		t.deleteOrphans(ctx, key, s.expiredOrphans)
		t.enqueue(key)
		return reconcile.Result{}
	case s.undecided:
		s.handled = nil
		return reconcile.Result{}
	}
	if len(s.members) == 0 {
		s.following.Lock()
		defer s.following.Unlock()
	}
	passed := s.ensure.take() || !maps.Equal(s.revisions, s.handled)
	if passed {
		t.pass(ctx, s)
	}
	next := time.Until(s.ensure.due)
	if t.Follow.given() && len(s.members) > 0 && ctx.Err() == nil {
		s.following.Lock()
		defer s.following.Unlock()
		due := t.followIfDue(ctx, s, passed)
		next = time.Until(s.ensure.due)
		if t.Concurrent {
			t.followers.AddAfter(key, time.Until(due))
		} else {
			next = min(next, time.Until(due))
		}
	}
	return reconcile.Result{RequeueAfter: max(next, time.Nanosecond)}
}

func (r *Controller[T, S, C]) nameOf(object *T) store.Key {
	meta := r.Kind.Object(object)
	return store.Key{Namespace: meta.GetNamespace(), Name: meta.GetName()}
}

func (r *Controller[T, S, C]) describe(object *T) *report.Object {
	return new(r.Kind.Describe(r.Kind.Object(object)))
}

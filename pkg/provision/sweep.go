package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const listPage = 500

// Remote is a resource that provably was created by this installation, for this row.
type Remote struct {
	// Key or Owner says whose it is. Owner decides if it is set.
	Key   string
	Owner types.UID
	// Namespace is where its objects must be, if that is known. It narrows the
	// uncached check, which otherwise lists the whole cluster.
	Namespace string
	// ID is for Delete and the log.
	ID string
}

func (r Remote) queueKey() string { return cmp.Or(r.Key, string(r.Owner)) }

// Lister is a Sweep function with its inputs still to be filled.
type Lister func(context.Context, *suite.Injector) ([]Remote, error)

// BindSweep is Bind for Sweep.
func BindSweep[I any](function func(context.Context, I) ([]Remote, error), inputs func(*suite.Injector) I) Bound[Lister] {
	return Bound[Lister]{
		call: func(ctx context.Context, s *suite.Injector) ([]Remote, error) { return function(ctx, inputs(s)) },
		fill: func(s *suite.Injector) { inputs(s) },
	}
}

// claims holds the keys and UIDs of a set of objects.
type claims struct {
	keys   map[string]bool
	owners map[types.UID]bool
}

func newClaims() claims { return claims{map[string]bool{}, map[types.UID]bool{}} }

func (c claims) cover(remote Remote) bool {
	if remote.Owner != "" {
		return c.owners[remote.Owner]
	}
	return c.keys[remote.Key]
}

func (t *term[T, S, C]) sweepUntil(ctx context.Context) {
	defer t.orphans.found.Set(0)
	since := map[Remote]time.Time{}
	for failures := 0; ; {
		pause := syncPoll
		if t.synced() {
			var err error
			pause, err = t.sweep(ctx, since)
			if err == nil {
				failures = 0
			} else if ctx.Err() == nil {
				t.log.Error(err, "Cannot look for orphans; will retry")
				pause = t.settings.retry().Delay(failures)
				failures++
			}
		}
		if !backoff.Sleep(ctx, pause) {
			return
		}
	}
}

// sweep updates when each orphan was first seen, hands those past their grace
// to their keys' workers, and says when to look again.
func (t *term[T, S, C]) sweep(ctx context.Context, since map[Remote]time.Time) (time.Duration, error) {
	var remotes []Remote
	tracker := &store.Tracker{Wake: func() {}}
	defer t.rt.Store.Forget(tracker)
	if _, err := t.track(ctx, tracker, func(ctx context.Context, injector *suite.Injector) (err error) {
		remotes, err = t.Sweep.call(ctx, injector)
		return err
	}); err != nil {
		return 0, err
	}
	remotes = slices.DeleteFunc(slices.Clone(remotes), t.cachedClaims().cover)
	remotes = slices.DeleteFunc(remotes, func(remote Remote) bool { return remote.queueKey() == "" })
	remotes, err := t.unclaimed(ctx, remotes)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(since, func(remote Remote, _ time.Time) bool { return !slices.Contains(remotes, remote) })
	t.orphans.found.Set(float64(len(remotes)))

	pause, expired := t.settings.DriftPeriod, map[string][]Remote{}
	for _, remote := range remotes {
		if _, seen := since[remote]; !seen {
			since[remote] = time.Now()
			t.log.Info("Found a remote resource that has no object", "key", remote.queueKey(), "id", remote.ID)
		}
		if left := t.settings.OrphanGrace - time.Since(since[remote]); left > 0 {
			pause = min(pause, left)
		} else {
			expired[remote.queueKey()] = append(expired[remote.queueKey()], remote)
		}
	}
	if len(expired) > 0 {
		t.queueForDeletion(expired, since)
		pause = t.settings.DriftPeriod
	}
	return pause, nil
}

func (t *term[T, S, C]) queueForDeletion(expired map[string][]Remote, since map[Remote]time.Time) {
	keys := slices.SortedFunc(maps.Keys(expired), func(a, b string) int { return since[expired[a][0]].Compare(since[expired[b][0]]) })
	if t.settings.KeepOrphans || t.settings.DryRun {
		t.log.Info("Would delete orphans", "keys", keys)
		return
	}
	if len(keys) > t.settings.OrphanLimit {
		t.log.Info("More orphans than one sweep may delete; the rest wait", "orphans", len(keys), "limit", t.settings.OrphanLimit)
		keys = keys[:t.settings.OrphanLimit]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range keys {
		// One that cannot be deleted goes to the back, so that it does not use up every sweep.
		since[expired[key][0]] = time.Now().Add(-t.settings.OrphanGrace)
		t.stateOf(key).orphans = expired[key]
		t.enqueue(key)
	}
}

func (t *term[T, S, C]) cachedClaims() claims {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.classifyChanged()
	c := newClaims()
	for _, s := range t.objects {
		if s.role != unrelated {
			c.keys[s.key], c.owners[t.Kind.Object(s.object).GetUID()] = true, true
		}
	}
	return c
}

// unclaimed asks the API server itself, which also knows the namespaces that are not watched.
func (t *term[T, S, C]) unclaimed(ctx context.Context, remotes []Remote) (orphans []Remote, err error) {
	byNamespace := map[string]*claims{}
	for _, remote := range remotes {
		c, asked := byNamespace[remote.Namespace]
		if !asked {
			c, err = t.liveClaims(ctx, remote.Namespace)
			if err != nil {
				if ctx.Err() != nil {
					return nil, err
				}
				t.log.Error(err, "Cannot prove that a remote resource has no object, so it stays", "key", remote.queueKey())
			}
			byNamespace[remote.Namespace] = c
		}
		if c != nil && !c.cover(remote) {
			orphans = append(orphans, remote)
		}
	}
	return orphans, nil
}

func (t *term[T, S, C]) liveClaims(ctx context.Context, namespace string) (*claims, error) {
	c, j := newClaims(), t.newClassifier(t.syncer.NewInjector())
	tracker := &store.Tracker{Wake: func() {}}
	defer t.rt.Store.Forget(tracker)
	for next := ""; ; {
		empty, err := t.rt.Scheme.New(t.Kind.GroupVersionKind().GroupVersion().WithKind(t.Kind.Kind + "List"))
		list, ok := empty.(client.ObjectList)
		if !ok {
			return nil, fmt.Errorf("kind %s has no list type: %w", t.Kind, err)
		}
		if err := t.rt.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(listPage), client.Continue(next)); err != nil {
			return nil, err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := any(item).(*T)
			at, wanted := j.classify(object, tracker)
			if at.role != unrelated {
				c.keys[at.key], c.keys[wanted], c.owners[t.Kind.Object(object).GetUID()] = true, true, true
			}
			return nil
		}); err != nil {
			return nil, err
		}
		next = list.GetContinue()
		if next == "" {
			return &c, nil
		}
	}
}

// deleteOrphans runs on the key's worker, so no Ensure runs beside it.
func (t *term[T, S, C]) deleteOrphans(ctx context.Context, key string, remotes []Remote) {
	tracker := &store.Tracker{Wake: func() {}}
	defer t.rt.Store.Forget(tracker)
	orphans, err := t.unclaimed(ctx, remotes)
	if err != nil || len(orphans) == 0 {
		return
	}
	request := &Request[T, S]{Key: key, Orphans: orphans, Log: t.log.WithValues("key", key)}
	_, err = t.track(ctx, tracker, func(ctx context.Context, injector *suite.Injector) error {
		_, err := t.Delete.call(ctx, request, injector)
		return err
	})
	var waiting *Waiting
	switch {
	case err == nil:
		request.Log.Info("Deleted an orphan")
		t.orphans.deleted.Inc()
	case errors.As(err, &waiting) && waiting.After > 0:
		time.AfterFunc(waiting.After, func() { t.resume(key, orphans) })
	case ctx.Err() == nil:
		request.Log.Error(err, "Cannot delete an orphan; a later sweep tries again")
	}
}

func (t *term[T, S, C]) resume(key string, orphans []Remote) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.Load() == t {
		t.stateOf(key).orphans = orphans
		t.enqueue(key)
	}
}

type orphanMetrics struct {
	found   prometheus.Gauge
	deleted prometheus.Counter
}

func newOrphanMetrics(rt *suite.Runtime, row suite.Row) orphanMetrics {
	labels := []string{"suite", "kind"}
	found := registerOnce(rt.Metrics, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "signalbox_orphans", Help: "Remote resources without an object, at the last sweep."}, labels))
	deleted := registerOnce(rt.Metrics, prometheus.NewCounterVec(prometheus.CounterOpts{Name: "signalbox_orphans_deleted_total", Help: "Keys whose orphans the sweep has deleted."}, labels))
	return orphanMetrics{found.WithLabelValues(row.Suite, row.Kind.Kind), deleted.WithLabelValues(row.Suite, row.Kind.Kind)}
}

// registerOnce returns the collector that an earlier row registered, if there is one.
func registerOnce[C prometheus.Collector](registry prometheus.Registerer, collector C) C {
	if earlier, ok := errors.AsType[prometheus.AlreadyRegisteredError](registry.Register(collector)); ok {
		collector, _ = earlier.ExistingCollector.(C)
	}
	return collector
}

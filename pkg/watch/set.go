// Package watch connects a manager's cache to the store. It gives each generated
// kind reconciler a [Source] to read and a [Store] to write, and runs the informers
// behind them: one for each kind, however many rows name it. Each kind waits only
// for itself, so a missing or forbidden one leaves the rest running.
package watch

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Set is the watches of one runtime. Kinds are added before [Set.SetupWithManager].
type Set struct {
	// Name starts the names of the controllers.
	Name  string
	Store *store.Store
	Log   logr.Logger
	// Connection is zero for a Set that is filled by Offer.
	Connection Connection
	// Namespaces limits namespaced kinds. Empty means all.
	Namespaces []string
	// AlsoWatch adds namespaces for single kinds, when Namespaces is set.
	AlsoWatch map[schema.GroupKind][]string

	views        []*view
	constructors map[kind.Info]func(*source) Reconciler
	health       health
	discovery    *discovery

	cache cache.Cache
	// ownsCache is true if the manager's cache was made from CacheOptions.
	ownsCache bool
	// requested maps the object given to GetInformer to its *listWatch, while that call lasts.
	requested sync.Map
}

// Connection is how to reach the API server.
type Connection struct {
	Config *rest.Config
	HTTP   *http.Client
	Scheme *runtime.Scheme
}

// Options adjusts the watch of a kind.
type Options[T any] struct {
	// OnlyReferenced watches metadata and fetches just the objects that are
	// read. It holds only if every row of the kind asks for it.
	OnlyReferenced bool
	// Required holds up readiness while the kind is forbidden.
	Required bool
	// Trim drops fields that nothing reads, before the object is stored.
	// It holds only if every row of the kind has the same function.
	Trim func(*T)
}

// Add has the kind watched, and returns its table.
func Add[T any](s *Set, k kind.Of[T], options Options[T]) *store.Table[T] {
	AddUntyped(s, k, options)
	return store.TableOf(s.Store, k)
}

// AddUntyped is Add for a caller that needs no types.
func AddUntyped[T any](s *Set, k kind.Of[T], options Options[T]) *store.Objects {
	v := s.viewOf(k.View, k.New)
	v.whole = v.whole || !options.OnlyReferenced
	var trim func(kind.Object)
	if options.Trim != nil {
		trim = func(object kind.Object) { options.Trim(kind.As[T](object)) }
	}
	v.agreeOnTrim(trim, reflect.ValueOf(options.Trim).Pointer())
	v.table.Expect(v.namespaces, options.Required)
	return v.table
}

// AddFallback has an older kind watched and converted wherever the cluster
// does not serve k. Fallbacks are tried in the order in which they were added.
func AddFallback[From, T any](s *Set, older kind.Of[From], k kind.Of[T], convert func(*From) []*T) {
	v := s.viewOf(k.View, k.New)
	if slices.ContainsFunc(v.sources, func(known *source) bool { return known.kind == older.Info }) {
		return
	}
	v.addSource(older.Info, older.New, func(object kind.Object) (results []kind.Object) {
		for _, result := range convert(kind.As[From](object)) {
			results = append(results, k.Object(result))
		}
		return results
	})
}

// ServedAs returns the API version that the kind's objects come from, which is
// the kind's own unless a fallback is in use.
func ServedAs[T any](s *Set, k kind.Of[T]) func() kind.Info { return s.viewOf(k.View, k.New).servedAs }

func (s *Set) viewOf(of kind.View, newObject func() kind.Object) *view {
	if at := slices.IndexFunc(s.views, func(v *view) bool { return v.View == of }); at >= 0 {
		return s.views[at]
	}
	v := &view{View: of, set: s, table: s.Store.ObjectsOf(of), namespaces: s.NamespacesOf(of.Info), informers: map[string]*informer{}}
	v.addSource(of.Info, newObject, nil)
	s.views = append(s.views, v)
	return v
}

// watched leaves out the kinds that only a fallback or an edit names.
func (s *Set) watched() []*view {
	return slices.DeleteFunc(slices.Clone(s.views), func(v *view) bool { return v.table.State() == store.Off })
}

// NamespacesOf lists the namespaces in which a kind is watched, or just "" for all.
func (s *Set) NamespacesOf(k kind.Info) []string {
	if !k.Namespaced || len(s.Namespaces) == 0 {
		return []string{""}
	}
	all := slices.Concat(s.Namespaces, s.AlsoWatch[k.GroupVersionKind().GroupKind()])
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// AddConstructors says which reconciler each of some kinds has.
func (s *Set) AddConstructors(constructors []Constructor) {
	if s.constructors == nil {
		s.constructors = map[kind.Info]func(*source) Reconciler{}
	}
	for _, c := range constructors {
		s.constructors[c.kind] = c.build
	}
}

// SetupWithManager adds a reconciler for each watched kind, and the Set itself, which starts their informers.
func (s *Set) SetupWithManager(mgr manager.Manager) (err error) {
	s.discovery, err = newDiscovery(s.Connection)
	if err != nil {
		return fmt.Errorf("preparing discovery: %w", err)
	}
	s.cache = mgr.GetCache()
	for _, v := range s.watched() {
		for _, from := range v.sources {
			build := s.constructors[from.kind]
			if build == nil {
				return fmt.Errorf("kind %s has no reconciler; run the generator again", from.kind)
			}
			if err := build(from).SetupWithManager(mgr); err != nil {
				return fmt.Errorf("setting up the reconciler of %s: %w", from.kind, err)
			}
		}
	}
	return mgr.Add(s)
}

// Start implements manager.Runnable. It outlasts any failure of the API server.
//
// Informers are requested here, after the cache has started, because the
// manager starts nothing until those requested earlier have synced.
func (s *Set) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for _, v := range s.watched() {
		if !v.whole {
			fetcher := newFetcher(v)
			running.Go(func() { fetcher.run(ctx) })
		}
		for _, namespace := range v.namespaces {
			running.Go(func() { newWatcher(v, namespace).run(ctx) })
		}
	}
	running.Wait()
	return nil
}

// NeedLeaderElection is false: every replica follows the cluster.
func (*Set) NeedLeaderElection() bool { return false }

// Offer stores an object without a manager, converting an older version. It
// reports whether any row watches the object's type.
func (s *Set) Offer(object runtime.Object) bool {
	taken := false
	for _, v := range s.views {
		taken = v.offer(object) || taken
	}
	return taken
}

// FinishOffers marks every kind as listed, for a Set that is filled by Offer and never started.
func (s *Set) FinishOffers() {
	for _, v := range s.watched() {
		for _, namespace := range v.namespaces {
			v.table.SetState(namespace, store.Synced)
		}
	}
}

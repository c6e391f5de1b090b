// Package watch keeps the store equal to the cluster: one list and watch for
// each kind, however many rows name it. Each kind waits only for itself, so a
// missing or forbidden one leaves the rest running.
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

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// Set is the watches of one process. Kinds are added before Run.
type Set struct {
	Store *store.Store
	Log   logr.Logger
	// Namespaces limits namespaced kinds. Empty means all.
	Namespaces []string
	// AlsoWatch adds namespaces for single kinds, when Namespaces is set.
	AlsoWatch map[schema.GroupKind][]string

	feeds  []*feed
	health health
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
	Trim func(*T)
}

// Add has the kind watched, and returns its table.
func Add[T any](s *Set, k kind.Of[T], options Options[T]) *store.Table[T] {
	Follow(s, k, options)
	return store.TableOf(s.Store, k)
}

// Follow is Add for a caller that needs no types.
func Follow[T any](s *Set, k kind.Of[T], options Options[T]) *store.Objects {
	f := s.feedOf(k.View, k.New)
	f.whole = f.whole || !options.OnlyReferenced
	if trim := options.Trim; trim != nil {
		f.trims = append(f.trims, func(object kind.Object) { trim(kind.As[T](object)) })
	}
	f.table.Expect(f.namespaces, options.Required)
	return f.table
}

// AddFallback has an older kind watched and converted wherever the cluster
// does not serve k. Fallbacks are tried in the order in which they were added.
func AddFallback[From, T any](s *Set, older kind.Of[From], k kind.Of[T], convert func(*From) []*T) {
	f := s.feedOf(k.View, k.New)
	if slices.ContainsFunc(f.sources, func(known source) bool { return known.info() == older.Info }) {
		return
	}
	f.sources = append(f.sources, &fallbackSource{feed: f, kind: older.Info, goType: reflect.TypeFor[*From](), newObject: older.New, convert: func(object kind.Object) (results []kind.Object) {
		for _, result := range convert(kind.As[From](object)) {
			results = append(results, k.Object(result))
		}
		return results
	}})
}

// Source returns the API version that the kind's objects come from, which is
// the kind's own unless a fallback is in use.
func Source[T any](s *Set, k kind.Of[T]) func() kind.Info { return s.feedOf(k.View, k.New).source }

func (s *Set) feedOf(view kind.View, newObject func() kind.Object) *feed {
	if at := slices.IndexFunc(s.feeds, func(f *feed) bool { return f.kind == view }); at >= 0 {
		return s.feeds[at]
	}
	f := &feed{kind: view, goType: reflect.TypeOf(newObject()), newObject: newObject, table: s.Store.ObjectsOf(view), namespaces: s.NamespacesOf(view.Info)}
	f.sources = []source{&wholeSource{f}}
	s.feeds = append(s.feeds, f)
	return f
}

// NamespacesOf lists the namespaces in which a kind is watched, or just "" for all.
func (s *Set) NamespacesOf(k kind.Info) []string {
	if !k.Namespaced || len(s.Namespaces) == 0 {
		return []string{""}
	}
	all := slices.Concat(s.Namespaces, s.AlsoWatch[k.GroupVersionKind().GroupKind()])
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// Run watches until ctx ends. It outlasts any failure of the API server.
func (s *Set) Run(ctx context.Context, connection Connection) error {
	discovery, err := newDiscovery(connection)
	if err != nil {
		return fmt.Errorf("preparing discovery: %w", err)
	}
	shared := &session{Connection: connection, discovery: discovery, log: s.Log, health: &s.health}
	var running sync.WaitGroup
	for _, f := range s.feeds {
		running.Go(func() { f.run(ctx, shared) })
	}
	running.Wait()
	return nil
}

// Offer stores an object as if a watch had delivered it, converting an older
// version. It reports whether any row watches the object's type.
func (s *Set) Offer(object runtime.Object) bool {
	taken := false
	for _, f := range s.feeds {
		taken = f.offer(object) || taken
	}
	return taken
}

// FinishOffers marks every kind as listed, for a Set that is filled by Offer and never run.
func (s *Set) FinishOffers() {
	for _, f := range s.feeds {
		f.finishOffers()
	}
}

package watch

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// informer is a cache's informer of one source, in one namespace or in all.
type informer struct {
	cache.Informer
	source *source
	get    func(context.Context, store.Key) (kind.Object, error)
	stop   func()
	// borrowed is true if it is in the cache of somebody else's manager.
	borrowed bool
	// unlisted holds the stored objects that its first list has yet to confirm. view.mu guards it.
	unlisted map[store.Key]struct{}
}

// CacheOptions are for a manager that runs only this Set. Its cache then holds
// trimmed objects, which the store shares, and reports its failures to the Set.
func (s *Set) CacheOptions() cache.Options {
	s.ownsCache = true
	options := s.cacheOptions()
	options.ByObject = map[client.Object]cache.ByObject{}
	for _, v := range s.watched() {
		if v.Selector == "" {
			options.ByObject[v.sources[0].newObject()] = cache.ByObject{Transform: v.sources[0].transform}
		}
	}
	return options
}

func (s *Set) cacheOptions() cache.Options {
	// The table says where each kind lives, so a missing CRD or an outage cannot fail the start.
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, v := range s.views {
		for _, from := range v.sources {
			scope := meta.RESTScopeRoot
			if from.kind.Namespaced {
				scope = meta.RESTScopeNamespace
			}
			mapper.AddSpecific(from.kind.GroupVersionKind(), from.kind.GroupVersionResource(), from.kind.GroupVersionResource(), scope)
		}
	}
	return cache.Options{
		HTTPClient: s.Connection.HTTP, Scheme: s.Connection.Scheme, Mapper: mapper,
		SyncPeriod: new(time.Duration(0)), ReaderFailOnMissingInformer: true, NewInformer: s.newInformer,
		DefaultWatchErrorHandler: func(_ context.Context, reflector *toolscache.Reflector, err error) {
			s.Log.V(1).Info("Listing again", "type", reflector.TypeDescription(), "cause", err.Error())
		},
	}
}

// newInformer leaves out the cache's index by namespace, since the store has its own.
func (s *Set) newInformer(calls toolscache.ListerWatcher, example runtime.Object, resync time.Duration, _ toolscache.Indexers) toolscache.SharedIndexInformer {
	requested, _ := s.requested.Load(example)
	if wrapper, ok := requested.(*listWatch); ok {
		wrapper.calls = toolscache.ToListerWatcherWithContext(calls)
		calls = wrapper
	}
	return toolscache.NewSharedIndexInformer(calls, example, resync, toolscache.Indexers{})
}

// startInformer calls gone when the API server says that the kind no longer exists.
//
// A cache has one informer for a kind. So the manager's is used for whole kinds,
// and a row's children, a fallback or a single namespace get a cache of their own.
// That also keeps one forbidden namespace from holding up the others.
func (w *watcher) startInformer(ctx context.Context, from *source, gone func()) (*informer, error) {
	whole := w.view.Selector == "" && from.convert == nil
	if whole && !w.set.ownsCache {
		return w.borrowInformer(ctx, from)
	}
	streams, err := w.set.discovery.streamsLists(ctx)
	if err != nil {
		return nil, err
	}
	example, owner := from.example(), w.set.cache
	stop := func() { _ = owner.RemoveInformer(ctx, example) } // It fails only for a kind that the cache cannot hold.
	if !whole || w.namespace != "" {
		owner, stop, err = w.startCache(ctx, from)
		if err != nil {
			return nil, err
		}
	}
	w.set.requested.Store(example, &listWatch{watcher: w, source: from, streams: streams, relists: !w.lastServed.IsZero(), gone: gone})
	defer w.set.requested.Delete(example)
	started, err := owner.GetInformer(ctx, example, cache.BlockUntilSynced(false))
	if err != nil {
		stop()
		return nil, err
	}
	// The cache's own Get would copy the object.
	shared, _ := started.(toolscache.SharedInformer)
	get := func(_ context.Context, key store.Key) (kind.Object, error) {
		item, _, err := shared.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(key).String())
		if object, found := item.(kind.Object); found || err != nil {
			return object, err
		}
		return nil, from.notFound(key)
	}
	return &informer{Informer: started, source: from, get: get, stop: stop, unlisted: map[store.Key]struct{}{}}, nil
}

func (w *watcher) startCache(ctx context.Context, from *source) (started cache.Cache, stop func(), err error) {
	options := w.set.cacheOptions()
	options.DefaultTransform = from.transform
	options.DefaultLabelSelector, err = labels.Parse(w.view.Selector)
	if err != nil {
		return nil, nil, err
	}
	if w.namespace != "" {
		// The cache turns this into a request within the namespace.
		options.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", w.namespace)
	}
	started, err = cache.New(w.set.Connection.Config, options)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = started.Start(ctx) }) // It fails only if it is started twice.
	return started, func() { cancel(); running.Wait() }, nil
}

// borrowInformer uses the cache of somebody else's manager. That manager's own controllers
// wait for all of its informers, so one is requested only once the kind can be listed.
func (w *watcher) borrowInformer(ctx context.Context, from *source) (*informer, error) {
	api, err := w.set.restClient(from.kind)
	if err == nil {
		err = api.Get().NamespaceIfScoped(w.namespace, w.namespace != "").Resource(from.kind.Resource).
			Param("limit", "1").Timeout(requestTimeout).Do(ctx).Error()
	}
	if err != nil {
		return nil, err
	}
	started, err := w.set.cache.GetInformer(ctx, from.example(), cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	get := func(ctx context.Context, key store.Key) (kind.Object, error) {
		object := from.example()
		if err := w.set.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil || from.onlyMetadata() {
			return object, err
		}
		// It is a shallow copy, and other controllers read what a row's Trim would change.
		if w.view.rowsTrim != nil {
			object, _ = object.DeepCopyObject().(kind.Object)
		}
		w.view.trim(object)
		return object, nil
	}
	return &informer{Informer: started, source: from, get: get, stop: func() {}, borrowed: true, unlisted: map[store.Key]struct{}{}}, nil
}

func (s *Set) restClient(info kind.Info) (rest.Interface, error) {
	c := s.Connection
	return apiutil.RESTClientForGVK(info.GroupVersionKind(), false, false, c.Config, serializer.NewCodecFactory(c.Scheme), c.HTTP)
}

package watch

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

const (
	fetchWorkers = 16
	fetchTimeout = 10 * time.Second
	// quietTries is how often an unanswered fetch is tried before its readers fail closed.
	quietTries = 5
)

// referencedSource watches metadata, and fetches the objects that have a reader.
type referencedSource[T any] struct {
	wholeSource[T]
	wanted workqueue.TypedRateLimitingInterface[store.Key]
}

func newReferencedSource[T any](f *feed[T]) *referencedSource[T] {
	wanted := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[store.Key](firstRetry, lastRetry))
	f.table.FetchOnDemand(wanted.Add)
	return &referencedSource[T]{wholeSource[T]{f}, wanted}
}

func (r *referencedSource[T]) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	client, err := metadata.NewForConfigAndClient(s.Config, s.HTTP)
	if err != nil {
		return nil, nil, nil, err
	}
	resource := client.Resource(r.kind.GroupVersionResource()).Namespace(namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: resource.Watch,
	}, &metav1.PartialObjectMetadata{}, &versionSink[T]{r.table, namespace}, nil
}

func (r *referencedSource[T]) fetchAll(ctx context.Context, s *session) {
	client, err := s.restClient(r.kind.Info)
	if err != nil {
		s.log.Error(err, "Cannot fetch this kind", "kind", r.kind.String())
		r.wanted.ShutDown()
		return
	}
	var workers sync.WaitGroup
	for range fetchWorkers {
		workers.Go(func() {
			for {
				key, closed := r.wanted.Get()
				if closed {
					return
				}
				r.fetch(ctx, s, client, key)
				r.wanted.Done(key)
			}
		})
	}
	<-ctx.Done()
	r.wanted.ShutDown()
	workers.Wait()
}

func (r *referencedSource[T]) fetch(ctx context.Context, s *session, client rest.Interface, key store.Key) {
	object := new(T)
	err := client.Get().NamespaceIfScoped(key.Namespace, r.kind.Namespaced).Resource(r.kind.Resource).Name(key.Name).
		Timeout(fetchTimeout).Do(ctx).Into(r.kind.Object(object))
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		r.trimmed(object)
		r.table.Fetched(key, object, nil)
	case apierrors.IsNotFound(err):
		r.table.Fetched(key, nil, read.ErrNotFound)
	default:
		tries := r.wanted.NumRequeues(key)
		if tries == 0 {
			s.log.Error(err, "Cannot fetch a referenced object", "kind", r.kind.String(), "object", key.String())
		}
		if unanswered(err) && tries < quietTries {
			err = read.ErrPending
		}
		if r.table.Fetched(key, nil, err) {
			r.wanted.AddRateLimited(key)
			return
		}
	}
	r.wanted.Forget(key)
}

type versionSink[T any] struct {
	table     *store.Table[T]
	namespace string
}

func (*versionSink[T]) trim(object any) {
	meta := as[metav1.PartialObjectMetadata](object)
	meta.ObjectMeta = metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}
}

func (v *versionSink[T]) put(object any) {
	meta := as[metav1.PartialObjectMetadata](object)
	v.table.PutVersion(keyOf(meta), meta.ResourceVersion)
}

func (v *versionSink[T]) remove(object any) {
	v.table.PutVersion(keyOf(as[metav1.PartialObjectMetadata](object)), "")
}

func (v *versionSink[T]) replace(objects []any) {
	versions := make(map[store.Key]string, len(objects))
	for _, object := range objects {
		meta := as[metav1.PartialObjectMetadata](object)
		versions[keyOf(meta)] = meta.ResourceVersion
	}
	v.table.ReplaceVersions(v.namespace, versions, store.Synced)
}

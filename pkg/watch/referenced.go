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

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

const (
	fetchWorkers = 16
	fetchTimeout = 10 * time.Second
	// quietTries is how often an unanswered fetch is tried before its readers fail closed.
	quietTries = 5
	// A page of metadata is sized, from the one before, to be about pageBytes.
	pageBytes                      = 512 << 10
	firstPage, leastPage, mostPage = 50, 10, 500
)

// referencedSource watches metadata, and fetches the objects that have a reader.
type referencedSource struct {
	wholeSource
	wanted workqueue.TypedRateLimitingInterface[store.Key]
}

func newReferencedSource(f *feed) *referencedSource {
	wanted := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[store.Key](firstRetry, lastRetry))
	f.table.FetchOnDemand(wanted.Add)
	return &referencedSource{wholeSource{f}, wanted}
}

func (r *referencedSource) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	client, err := metadata.NewForConfigAndClient(s.Config, s.HTTP)
	if err != nil {
		return nil, nil, nil, err
	}
	resource := client.Resource(r.kind.GroupVersionResource()).Namespace(namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return listVersions(ctx, resource.List, options.LabelSelector)
		},
		WatchFuncWithContext: resource.Watch,
	}, &metav1.PartialObjectMetadata{}, &versionSink{r.table, namespace}, nil
}

// listVersions trims each page before it asks for the next, since metadata can be large too:
// kubectl copies a Secret's data into an annotation. The reflector's own list asks
// for any cached version, which the API server sends in one piece.
func listVersions(ctx context.Context, list func(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error), selector string) (runtime.Object, error) {
	all := &metav1.PartialObjectMetadataList{}
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: firstPage}); ; {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		size := page.Size()
		for i := range page.Items {
			keepVersion(&page.Items[i])
		}
		all.Items, all.ResourceVersion = append(all.Items, page.Items...), page.ResourceVersion
		if page.Continue == "" {
			return all, nil
		}
		options.Continue = page.Continue
		options.Limit = int64(min(max(pageBytes*len(page.Items)/size, leastPage), mostPage))
	}
}

func keepVersion(meta *metav1.PartialObjectMetadata) {
	meta.ObjectMeta = metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}
}

func (r *referencedSource) fetchAll(ctx context.Context, s *session) {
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

func (r *referencedSource) fetch(ctx context.Context, s *session, client rest.Interface, key store.Key) {
	object := r.newObject()
	err := client.Get().NamespaceIfScoped(key.Namespace, r.kind.Namespaced).Resource(r.kind.Resource).Name(key.Name).
		// Naming the version that was seen lets the API server answer from its cache, with that one or a later.
		VersionedParams(&metav1.GetOptions{ResourceVersion: r.table.Version(key)}, metav1.ParameterCodec).
		Timeout(fetchTimeout).Do(ctx).Into(object)
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		r.trim(object)
		r.table.Fetched(key, object, nil)
	case apierrors.IsNotFound(err):
		r.table.Fetched(key, nil, read.ErrNotFound)
	default:
		tries := r.wanted.NumRequeues(key)
		if tries == 0 {
			s.log.Error(err, "Cannot fetch a referenced object", "kind", r.kind.String(), "object", key.String())
		}
		// A time-out is how an API server says that its cache has yet to reach that version.
		if (unanswered(err) || apierrors.IsTimeout(err)) && tries < quietTries {
			err = read.ErrPending
		}
		if r.table.Fetched(key, nil, err) {
			r.wanted.AddRateLimited(key)
			return
		}
	}
	r.wanted.Forget(key)
}

type versionSink struct {
	table     *store.Objects
	namespace string
}

func (*versionSink) trim(object kind.Object) {
	keepVersion(kind.As[metav1.PartialObjectMetadata](object))
}

func (v *versionSink) put(object kind.Object) {
	v.table.PutVersion(store.KeyOf(object), object.GetResourceVersion())
}

func (v *versionSink) remove(object kind.Object) {
	v.table.PutVersion(store.KeyOf(object), "")
}

func (v *versionSink) replace(objects []kind.Object) {
	versions := make(map[store.Key]string, len(objects))
	for _, object := range objects {
		versions[store.KeyOf(object)] = object.GetResourceVersion()
	}
	v.table.ReplaceVersions(v.namespace, versions, store.Synced)
}

package watch

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

const (
	fetchWorkers = 16
	// quietTries is how often an unanswered fetch is tried before its readers fail closed.
	quietTries = 5
	// A page of metadata is sized, from the one before, to be about pageBytes.
	pageBytes                      = 512 << 10
	firstPage, leastPage, mostPage = 50, 10, 500
)

// listVersions trims each page before it asks for the next, since metadata can be large too:
// kubectl copies a Secret's data into an annotation. The reflector's own list asks
// for any cached version, which the API server sends in one piece.
func listVersions(ctx context.Context, list func(context.Context, metav1.ListOptions) (runtime.Object, error)) (runtime.Object, error) {
	all := &metav1.PartialObjectMetadataList{}
	for options := (metav1.ListOptions{Limit: firstPage}); ; {
		answer, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		page, ok := answer.(*metav1.PartialObjectMetadataList)
		if !ok {
			return nil, fmt.Errorf("a list of metadata is a %T", answer)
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
		options.Limit = nextPage(len(page.Items), size)
	}
}

func nextPage(items, size int) int64 {
	return int64(min(max(pageBytes*items/size, leastPage), mostPage))
}

func keepVersion(meta *metav1.PartialObjectMetadata) {
	meta.ObjectMeta = metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}
}

// fetcher gets the objects that have a reader, for a view that watches only metadata.
type fetcher struct {
	*view
	wanted workqueue.TypedRateLimitingInterface[store.Key]

	// pending are the keys in the queue that no list has served.
	mu      sync.Mutex
	pending map[store.Key]struct{}
	// delivering keeps a listed object from replacing a later one that a worker has fetched.
	delivering sync.Mutex
	// listing guards listed, which is true once the present backlog has had its list.
	listing sync.Mutex
	listed  bool
}

func newFetcher(v *view) *fetcher {
	f := &fetcher{view: v, wanted: workqueue.NewTypedRateLimitingQueue(backoff.RateLimiter[store.Key](retry))}
	v.table.FetchOnDemand(f.want)
	return f
}

func (f *fetcher) want(key store.Key) {
	f.mark(key)
	f.wanted.Add(key)
}

func (f *fetcher) mark(key store.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending == nil {
		f.pending = map[store.Key]struct{}{}
	}
	f.pending[key] = struct{}{}
}

// take reports whether the key was pending. The caller then fetches it, or wants it again.
func (f *fetcher) take(key store.Key) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, found := f.pending[key]
	delete(f.pending, key)
	if len(f.pending) == 0 {
		f.pending = nil // A map keeps the room of its largest size.
	}
	return found
}

func (f *fetcher) backlog() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.pending)
}

func (f *fetcher) run(ctx context.Context) {
	client, err := f.set.restClient(f.Info)
	if err != nil {
		f.set.Log.Error(err, "Cannot fetch this kind", "kind", f.Info.String())
		f.wanted.ShutDown()
		return
	}
	var workers sync.WaitGroup
	for range fetchWorkers {
		workers.Go(func() {
			for {
				key, closed := f.wanted.Get()
				if closed {
					return
				}
				f.listIfWorthIt(ctx, client)
				if f.take(key) {
					f.fetch(ctx, client, key)
				} else {
					f.wanted.Forget(key)
				}
				f.wanted.Done(key)
			}
		})
	}
	<-ctx.Done()
	f.wanted.ShutDown()
	workers.Wait()
}

func (f *fetcher) fetch(ctx context.Context, client rest.Interface, key store.Key) {
	object := f.sources[0].newObject()
	err := client.Get().NamespaceIfScoped(key.Namespace, f.Namespaced).Resource(f.Resource).Name(key.Name).
		// Naming the version that was seen lets the API server answer from its cache, with that one or a later.
		VersionedParams(&metav1.GetOptions{ResourceVersion: f.table.Version(key)}, metav1.ParameterCodec).
		Timeout(requestTimeout).Do(ctx).Into(object)
	f.delivering.Lock()
	defer f.delivering.Unlock()
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		f.trim(object)
		f.table.Fetched(key, object, nil)
	case apierrors.IsNotFound(err):
		f.table.Fetched(key, nil, read.ErrNotFound)
	default:
		tries := f.wanted.NumRequeues(key)
		if tries == 0 {
			f.set.Log.Error(err, "Cannot fetch a referenced object", "kind", f.Info.String(), "object", key.String())
		}
		// A time-out is how an API server says that its cache has yet to reach that version.
		if (unanswered(err) || apierrors.IsTimeout(err)) && tries < quietTries {
			err = read.ErrPending
		}
		if f.table.Fetched(key, nil, err) {
			f.mark(key)
			f.wanted.AddRateLimited(key)
			return
		}
	}
	f.wanted.Forget(key)
}

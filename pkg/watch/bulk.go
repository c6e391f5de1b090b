package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

const (
	// Listing pays when at least leastBulk objects are wanted, and one in bulkShare of all there are.
	leastBulk, bulkShare = 200, 4
	// A list is given up at a page over maxPageBytes, or once it has read that and bytesPerFetch for each fetch that it saved.
	maxPageBytes, bytesPerFetch = 4 << 20, 32 << 10
	// Readers ask in a burst, which is over after burstGap of quiet, or after maxBurst.
	burstGap, maxBurst = 50 * time.Millisecond, 2 * time.Second
)

var errMostlyUnwanted = errors.New("the objects are too large to list")

// listIfWorthIt fetches in bulk, which at a start is several times cheaper than a call for each object. Other workers
// wait meanwhile. It lists once for each backlog, and leaves to them whatever it could not deliver.
func (f *fetcher) listIfWorthIt(ctx context.Context, client rest.Interface) {
	f.listing.Lock()
	defer f.listing.Unlock()
	backlog := f.backlog()
	if backlog < leastBulk {
		f.listed = false
		return
	}
	if f.listed || backlog*bulkShare < f.table.Known() {
		return
	}
	f.listed = true
	for before, until := 0, time.Now().Add(maxBurst); backlog > before && time.Now().Before(until); before, backlog = backlog, f.backlog() {
		time.Sleep(burstGap)
	}
	for _, namespace := range f.namespaces {
		if err := f.list(ctx, client, namespace); err != nil {
			f.set.Log.V(1).Info("Fetching objects one by one", "kind", f.Info.String(), "reason", err.Error())
		}
	}
}

func (f *fetcher) list(ctx context.Context, client rest.Interface, namespace string) error {
	decoder := serializer.NewCodecFactory(f.set.Connection.Scheme).UniversalDeserializer()
	allowance := maxPageBytes
	for options := (metav1.ListOptions{Limit: firstPage}); ; {
		raw, err := readPage(ctx, client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(f.Resource).VersionedParams(&options, metav1.ParameterCodec))
		if err != nil {
			return err
		}
		page, _, err := decoder.Decode(raw, nil, nil)
		if err != nil {
			// The decoder's own error may quote a Secret.
			return fmt.Errorf("a page of %d bytes cannot be decoded", len(raw))
		}
		// Each item is copied, or one that is kept would keep its whole page.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			if object, ok := item.(kind.Object); ok && f.deliverListed(object) {
				allowance += bytesPerFetch
			}
			return nil
		})
		listed, ok := page.(metav1.ListInterface)
		if err != nil || !ok || listed.GetContinue() == "" || f.backlog() == 0 {
			return err
		}
		allowance -= len(raw)
		if allowance < 0 {
			return errMostlyUnwanted
		}
		options.Continue, options.Limit = listed.GetContinue(), nextPage(meta.LenList(page), len(raw))
	}
}

func readPage(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	raw, err := io.ReadAll(io.LimitReader(body, maxPageBytes+1))
	if len(raw) > maxPageBytes {
		return nil, errMostlyUnwanted
	}
	return raw, err
}

// deliverListed stores an object that is wanted, if it is of the version that the watch saw last.
func (f *fetcher) deliverListed(object kind.Object) bool {
	key := store.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
	// Taken first, so that a later change is asked for anew.
	if !f.take(key) {
		return false
	}
	f.delivering.Lock()
	defer f.delivering.Unlock()
	if f.table.Version(key) != object.GetResourceVersion() {
		f.want(key)
		return false
	}
	f.trim(object)
	f.table.Fetched(key, object, nil)
	return true
}

package children

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

const (
	catchUpPoll    = 2 * time.Millisecond
	catchUpTimeout = 2 * time.Second
	// listPage is small because kubectl copies a whole object into an annotation.
	listPage = 100
)

// expectation is a write to a child that the store has yet to show.
type expectation struct {
	parent store.Key
	uid    types.UID
	// version is empty for a deletion, and for a write whose answer was lost.
	version string
	deleted bool
}

func (e expectation) isUnknown() bool { return e.version == "" && !e.deleted }

// isMetBy takes nil for a child that is not in the store.
func (e expectation) isMetBy(stored kind.Object) bool {
	if e.deleted {
		return stored == nil || stored.GetUID() != e.uid || stored.GetDeletionTimestamp() != nil
	}
	return stored != nil && !e.isUnknown() && notBefore(stored.GetResourceVersion(), e.version)
}

// notBefore reports whether one resource version of an object is the other, or a later one.
func notBefore(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return version == other || err == nil && order > 0
}

// CatchUp returns once the store shows every write to a child: this Syncer's,
// and all those before the last [Syncer.Invalidate]. Nothing may call Sync meanwhile.
func (r *row) CatchUp(ctx context.Context) error {
	return r.catchUp(ctx, func(store.Key) bool { return true })
}

// CatchUpWith is CatchUp for the children of one parent. Other parents may be synced meanwhile.
func (r *row) CatchUpWith(ctx context.Context, parent store.Key) error {
	return r.catchUp(ctx, func(other store.Key) bool { return other == parent })
}

func (r *row) catchUp(ctx context.Context, matters func(parent store.Key) bool) error {
	// The function's own read reports a kind that is not listed. Its list may end while the others are awaited.
	remaining := slices.Clone(r.owned)
	for {
		at := slices.IndexFunc(remaining, func(o *ownedKind) bool { return o.table.State() == store.Synced })
		if at < 0 {
			return nil
		}
		if err := remaining[at].catchUp(ctx, matters); err != nil {
			return fmt.Errorf("waiting for the watch of %s to catch up: %w", remaining[at].Resource, err)
		}
		remaining = slices.Delete(remaining, at, at+1)
	}
}

// IsListing reports whether the first list of any kind of child has yet to be answered.
func (r *row) IsListing() bool {
	return slices.ContainsFunc(r.owned, func(o *ownedKind) bool { return o.table.State() == store.Waiting })
}

// Invalidate says that another replica may have written children. Call it when a term starts.
func (r *row) Invalidate() {
	for _, o := range r.owned {
		o.listing.Lock()
		o.listed = false
		o.listing.Unlock()
	}
}

func (o *ownedKind) catchUp(ctx context.Context, matters func(parent store.Key) bool) error {
	if err := o.listOnce(ctx); err != nil {
		return err
	}
	for key, expected := range o.outstanding(matters) {
		if !expected.isUnknown() {
			continue
		}
		if err := o.askAbout(ctx, key, expected); err != nil {
			return err
		}
	}
	timeout := wait.PollUntilContextTimeout(ctx, catchUpPoll, catchUpTimeout, true, func(context.Context) (bool, error) {
		return len(o.outstanding(matters)) == 0, nil
	})
	// An awaited object may have been deleted while the watch was down.
	for key, expected := range o.outstanding(matters) {
		if err := o.askAbout(ctx, key, expected); err != nil {
			return err
		}
	}
	if len(o.outstanding(matters)) > 0 {
		return timeout
	}
	return nil
}

func (o *ownedKind) expect(parent store.Key, written metav1.Object) {
	o.await(keyOf(written), expectation{parent: parent, uid: written.GetUID(), version: written.GetResourceVersion()})
}

func (o *ownedKind) expectUnknown(parent, key store.Key) {
	o.await(key, expectation{parent: parent})
}

func (o *ownedKind) await(key store.Key, expected expectation) {
	if !o.isWatched(key) {
		return
	}
	o.mu.Lock()
	o.unseen[key] = expected
	o.mu.Unlock()
	o.dropIfMet(key, expected) // The watch may have been first.
}

func (o *ownedKind) dropIfMet(key store.Key, expected expectation) {
	if expected.isMetBy(o.table.Peek(key)) {
		o.drop(key, expected)
	}
}

func (o *ownedKind) drop(key store.Key, expected expectation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unseen[key] == expected {
		delete(o.unseen, key)
	}
}

func (o *ownedKind) outstanding(matters func(parent store.Key) bool) map[store.Key]expectation {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := map[store.Key]expectation{}
	for key, expected := range o.unseen {
		if matters(expected.parent) {
			found[key] = expected
		}
	}
	return found
}

// askAbout replaces an expectation by what the API server has now.
func (o *ownedKind) askAbout(ctx context.Context, key store.Key, expected expectation) error {
	live, err := o.row.getMetadata(ctx, o.Info, key)
	switch {
	case err != nil:
		return err
	case live != nil && live.Labels[MakerLabel] == o.row.maker:
		o.expect(expected.parent, live)
	case !expected.deleted:
		o.drop(key, expected)
	}
	return nil
}

// listOnce finds what was written before this term: by an earlier leader, or by an earlier operator.
func (o *ownedKind) listOnce(ctx context.Context) error {
	o.listing.Lock()
	defer o.listing.Unlock()
	if o.listed {
		return nil
	}
	err := o.list(ctx, MakerLabel+"="+o.row.maker, func(child *metav1.PartialObjectMetadata) {
		parent, _ := parentOf(child, o.row.parentKind)
		o.expect(parent, child)
	})
	if err == nil && o.isRead.Load() {
		err = o.findUnlabelled(ctx)
	}
	o.listed = err == nil
	return err
}

func (o *ownedKind) list(ctx context.Context, selector string, visit func(*metav1.PartialObjectMetadata)) error {
	for _, namespace := range o.row.rt.Watches.NamespacesOf(o.Info) {
		parsed, err := labels.Parse(selector)
		if err != nil {
			return err
		}
		options := &client.ListOptions{Namespace: namespace, LabelSelector: parsed, Limit: listPage}
		for more := true; more; {
			var page metav1.PartialObjectMetadataList
			page.SetGroupVersionKind(o.GroupVersion().WithKind(o.Kind + "List"))
			if err := o.row.rt.Client.List(ctx, &page, options); err != nil {
				return err
			}
			for i := range page.Items {
				visit(&page.Items[i])
			}
			options.Continue, more = page.Continue, page.Continue != ""
		}
	}
	return nil
}

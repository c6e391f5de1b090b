package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
)

const (
	catchUpPoll    = 2 * time.Millisecond
	catchUpTimeout = 2 * time.Second
)

// notBefore reports whether one resource version of an object is the other, or a later one.
func notBefore(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return version == other || err == nil && order > 0
}

func (o *ownedKind[C, K]) invalidate() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tracking = false
}

func (o *ownedKind[C, K]) catchUp(ctx context.Context) error {
	if o.table.State() != store.Synced {
		return nil // The function's own read reports that.
	}
	o.mu.Lock()
	tracking := o.tracking
	o.mu.Unlock()
	if !tracking {
		if err := o.relist(ctx); err != nil {
			return fmt.Errorf("listing %s: %w", o.kind.Resource, err)
		}
	}
	err := wait.PollUntilContextTimeout(ctx, catchUpPoll, catchUpTimeout, true, func(context.Context) (bool, error) { return o.allSeen(), nil })
	if err != nil {
		o.invalidate() // The awaited object may have been deleted.
		return fmt.Errorf("waiting for the watch of %s to catch up: %w", o.kind.Resource, err)
	}
	return nil
}

// relist fetches the versions that the store must reach.
func (o *ownedKind[C, K]) relist(ctx context.Context) error {
	versions := map[store.Key]string{}
	for _, namespace := range o.rt.Watches.NamespacesOf(o.kind.Info) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(o.kind.GroupVersionKind())
		if err := o.rt.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{MakerLabel: o.maker}); err != nil {
			return err
		}
		for i := range list.Items {
			versions[keyOf(&list.Items[i])] = list.Items[i].ResourceVersion
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unseen, o.tracking = versions, true
	return nil
}

func (o *ownedKind[C, K]) allSeen() bool {
	o.mu.Lock()
	keys := slices.Collect(maps.Keys(o.unseen))
	o.mu.Unlock()
	for _, key := range keys {
		if stored := o.table.Peek(key); stored != nil {
			o.mu.Lock()
			if notBefore(o.kind.Object(stored).GetResourceVersion(), o.unseen[key]) {
				delete(o.unseen, key)
			}
			o.mu.Unlock()
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.unseen) == 0
}

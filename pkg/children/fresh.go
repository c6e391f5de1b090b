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

	"github.com/signalbox-dev/signalbox/pkg/store"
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

func (b *brood[C, K]) distrust() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trusted = false
}

func (b *brood[C, K]) catchUp(ctx context.Context) error {
	if b.table.State() != store.Synced {
		return nil // A read says so.
	}
	b.mu.Lock()
	trusted := b.trusted
	b.mu.Unlock()
	if !trusted {
		if err := b.relist(ctx); err != nil {
			return fmt.Errorf("listing %s: %w", b.kind.Resource, err)
		}
	}
	err := wait.PollUntilContextTimeout(ctx, catchUpPoll, catchUpTimeout, true, func(context.Context) (bool, error) { return b.allSeen(), nil })
	if err != nil {
		b.distrust() // The awaited object may have been deleted.
		return fmt.Errorf("waiting for the watch of %s to catch up: %w", b.kind.Resource, err)
	}
	return nil
}

// relist asks the API server what the store has to show.
func (b *brood[C, K]) relist(ctx context.Context) error {
	versions := map[store.Key]string{}
	for _, namespace := range b.rt.Watches.NamespacesOf(b.kind.Info) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(b.kind.GroupVersionKind())
		if err := b.rt.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{MakerLabel: b.maker}); err != nil {
			return err
		}
		for i := range list.Items {
			versions[keyOf(&list.Items[i])] = list.Items[i].ResourceVersion
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unseen, b.trusted = versions, true
	return nil
}

func (b *brood[C, K]) allSeen() bool {
	b.mu.Lock()
	keys := slices.Collect(maps.Keys(b.unseen))
	b.mu.Unlock()
	for _, key := range keys {
		if stored := b.table.Peek(key); stored != nil {
			b.mu.Lock()
			if notBefore(b.kind.Object(stored).GetResourceVersion(), b.unseen[key]) {
				delete(b.unseen, key)
			}
			b.mu.Unlock()
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.unseen) == 0
}

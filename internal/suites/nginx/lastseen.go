package nginx

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/leasestore"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const lastSeenAnnotation = "signalbox.dev/ingress-nginx-configmap"

// LastSeen keeps the standard ConfigMap's content, so that uninstalling ingress-nginx removes no guard.
// The zero value keeps it until the process ends.
type LastSeen struct {
	data atomic.Pointer[map[string]string]
	// stored and saves are nil without a Lease.
	stored func(context.Context) (map[string]string, error)
	saves  *leader.Queue[struct{}]
}

// KeepInLease makes the content outlive the process.
func (l *LastSeen) KeepInLease(rt *suite.Runtime, name types.NamespacedName) {
	store := leasestore.New[map[string]string](rt, name, lastSeenAnnotation)
	l.stored = func(ctx context.Context) (map[string]string, error) {
		data, err := store.Load(ctx)
		if err != nil {
			return nil, fmt.Errorf("is gone, and its copy in Lease %s cannot be read: %w", name, err)
		}
		return data, nil
	}
	l.saves = &leader.Queue[struct{}]{Workers: 1, Handle: func(ctx context.Context, _ struct{}) error {
		data := l.data.Load()
		if data == nil {
			return nil
		}
		err := store.Save(ctx, *data)
		if err != nil {
			rt.Log.Error(err, "Cannot keep a copy of ingress-nginx's ConfigMap", "lease", name)
		}
		return err
	}}
	l.saves.CatchUp = func() { l.saves.Add(struct{}{}) }
	rt.Terms.Add(l.saves.Run)
}

// Set records the content that is in force. It does not block.
func (l *LastSeen) Set(data map[string]string) {
	l.data.Store(&data)
	if l.saves != nil {
		l.saves.Add(struct{}{})
	}
}

// get returns nil if the ConfigMap has never had content.
func (l *LastSeen) get(memo read.Memo) (map[string]string, error) {
	if data := l.data.Load(); data != nil {
		return *data, nil
	}
	if l.stored == nil {
		return nil, nil
	}
	return mirror.Fetch(memo, l, l.stored)
}

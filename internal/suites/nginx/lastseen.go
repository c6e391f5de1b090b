package nginx

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	lastSeenAnnotation = "signalbox.dev/ingress-nginx-configmap"
	lastSeenTimeout    = 20 * time.Second
)

// LastSeen keeps the standard ConfigMap's content, so that uninstalling ingress-nginx removes no guard.
// The zero value keeps it until the process ends.
type LastSeen struct {
	data atomic.Pointer[map[string]string]
	// stored and saves are nil without a Lease.
	stored func(context.Context) (map[string]string, error)
	saves  *leader.Queue[struct{}]
}

// KeepInLease makes the content outlive the process. A Lease is the one kind that the manager may write for itself.
func (l *LastSeen) KeepInLease(rt *suite.Runtime, name types.NamespacedName) {
	l.stored = func(ctx context.Context) (map[string]string, error) { return loadLastSeen(ctx, rt.Client, name) }
	l.saves = &leader.Queue[struct{}]{Workers: 1, Handle: func(ctx context.Context, _ struct{}) error {
		data := l.data.Load()
		if data == nil {
			return nil
		}
		err := saveLastSeen(ctx, rt.Client, name, *data)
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
	if l.data.Store(&data); l.saves != nil {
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

func loadLastSeen(ctx context.Context, api client.Client, name types.NamespacedName) (data map[string]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, lastSeenTimeout)
	defer cancel()
	lease := &coordinationv1.Lease{}
	err = api.Get(ctx, name, lease)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil // It can never have been written.
	}
	if err == nil {
		err = json.Unmarshal([]byte(lease.Annotations[lastSeenAnnotation]), &data)
	}
	if err != nil {
		return nil, fmt.Errorf("is gone, and its copy in Lease %s cannot be read: %w", name, err)
	}
	return data, nil
}

func saveLastSeen(ctx context.Context, api client.Client, name types.NamespacedName, data map[string]string) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	lease, write := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, func(lease client.Object) error { return api.Update(ctx, lease) }
	if err := api.Get(ctx, name, lease); apierrors.IsNotFound(err) {
		write = func(lease client.Object) error { return api.Create(ctx, lease) }
	} else if err != nil || lease.Annotations[lastSeenAnnotation] == string(encoded) {
		return err
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, lastSeenAnnotation, string(encoded))
	return write(lease)
}

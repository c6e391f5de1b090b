package children

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// UnlabelledRecheck is how soon a function that was shown such objects should run again.
const UnlabelledRecheck = 30 * time.Second

// Unlabelled shows a function the objects that its parent controls and that lack the row's label, as
// an earlier operator leaves them. They may as well be another controller's, so only those that the function
// returns or keeps get the label, and the others are never pruned. One goroutine uses it at a time.
type Unlabelled struct {
	// fetch is nil outside [Unlabelled.During].
	fetch func(*ownedKind) ([]kind.Object, error)
}

// ShowUnlabelled makes the injector's read.Children fields see them. Call it before any is filled.
func (r *row) ShowUnlabelled(injector *suite.Injector) *Unlabelled {
	u := &Unlabelled{}
	injector.Unlabelled = func(info kind.Info) func() ([]kind.Object, error) {
		o := r.ownedKind(info)
		o.isRead.Store(true)
		return func() ([]kind.Object, error) { return u.fetch(o) }
	}
	return u
}

// During runs a function of one parent. It reports whether that was shown any, since
// no watch will tell when they change. After an error, the function's result cannot be trusted.
func (u *Unlabelled) During(ctx context.Context, parent metav1.Object, function func()) (shown bool, err error) {
	fetched := map[*ownedKind][]kind.Object{}
	u.fetch = func(o *ownedKind) ([]kind.Object, error) {
		if _, done := fetched[o]; !done && err == nil {
			fetched[o], err = o.fetchUnlabelled(ctx, parent)
			shown = shown || len(fetched[o]) > 0
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", read.ErrUnavailable, err)
		}
		return fetched[o], nil
	}
	defer func() { u.fetch = nil }()
	function()
	return shown, err
}

func (o *ownedKind) findUnlabelled(ctx context.Context) error {
	found := map[types.UID][]store.Key{}
	err := o.list(ctx, "!"+MakerLabel, func(object *metav1.PartialObjectMetadata) {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == o.row.parentKind.Kind {
			found[owner.UID] = append(found[owner.UID], keyOf(object))
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unlabelled = found
	return err
}

func (o *ownedKind) unlabelledOf(parent metav1.Object) []store.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.unlabelled[parent.GetUID()])
}

// getUnlabelled reads one of them into the object. It reports false, and forgets it, if it is no longer one.
func (o *ownedKind) getUnlabelled(ctx context.Context, parent metav1.Object, key store.Key, into client.Object) (bool, error) {
	err := o.row.rt.Client.Get(ctx, key, into)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading %s: %w", o.ID(key.Namespace, key.Name), err)
	}
	if err == nil && metav1.IsControlledBy(into, parent) && into.GetLabels()[MakerLabel] == "" {
		return true, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	uid := parent.GetUID()
	o.unlabelled[uid] = slices.DeleteFunc(o.unlabelled[uid], func(other store.Key) bool { return other == key })
	return false, nil
}

func (o *ownedKind) fetchUnlabelled(ctx context.Context, parent metav1.Object) (objects []kind.Object, err error) {
	for _, key := range o.unlabelledOf(parent) {
		object := o.newObject()
		found, err := o.getUnlabelled(ctx, parent, key, object)
		if err != nil {
			return nil, err
		}
		if found {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// markKept labels those that the function keeps, so that they are watched, and pruned once it no longer does.
func (p *pass) markKept(ctx context.Context) error {
	for _, o := range p.owned {
		for _, key := range o.unlabelledOf(p.parent) {
			if !slices.Contains(p.pruning.Keep, key.Name) {
				continue
			}
			live := &unstructured.Unstructured{}
			live.SetGroupVersionKind(o.GroupVersionKind())
			found, err := o.getUnlabelled(ctx, p.parent, key, live)
			if found {
				err = p.claim(ctx, o, live, !o.deletable)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

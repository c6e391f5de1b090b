package watch

import (
	"maps"
	"reflect"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// lastApplied is kubectl's copy of the whole object, a Secret's data included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// view fills the table of one kind, or of the part of it that a label selects.
type view struct {
	kind.View
	set        *Set
	table      *store.Objects
	namespaces []string
	// whole is false while every row asks for only the referenced objects.
	whole bool
	// rowsTrim is nil unless every row has the same Trim. trimCode tells the first row's function from others.
	rowsTrim func(kind.Object)
	trimCode uintptr
	hasRows  bool
	// sources are the kind itself and then its fallbacks.
	sources []*source
	active  atomic.Pointer[source]

	// mu is held while the table is written, so that a replaced informer writes no more.
	mu sync.Mutex
	// informers has the latest that synced for each watched namespace, or for "".
	informers map[string]*informer
}

func (v *view) addSource(info kind.Info, newObject func() kind.Object, convert func(kind.Object) []kind.Object) {
	added := &source{
		view: v, kind: info, newObject: newObject, goType: reflect.TypeOf(newObject()),
		convert: convert, converted: map[store.Key][]store.Key{}, started: make(chan struct{}),
	}
	v.sources = append(v.sources, added)
	v.active.CompareAndSwap(nil, added)
}

func (v *view) servedAs() kind.Info { return v.active.Load().kind }

func (v *view) trim(object kind.Object) {
	dropManagedFields(object)
	if v.rowsTrim != nil {
		v.rowsTrim(object)
	}
}

// agreeOnTrim keeps objects whole once two rows differ, since one may read what the other drops.
func (v *view) agreeOnTrim(trim func(kind.Object), code uintptr) {
	if !v.hasRows {
		v.rowsTrim, v.trimCode, v.hasRows = trim, code, true
	} else if code != v.trimCode {
		v.rowsTrim = nil
	}
}

// dropManagedFields is why stored objects are changed by patch, never by update.
// It changes only the struct itself, so a shallow copy of a shared object is enough.
func dropManagedFields(object kind.Object) {
	object.SetManagedFields(nil)
	if _, found := object.GetAnnotations()[lastApplied]; found {
		annotations := maps.Clone(object.GetAnnotations())
		delete(annotations, lastApplied)
		object.SetAnnotations(annotations)
	}
}

// use makes an informer the one that fills a namespace. A nil one empties the namespace.
func (v *view) use(namespace string, next *informer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.informers[namespace] = next
	for _, from := range v.sources {
		maps.DeleteFunc(from.converted, func(key store.Key, _ []store.Key) bool { return within(key, namespace) })
	}
	for _, key := range v.table.Keys() {
		switch {
		case !within(key, namespace):
		case next == nil:
			v.table.Delete(key)
		default:
			next.unlisted[key] = struct{}{}
		}
	}
	if next != nil {
		v.active.Store(next.source)
	}
}

// finishList is called once an informer's first list has been reconciled.
func (v *view) finishList(namespace string, listed *informer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key := range listed.unlisted {
		v.table.Delete(key)
	}
	listed.unlisted = nil
	v.table.SetState(namespace, store.Synced)
}

func within(key store.Key, namespace string) bool {
	return namespace == "" || key.Namespace == namespace
}

func (v *view) offer(offered runtime.Object) bool {
	for _, from := range v.sources {
		object, ok := offered.(kind.Object)
		if !ok || reflect.TypeOf(offered) != from.goType || v.Selector != "" || v.table.State() == store.Off {
			continue
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		if from.convert != nil {
			from.putConverted(object)
		} else {
			v.trim(object)
			v.table.Put(object)
		}
		return true
	}
	return false
}

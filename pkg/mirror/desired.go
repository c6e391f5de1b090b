package mirror

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/status"
)

// Outcome is what a status function is told. Served is true once the data plane serves the result.
type Outcome[R any] = status.Outcome[R]

// rowStatus is how a Route row's status is computed and written.
type rowStatus struct {
	funcs  *status.Funcs
	writer *status.Writer
	table  *store.Objects
}

// desiredStatus is the status wanted for one generation of one object.
type desiredStatus struct {
	*rowStatus
	key        store.Key
	uid        types.UID
	generation int64
	status     any
	// withdrawn asks for this status to be taken back.
	withdrawn bool
}

// desire returns nil to leave the status as it is.
func (r *rowStatus) desire(object kind.Object, outcome Outcome[any]) *desiredStatus {
	desired, ok := r.funcs.Compute(object, outcome)
	if !ok {
		return nil
	}
	return &desiredStatus{rowStatus: r, status: desired, key: store.KeyOf(object), uid: object.GetUID(), generation: object.GetGeneration()}
}

// diff returns the stored object, and the change that it needs, if any.
func (d *desiredStatus) diff() (object kind.Object, change status.Change, differs bool) {
	object = d.table.Peek(d.key)
	if object == nil || object.GetUID() != d.uid || !d.withdrawn && object.GetGeneration() != d.generation {
		return nil, change, false
	}
	change, differs = d.funcs.Diff(object, d.status)
	if !d.withdrawn {
		return object, change, differs
	}
	if differs && !d.funcs.Merges {
		return nil, change, false // Its new controller has written already.
	}
	change, differs = d.funcs.Diff(object, nil)
	return object, change, differs
}

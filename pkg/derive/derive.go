// Package derive is the shape that turns an object into other objects of the cluster.
//
// A pure function returns the children that a parent should have. The leader
// applies them, repairs them and prunes the rest, and runs the function again
// when the parent, a child or anything that it read changes.
package derive

import (
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Result is what a parent should have. The zero value is nothing, and prunes what there is.
type Result[C any] struct {
	// Children is a struct whose exported fields are *K or []*K for a kind K, or
	// []children.Edit[K]. A child that names no namespace goes into its parent's.
	// Unexported fields are the function's own, to pass things to its status function.
	Children C
	// Findings become Events on the parent. They stop nothing.
	Findings report.Findings
	// Keep names existing children that stay as they are.
	Keep []string
	// Released leaves every child as it is: none is made, repaired or pruned.
	Released bool
}

// Release returns the Result that touches nothing.
func Release[C any](findings ...report.Finding) Result[C] {
	return Result[C]{Findings: findings, Released: true}
}

// Derive is a row whose parents are of type T, and whose children are in a struct of type C.
type Derive[T, C any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Class picks the parents that are ours; the others get no children. Nil takes all.
	Class    suite.Bound[T, bool]
	Derive   suite.Bound[T, Result[C]]
	Children []children.Field[C]
	// Status is nil if none is written.
	Status StatusRule[T, C]
	// Serial takes one parent at a time, and its read.Children show every earlier write.
	Serial bool
}

const parallelWorkers = 4

// Setup implements suite.Reconciler.
func (d *Derive[T, C]) Setup(rt *suite.Runtime, row suite.Row) error {
	r := &reconciler[T, C]{
		Derive: d, rt: rt, table: watch.Add(rt.Watches, d.Kind, d.Watch), source: watch.Source(rt.Watches, d.Kind),
		reporter: rt.Board.Reporter(row.Suite, d.Kind.Kind), count: rt.Reconciles(row),
		parents: map[store.Key]*parent{},
	}
	r.keeper = children.NewKeeper(rt, row, d.Children, r.queue.Add)
	r.queue.Workers, r.queue.Handle = parallelWorkers, r.handle
	if d.Serial {
		r.queue.Workers = 1
	}
	r.queue.CatchUp = func() { r.queue.Add(everyParent) }
	r.idle = make(chan *worker[T, C], r.queue.Workers)
	for range r.queue.Workers {
		r.idle <- d.newWorker(r.keeper.NewScope())
	}
	r.table.OnChange(func(change store.Change) { r.queue.Add(change.Key) })
	// A kind that appears may be the parents', or the one that a child was waiting for.
	rt.Store.OnStateChange(r.queue.CatchUp)
	rt.Terms.Add(r.lead)
	return nil
}

// worker is the row's functions, bound to a scope that one goroutine uses at a time.
type worker[T, C any] struct {
	scope  *suite.Scope
	class  func(*T) bool
	derive func(*T) Result[C]
	status statusFunc[T, C]
}

func (d *Derive[T, C]) newWorker(scope *suite.Scope) *worker[T, C] {
	w := &worker[T, C]{scope: scope, class: func(*T) bool { return true }, derive: d.Derive(scope)}
	if d.Class != nil {
		w.class = d.Class(scope)
	}
	if d.Status != nil {
		w.status = d.Status.bind(scope)
	}
	return w
}

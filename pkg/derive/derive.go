// Package derive is the shape that turns an object into other objects of the cluster.
//
// A pure function returns the children that a parent should have. The leader
// applies them, repairs them and prunes the rest, and runs the function again
// when the parent, a child or anything that it read changes.
package derive

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/status"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Result is what a parent should have. The zero value is nothing, and prunes what there is.
type Result[C any] struct {
	// Children is a struct with a field for each child; package children lists their types.
	// A child that names no namespace goes into its parent's.
	// Unexported fields are the function's own, to pass things to its status function.
	Children C
	// Findings become Events on the parent. After a Refusal nothing is pruned, unless the row grants access.
	Findings report.Findings
	// Keep names existing children that stay as they are.
	Keep []string
	// Released leaves every child as it is: none is made, repaired or pruned.
	Released bool
	// Err is a failure that may pass. Nothing is pruned, the status function is not
	// called, and the function runs again with back-off.
	Err error
	// RequeueAfter has the function run again after that long, even if nothing has changed. Each
	// run replaces the last one's. To tell the time, put a clock.PassiveClock in the inputs.
	RequeueAfter time.Duration
}

// Release returns the Result that touches nothing.
func Release[C any](findings ...report.Finding) Result[C] {
	return Result[C]{Findings: findings, Released: true}
}

// Retry returns the Result that touches nothing, and has the function run again with back-off.
func Retry[C any](err error) Result[C] { return Result[C]{Err: err, Released: true} }

// Outcome is what a status function is told. Served is true once every child is in place.
type Outcome[C any] = status.Outcome[Result[C]]

// Derive is a row whose parents are of type T, and whose children are in a struct of type C.
type Derive[T, C any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
	// Class picks the parents that are ours; the others get no children. Nil takes all.
	Class    suite.Bound[T, bool]
	Derive   suite.Bound[T, Result[C]]
	Children []children.Field[C]
	// Status is nil if none is written. Without a Merge, a parent that stops being ours keeps its status.
	Status status.Binder
	// Conditions is nil unless the row keeps the standard conditions.
	Conditions func(*T) Conditions
	// Serial takes one parent at a time, and its read.Children show the writes for every parent.
	Serial bool
}

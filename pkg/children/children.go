// Package children keeps the objects that a parent makes equal to what a
// function wants: it applies them, repairs them and prunes them, and never
// touches an object that is somebody else's.
//
// A function returns a struct whose exported fields are *K or [With] for a kind K, a
// slice of either, or a slice of [Shared] or [Edit]. Generated code turns each field into a [Field].
package children

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// The reasons of findings about a child.
const (
	ReasonConflict  = "ChildConflict"
	ReasonRejected  = "ChildRejected"
	ReasonFailed    = "ChildFailed"
	ReasonNotServed = "KindNotServed"
)

// Field is one field of a struct of children, whose type is C.
type Field[C any] func(*Syncer[C])

// One is a field that holds a child, or nil.
func One[C, K any](k kind.Of[K], get func(*C) *K) Field[C] {
	return Many(k, func(c *C) []*K { return []*K{get(c)} })
}

// Many is a field that holds any number of children.
func Many[C, K any](k kind.Of[K], get func(*C) []*K) Field[C] {
	objects := func(all *C) (children []kind.Object) {
		for _, child := range get(all) {
			if child != nil {
				children = append(children, k.Object(child))
			}
		}
		return children
	}
	return func(s *Syncer[C]) {
		s.fields = append(s.fields, field[C]{kind: ownedKindOf(s.row, k), get: objects})
	}
}

// With gives a policy to a field from [One] or [Many].
func (f Field[C]) With(policy Policy) Field[C] {
	return func(s *Syncer[C]) {
		f(s)
		s.fields[len(s.fields)-1].policy = policy
	}
}

// field is a field of children that have one parent.
type field[C any] struct {
	kind   *ownedKind
	policy Policy
	get    func(*C) []kind.Object
}

// Maker is the value of [MakerLabel] on a row's children.
func Maker(row suite.Row) string { return row.Suite + "." + strings.ToLower(row.Kind.Kind) }

// Syncer applies and prunes the children of one row's parents. It is safe for
// concurrent use, on different parents.
type Syncer[C any] struct {
	*row
	fields  []field[C]
	shares  []share[C]
	editors []func(context.Context, *pass, *C) error
}

// row is the part of a Syncer that needs no types, which the compiler would copy for every row.
type row struct {
	rt           *suite.Runtime
	parentKind   kind.Info
	maker        string
	grantsAccess bool
	// checksReadiness is true if anything depends on whether children are ready.
	checksReadiness bool
	changed         func(parent store.Key)
	owned           []*ownedKind
	shared          []*sharedKind
	arrivals        atomic.Uint64
	orphaning       orphaningParents
}

// NewSyncer watches the row's children. It calls changed with the parent of each
// one that changes, under the store's lock, so changed may only queue work.
func NewSyncer[C any](rt *suite.Runtime, of suite.Row, fields []Field[C], changed func(parent store.Key)) *Syncer[C] {
	s := &Syncer[C]{row: &row{rt: rt, parentKind: of.Kind, maker: Maker(of), grantsAccess: of.GrantsAccess, changed: changed}}
	for _, add := range fields {
		add(s)
	}
	for _, f := range s.fields {
		if !f.policy.Retain {
			f.kind.deletable = true
		}
		if len(f.policy.After) > 0 {
			s.CheckReadiness()
		}
	}
	if len(s.owned) > 0 {
		rt.Store.ObjectsOf(kind.View{Info: of.Kind}).OnDeleting(s.orphaning.observe)
	}
	return s
}

// CheckReadiness has Sync fill in [Outcome.WaitingFor], and report children that have failed.
func (r *row) CheckReadiness() { r.checksReadiness = true }

// Outcome is what became of a parent's children.
type Outcome struct {
	Findings report.Findings
	// Incomplete is true if something wanted is not in place.
	Incomplete bool
	// Blocked is true if something that no watch shows is in the way, so the caller should look again later.
	Blocked bool
	// Wrote is true if anything was sent to the API server.
	Wrote bool
	// RunAgain is true if the parent has a child that the function did not see. Nothing was applied or pruned.
	RunAgain bool
	// WaitingFor names the first child that is not ready, and says why.
	WaitingFor string
	// ParentVersion is the parent's resource version after an edit of it, if there was one.
	ParentVersion string
}

func (o *Outcome) refuse(finding report.Finding) {
	o.Incomplete = true
	o.Findings.Add(finding)
}

// Pruning limits what [Syncer.Sync] deletes.
type Pruning struct {
	// Off deletes nothing.
	Off bool
	// Refused says that the function refused something. That deletes nothing, unless the row grants access.
	Refused bool
	// Keep names children, of any kind, that stay as they are although they are not wanted.
	Keep []string
	// AsOf, if set, tells which children the function saw. One that reached the store after that
	// revision is not pruned, and not overwritten until the function has run again.
	AsOf Revision
}

// Revision counts the children that have reached the store.
type Revision uint64

// Revision returns the value for [Pruning.AsOf]. Take it before the function runs.
func (r *row) Revision() Revision { return Revision(r.arrivals.Load() + 1) }

// Sync applies the wanted children, and then deletes the parent's other
// ones. An error is worth a retry, and holds back the deletions; what no retry
// would mend is a finding. A parent that is being deleted gets only its edits.
func (s *Syncer[C]) Sync(ctx context.Context, parent metav1.Object, wanted *C, pruning Pruning) (Outcome, error) {
	p := &pass{row: s.row, parent: parent, pruning: pruning}
	var errs []error
	if parent.GetDeletionTimestamp() == nil {
		for _, f := range s.fields {
			p.want(f.kind, f.policy, f.get(wanted))
		}
		for _, f := range s.shares {
			p.wantShared(f.kind, f.get(wanted))
		}
		errs = append(errs, p.run(ctx))
	}
	if !p.out.RunAgain {
		for _, edit := range s.editors {
			errs = append(errs, edit(ctx, p, wanted))
		}
	}
	err := errors.Join(errs...)
	if err != nil || p.out.RunAgain {
		p.out.Incomplete = true
	}
	return p.out, err
}

// Parents lists the parents that children name, whether or not they still exist.
func (r *row) Parents() (keys []store.Key) {
	for _, o := range r.owned {
		keys = append(keys, o.parents()...)
	}
	return keys
}

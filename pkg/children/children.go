// Package children keeps the objects that a parent makes equal to what a
// function wants: it applies them, repairs them and prunes them, and never
// touches an object that is somebody else's.
//
// A function returns a struct whose exported fields are *K or []*K for a kind K,
// or a slice of [Shared] or [Edit]. Generated code turns each field into a [Field].
package children

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// The reasons of findings about a child.
const (
	ReasonConflict  = "ChildConflict"
	ReasonRejected  = "ChildRejected"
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
	return func(syncer *Syncer[C]) {
		for _, known := range syncer.owned {
			if o, ok := known.(*ownedKind[C, K]); ok {
				o.fields = append(o.fields, get)
				return
			}
		}
		o := newOwned(syncer, k, get)
		syncer.owned, syncer.writers = append(syncer.owned, o), append(syncer.writers, o)
	}
}

// Maker is the value of [MakerLabel] on a row's children.
func Maker(row suite.Row) string { return row.Suite + "." + strings.ToLower(row.Kind.Kind) }

// Reader fills a read.Children field. The injector comes from [Syncer.NewInjector].
func Reader[K any](s *suite.Injector, k kind.Of[K]) read.Reader[K] {
	return suite.Reader(s, k.Labelled(MakerLabel+"="+s.Maker))
}

// Syncer applies and prunes the children of one row's parents. It is safe for
// concurrent use, on different parents.
type Syncer[C any] struct {
	rt     *suite.Runtime
	parent kind.Info
	maker  string
	// grantsAccess is that of the row.
	grantsAccess bool
	changed      func(parent store.Key)
	owned        []anyOwned
	arrivals     atomic.Uint64
	// writers has the owned kinds and the shared ones.
	writers []kindWriter[C]
	editors []func(context.Context, metav1.Object, *C, *Outcome) error
}

type kindWriter[C any] interface {
	apply(ctx context.Context, parent metav1.Object, wanted *C, out *Outcome) error
	prune(ctx context.Context, parent metav1.Object, wanted *C, pruning Pruning, out *Outcome) error
}

type anyOwned interface {
	sweep(ctx context.Context, parent store.Key, gone func(uid string) (bool, error)) error
	parents() []store.Key
	catchUp(ctx context.Context) error
	invalidate()
}

// NewSyncer watches the row's children. It calls changed with the parent of each
// one that changes, under the store's lock, so changed may only queue work.
func NewSyncer[C any](rt *suite.Runtime, row suite.Row, fields []Field[C], changed func(parent store.Key)) *Syncer[C] {
	syncer := &Syncer[C]{rt: rt, parent: row.Kind, maker: Maker(row), grantsAccess: row.GrantsAccess, changed: changed}
	for _, add := range fields {
		add(syncer)
	}
	return syncer
}

// NewInjector returns an Injector whose read.Children fields see this row's children.
func (s *Syncer[C]) NewInjector() *suite.Injector {
	injector := s.rt.NewInjector()
	injector.Maker = s.maker
	return injector
}

// Outcome is what became of a parent's children.
type Outcome struct {
	Findings report.Findings
	// Incomplete is true if something wanted is not in place.
	Incomplete bool
	// Blocked is true if something that no watch shows is in the way, so the caller should look again later.
	Blocked bool
	// Wrote is true if anything was sent to the API server.
	Wrote bool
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
	// AsOf, if set, spares the children that reached the store after that revision.
	// The function could not have kept those, and their arrival has it run again.
	AsOf Revision
}

// Revision counts the children that have reached the store.
type Revision uint64

// Revision returns the value for [Pruning.AsOf]. Take it before the function runs.
func (s *Syncer[C]) Revision() Revision { return Revision(s.arrivals.Load() + 1) }

// Sync applies the wanted children, and then deletes the parent's other
// ones. An error is worth a retry, and holds back the deletions; what no retry
// would mend is a finding. A parent that is being deleted gets only its edits.
func (s *Syncer[C]) Sync(ctx context.Context, parent metav1.Object, wanted *C, pruning Pruning) (Outcome, error) {
	var (
		out  Outcome
		errs []error
	)
	if parent.GetDeletionTimestamp() == nil {
		for _, o := range s.writers {
			errs = append(errs, o.apply(ctx, parent, wanted, &out))
		}
		if errors.Join(errs...) == nil && s.mayPrune(pruning, out) {
			for _, o := range s.writers {
				errs = append(errs, o.prune(ctx, parent, wanted, pruning, &out))
			}
		}
	}
	for _, edit := range s.editors {
		errs = append(errs, edit(ctx, parent, wanted, &out))
	}
	err := errors.Join(errs...)
	out.Incomplete = out.Incomplete || err != nil
	return out, err
}

// mayPrune is false after a refusal, since what is missing from the result may be missing only for that.
// A child that is not in place may be the successor of one that would go. Access is revoked regardless.
func (s *Syncer[C]) mayPrune(pruning Pruning, applied Outcome) bool {
	if pruning.Off {
		return false
	}
	return s.grantsAccess || !pruning.Refused && !applied.Incomplete
}

// Parents lists the parents that children name, whether or not they still exist.
func (s *Syncer[C]) Parents() (keys []store.Key) {
	for _, o := range s.owned {
		keys = append(keys, o.parents()...)
	}
	return keys
}

// CatchUp returns once the store shows every write to a child: this Syncer's,
// and all those before the last [Syncer.Invalidate]. Nothing may call Sync meanwhile.
func (s *Syncer[C]) CatchUp(ctx context.Context) error {
	for _, o := range s.owned {
		if err := o.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Invalidate says that another replica may have written children. Call it when a term starts.
func (s *Syncer[C]) Invalidate() {
	for _, o := range s.owned {
		o.invalidate()
	}
}

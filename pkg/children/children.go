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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// The reasons of findings about a child.
const (
	ReasonConflict  = "ChildConflict"
	ReasonRejected  = "ChildRejected"
	ReasonNotServed = "KindNotServed"
)

// Field is one field of a struct of children, whose type is C.
type Field[C any] func(*Keeper[C])

// One is a field that holds a child, or nil.
func One[C, K any](k kind.Of[K], get func(*C) *K) Field[C] {
	return Many(k, func(c *C) []*K { return []*K{get(c)} })
}

// Many is a field that holds any number of children.
func Many[C, K any](k kind.Of[K], get func(*C) []*K) Field[C] {
	return func(keeper *Keeper[C]) {
		for _, known := range keeper.broods {
			if b, ok := known.(*brood[C, K]); ok {
				b.fields = append(b.fields, get)
				return
			}
		}
		b := newBrood(keeper, k, get)
		keeper.broods, keeper.makers = append(keeper.broods, b), append(keeper.makers, b)
	}
}

// Maker is the value of [MakerLabel] on a row's children.
func Maker(row suite.Row) string { return row.Suite + "." + strings.ToLower(row.Kind.Kind) }

// Reader fills a read.Children field. The scope comes from [Keeper.NewScope].
func Reader[K any](s *suite.Scope, k kind.Of[K]) read.Reader[K] {
	return suite.Reader(s, k.Labelled(MakerLabel+"="+s.Maker))
}

// Keeper looks after the children of one row's parents. It is safe for
// concurrent use, on different parents.
type Keeper[C any] struct {
	rt      *suite.Runtime
	parent  kind.Info
	maker   string
	changed func(parent store.Key)
	broods  []anyBrood
	// makers are the broods and the shares.
	makers  []maker[C]
	editors []func(context.Context, metav1.Object, *C, *Outcome) error
}

type maker[C any] interface {
	apply(ctx context.Context, parent metav1.Object, wanted *C, out *Outcome) error
	prune(ctx context.Context, parent metav1.Object, wanted *C, keep []string, out *Outcome) error
}

type anyBrood interface {
	sweep(ctx context.Context, parent store.Key, gone func(uid string) (bool, error)) error
	parents() []store.Key
	catchUp(ctx context.Context) error
	distrust()
}

// NewKeeper watches the row's children. It calls changed with the parent of each
// one that changes, under the store's lock, so changed may only queue work.
func NewKeeper[C any](rt *suite.Runtime, row suite.Row, fields []Field[C], changed func(parent store.Key)) *Keeper[C] {
	keeper := &Keeper[C]{rt: rt, parent: row.Kind, maker: Maker(row), changed: changed}
	for _, add := range fields {
		add(keeper)
	}
	return keeper
}

// NewScope returns a Scope whose read.Children fields see this row's children.
func (k *Keeper[C]) NewScope() *suite.Scope {
	scope := k.rt.NewScope()
	scope.Maker = k.maker
	return scope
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

// Pruning limits what [Keeper.Reconcile] deletes.
type Pruning struct {
	// Off deletes nothing.
	Off bool
	// Keep names children, of any kind, that stay as they are although they are not wanted.
	Keep []string
}

// Reconcile applies the wanted children, and then deletes the parent's other
// ones. An error is worth a retry, and holds back the deletions; what no retry
// would mend is a finding. A parent that is being deleted gets only its edits.
func (k *Keeper[C]) Reconcile(ctx context.Context, parent metav1.Object, wanted *C, pruning Pruning) (Outcome, error) {
	var (
		out  Outcome
		errs []error
	)
	if parent.GetDeletionTimestamp() == nil {
		for _, b := range k.makers {
			errs = append(errs, b.apply(ctx, parent, wanted, &out))
		}
		if errors.Join(errs...) == nil && !pruning.Off {
			for _, b := range k.makers {
				errs = append(errs, b.prune(ctx, parent, wanted, pruning.Keep, &out))
			}
		}
	}
	for _, edit := range k.editors {
		errs = append(errs, edit(ctx, parent, wanted, &out))
	}
	err := errors.Join(errs...)
	out.Incomplete = out.Incomplete || err != nil
	return out, err
}

// Parents lists the parents that children name, whether or not they still exist.
func (k *Keeper[C]) Parents() (keys []store.Key) {
	for _, b := range k.broods {
		keys = append(keys, b.parents()...)
	}
	return keys
}

// CatchUp returns once the store shows every write to a child: this Keeper's,
// and all those before the last [Keeper.Distrust]. Nothing may call Reconcile meanwhile.
func (k *Keeper[C]) CatchUp(ctx context.Context) error {
	for _, b := range k.broods {
		if err := b.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Distrust says that another replica may have written children. Call it when a term starts.
func (k *Keeper[C]) Distrust() {
	for _, b := range k.broods {
		b.distrust()
	}
}

package mirror

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Mirror keeps a kind in the store, for functions of any shape to read.
type Mirror[T any] struct {
	Kind  kind.Of[T]
	Watch watch.Options[T]
}

// Register has the kind watched.
func (m Mirror[T]) Register(rt *suite.Runtime, row suite.Row) error {
	count := rt.Reconciles(row)
	watch.AddUntyped(rt.Watches, m.Kind, m.Watch).OnChange(func(store.Change) { count.Count(nil) })
	return nil
}

// Fallback stands in for a kind on clusters that serve only an older one.
type Fallback[From, To any] struct {
	Kind    kind.Of[From]
	Into    kind.Of[To]
	Convert func(*From) []*To
}

// Register has the older kind watched where the newer is not served.
func (f *Fallback[From, To]) Register(rt *suite.Runtime, _ suite.Row) error {
	watch.AddFallback(rt.Watches, f.Kind, f.Into, f.Convert)
	return nil
}

// Global is a translation that belongs to no object, such as one of a flag that names a Secret.
type Global[I, R any] struct {
	// Name stands for it in the log.
	Name      string
	Translate func(I) R
	Inputs    func(*suite.Injector) I
}

// Register has the translation run.
func (g Global[I, R]) Register(rt *suite.Runtime, row suite.Row) error {
	e, err := engineFor[R](rt)
	if err != nil {
		return err
	}
	in := g.Inputs(e.injector)
	row.Kind.Kind = "Setting"
	r := e.newRouter(row, row.Kind)
	r.translate = func(kind.Object) any { return g.Translate(in) }
	r.load = func(store.Key) (kind.Object, report.Object) {
		return &metav1.PartialObjectMetadata{}, report.Object{ID: row.Kind.ID("", g.Name)}
	}
	e.Do(func() { r.changed(store.Change{Key: store.Key{Name: g.Name}}) })
	return nil
}

func engineFor[R any](rt *suite.Runtime) (*Engine, error) {
	e, ok := suite.Provided[*Engine](rt)
	if !ok {
		return nil, errors.New("it needs a target; call mirror.NewEngine before Setup")
	}
	var result R
	if !e.accepts(result) {
		return nil, fmt.Errorf("the engine's target does not take a %s", reflect.TypeFor[R]())
	}
	return e, nil
}

package suite

import (
	"fmt"
	"reflect"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Injector is what generated code fills an inputs struct from. Its readers work
// only inside Track.
type Injector struct {
	store.ReadContext
	Runtime *Runtime
	// Memo may be nil, and then nothing is shared.
	Memo read.Memo
	// Maker names the row whose children a read.Children field sees.
	Maker string
	// Unlabelled, if set, gives those fields the current parent's children of a kind that lack that row's label.
	Unlabelled func(kind.Info) func() ([]kind.Object, error)
}

// NewInjector returns an Injector for one goroutine.
func (rt *Runtime) NewInjector() *Injector {
	return &Injector{ReadContext: store.ReadContext{Store: rt.Store}, Runtime: rt}
}

// Reader fills a read.Reader or read.Optional field.
func Reader[T any](in *Injector, k kind.Of[T]) read.Reader[T] {
	return store.ReaderOf[T](in.Store.ObjectsOf(k.View), &in.ReadContext)
}

// Setting fills any other field of an inputs struct, with the value provided for its type.
// [Runtime.Setup] fills each row's inputs once, and fails if there is none.
func Setting[T any](in *Injector) T {
	value, ok := Provided[T](in.Runtime)
	if !ok {
		in.Runtime.missing = append(in.Runtime.missing, fmt.Errorf("it needs a %s; call suite.Provide with one before Setup", reflect.TypeFor[T]()))
	}
	return value
}

// OptionalSetting is Setting for a type whose zero value will do. A pointer to
// one fails [Runtime.Setup], since it would be ignored without a word.
func OptionalSetting[T any](rt *Runtime) T {
	if _, mistaken := Provided[*T](rt); mistaken {
		rt.missing = append(rt.missing, fmt.Errorf("it takes a %s; give suite.Provide the value, not a pointer to it", reflect.TypeFor[T]()))
	}
	value, _ := Provided[T](rt)
	return value
}

// Provide makes a value the setting of its type, before [Runtime.Setup].
func Provide[T any](rt *Runtime, value T) { rt.settings[reflect.TypeFor[T]()] = value }

// Provided returns the setting of a type, if there is one.
func Provided[T any](rt *Runtime) (value T, ok bool) {
	value, ok = rt.settings[reflect.TypeFor[T]()].(T)
	return value, ok
}

// Bound is a function of an object whose inputs are still to be filled.
type Bound[T, R any] func(*Injector) func(*T) R

// Bind pairs a suite's function with the generated constructor of its inputs.
func Bind[T, I, R any](function func(*T, I) R, inputs func(*Injector) I) Bound[T, R] {
	return func(injector *Injector) func(*T) R {
		in := inputs(injector)
		return func(object *T) R { return function(object, in) }
	}
}

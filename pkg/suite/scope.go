package suite

import (
	"fmt"
	"reflect"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// Scope is what generated code fills an inputs struct from. Its readers work
// only inside Track.
type Scope struct {
	store.Scope
	Runtime *Runtime
	// Memo may be nil, and then nothing is shared.
	Memo read.Memo
	// Maker names the row whose children a read.Children field sees.
	Maker string
}

// NewScope returns a Scope for one goroutine.
func (rt *Runtime) NewScope() *Scope {
	return &Scope{Scope: store.Scope{Store: rt.Store}, Runtime: rt}
}

// Reader fills a read.Reader or read.Optional field.
func Reader[T any](s *Scope, k kind.Of[T]) read.Reader[T] {
	return store.ReaderOf[T](s.Store.ObjectsOf(k.View), &s.Scope)
}

// Setting fills any other field of an inputs struct, with the value provided for its type.
// Called during [Runtime.Setup], it fails that if there is none.
func Setting[T any](s *Scope) T {
	value, ok := Provided[T](s.Runtime)
	if !ok {
		s.Runtime.setupErrs = append(s.Runtime.setupErrs,
			fmt.Errorf("it needs a %s; call suite.Provide with one before Setup", reflect.TypeFor[T]()))
	}
	return value
}

// Provide makes a value the setting of its type, before [Runtime.Setup].
func Provide[T any](rt *Runtime, value T) { rt.settings[reflect.TypeFor[T]()] = value }

// Provided returns the setting of a type, if there is one.
func Provided[T any](rt *Runtime) (value T, ok bool) {
	value, ok = rt.settings[reflect.TypeFor[T]()].(T)
	return value, ok
}

// Bound is a function of an object whose inputs are still to be filled from a Scope.
type Bound[T, R any] func(*Scope) func(*T) R

// Bind pairs a suite's function with the generated constructor of its inputs.
func Bind[T, I, R any](function func(*T, I) R, inputs func(*Scope) I) Bound[T, R] {
	return func(s *Scope) func(*T) R {
		in := inputs(s)
		return func(object *T) R { return function(object, in) }
	}
}

package table

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// Provision keeps remote resources for the objects of kind T, with a function
// that ensures them and one that deletes them. S is T's status and C a struct
// of children; either may be provision.None. It takes Class, Key, Finalizer,
// Follow, Concurrent, Sweep, GrantsAccess, Trim and Required. See docs/reference/provisioning.md.
func Provision[T, S, C, I, J any](
	_ func(context.Context, *provision.Request[T, S], I) (C, error),
	_ func(context.Context, *provision.Request[T, S], J) error,
	_ ...Option,
) Row {
	return Row{}
}

// Key has objects with equal keys share their remote resources. See also provision.Stay.
func Key[T, I any](func(*T, I) string) Option { return Option{} }

// Finalizer replaces the default, signalbox.dev/<suite>. Further names are
// never added, and are removed along with the first. "example.com/*" stands for
// all of a domain's, on the objects of the row's class.
func Finalizer(string, ...string) Option { return Option{} }

// Follow runs after each Ensure, and alone whenever what it read changes. It is
// for the part of a resource that changes often, and may set conditions on
// objects of a built-in kind U, or provision.None.
func Follow[T, S, I, U any](func(context.Context, *provision.Request[T, S], I) ([]provision.Condition[U], error)) Option {
	return Option{}
}

// Concurrent has Follow run on workers of its own, so that it never waits for
// an Ensure, even of its own key. What the two share then needs a lock.
var Concurrent Option

// Sweep lists what this installation has created, so that orphans can be deleted.
func Sweep[I any](func(context.Context, I) ([]provision.Remote, error)) Option { return Option{} }

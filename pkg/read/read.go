// Package read is how a suite's function sees the cluster. It names a Reader
// for each kind in its inputs struct, and the watches and RBAC grants follow.
//
// Every read is recorded, even one that finds nothing, and the function runs
// again when the answer changes. Results are shared: never change them.
package read

import "errors"

var (
	// ErrNotFound means that the object does not exist, or its kind is not served.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that there is no telling: the kind is forbidden,
	// switched off or failing. Whatever depends on the answer must fail closed.
	ErrUnavailable = errors.New("cannot be read")
	// ErrPending means that the answer is on its way. The function should carry
	// on, so that its other reads are fetched too; its result is thrown away.
	ErrPending = errors.New("not fetched yet")
)

// Reader reads the objects of one kind, which needs a row in the same suite.
type Reader[T any] interface {
	// Get takes an empty namespace for a cluster-scoped kind.
	Get(namespace, name string) (*T, error)
	// List returns a namespace's objects, or all for "", by namespace and name.
	List(namespace string) ([]*T, error)
	// Find is List for the objects that have the key in the index.
	Find(index *Index[T], namespace, key string) ([]*T, error)
	// Served is false if the cluster is known not to have the kind.
	Served() bool
}

// Optional is a Reader of a kind whose row may be in another suite. It gives
// ErrUnavailable when that suite is not running.
type Optional[T any] interface{ Reader[T] }

// Children is a Reader of the objects that the function's own row has made, for
// any parent. It needs no row of its own. children.OwnedBy tells whose one is.
type Children[T any] interface{ Reader[T] }

// Index finds objects by something other than their name. Declare it in a
// package variable; it is built when it is first used.
type Index[T any] struct {
	Keys func(*T) []string
}

// ByLabel indexes objects by the value of a label.
func ByLabel[T any, P interface {
	*T
	GetLabels() map[string]string
}](label string) *Index[T] {
	return &Index[T]{Keys: func(object *T) []string {
		if value, ok := P(object).GetLabels()[label]; ok {
			return []string{value}
		}
		return nil
	}}
}

// Memo keeps the results of [Shared]. Name it in an inputs struct to get one.
type Memo interface {
	Remember(key any, compute func() any) any
}

// Shared returns compute(key, inputs), computed once for all callers with an
// equal key. It is computed again when something that it read changes, and the
// callers run again only if the result then differs. Give each use its own key type.
func Shared[K comparable, I, V any](memo Memo, key K, inputs I, compute func(K, I) V) V {
	if memo == nil {
		return compute(key, inputs)
	}
	value, _ := memo.Remember(key, func() any { return compute(key, inputs) }).(V)
	return value
}

package lists

import (
	"maps"
	"slices"
)

// SortedKeys returns the keys in order.
func SortedKeys[K ~string | ~int32, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// SortedSet returns the values in order, without repeats.
func SortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// Without returns the elements of all that are not in some.
func Without[E comparable](all, some []E) []E {
	return slices.DeleteFunc(slices.Clone(all), func(e E) bool { return slices.Contains(some, e) })
}

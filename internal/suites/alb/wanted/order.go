package wanted

import (
	"cmp"
	"fmt"
	"slices"

	netv1 "k8s.io/api/networking/v1"
)

// Rules are in the AWS Load Balancer Controller's order, since users put a
// guard before what it guards: group.order, the Ingress's name, then as written.

// Rank is group.order as text that sorts, so that a rule's tag can keep it.
func (m *Member) Rank() string { return fmt.Sprintf("%04d", m.Order+maxOrder) }

// pathOrder returns the indexes of one entry's paths: Exact, Prefix from the longest, then the rest.
func pathOrder(paths []netv1.HTTPIngressPath) []int {
	place := func(path netv1.HTTPIngressPath) (kind, length int) {
		switch {
		case path.PathType == nil || *path.PathType == netv1.PathTypeImplementationSpecific:
			return 2, 0
		case *path.PathType == netv1.PathTypePrefix:
			return 1, len(path.Path)
		default:
			return 0, 0
		}
	}
	order := make([]int, len(paths))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		kindA, lengthA := place(paths[a])
		kindB, lengthB := place(paths[b])
		return cmp.Or(kindA-kindB, lengthB-lengthA)
	})
	return order
}

package alb

import (
	"cmp"
	"slices"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

// NamespacesToTrust lists the namespaces that --trusted-namespaces must name
// for each of the Ingresses of class alb to be allowed into its group.
func NamespacesToTrust(ingresses []*netv1.Ingress, classes []*netv1.IngressClass) (namespaces []string) {
	owners := map[string]string{}
	for _, ingress := range slices.SortedFunc(slices.Values(ingresses), byRightToGroup) {
		group := wanted.GroupOf(ingress)
		if !wanted.ValidGroupName.MatchString(group) || ingress.DeletionTimestamp != nil || !wanted.IsOurClass(wanted.ClassOf(ingress, classes)) {
			continue
		}
		owners[group] = cmp.Or(owners[group], ingress.Namespace)
		if owners[group] != ingress.Namespace {
			namespaces = append(namespaces, ingress.Namespace)
		}
	}
	return lists.SortedSet(namespaces)
}

// byRightToGroup puts first an Ingress that has an address: it is in its group already, and an older one cannot take that from it.
func byRightToGroup(a, b *netv1.Ingress) int {
	aHasAddress := len(a.Status.LoadBalancer.Ingress) > 0
	bHasAddress := len(b.Status.LoadBalancer.Ingress) > 0
	switch {
	case aHasAddress && !bHasAddress:
		return -1
	case bHasAddress && !aHasAddress:
		return 1
	default:
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	}
}

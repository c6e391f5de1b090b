// Package budget bounds, for the whole process, the memory, disk and CPU time that requests can use.
// Every use has an owner, and no owner can take all of a budget.
package budget

import "net/netip"

// Owner is who a cost falls on: a client of one namespace's routes. Either may be unknown.
type Owner struct {
	namespace string
	client    netip.Addr
}

// ipv6Subscriber is the length of the prefix that one IPv6 subscriber can choose addresses from.
const ipv6Subscriber = 64

// OwnerOf takes an empty namespace for a request that has no route yet.
func OwnerOf(namespace string, client netip.Addr) Owner {
	if client.Is6() {
		network, _ := client.Prefix(ipv6Subscriber) // Every IPv6 address has one.
		client = network.Addr()
	}
	return Owner{namespace: namespace, client: client}
}

// tenant is the owner that shares a budget with other tenants: the namespace, or without one the client itself.
func (o Owner) tenant() Owner {
	if o.namespace == "" {
		return o
	}
	return Owner{namespace: o.namespace}
}

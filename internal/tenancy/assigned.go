package tenancy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// AssignedHosts is the value of --host-owners: the namespace of each host or "*.suffix".
type AssignedHosts map[string]string

// OwnerOf returns the namespace of the narrowest entry that covers a host or wildcard, or "".
func (a AssignedHosts) OwnerOf(host string) string {
	if len(a) == 0 {
		return ""
	}
	namespace := a[host]
	for namespace == "" && strings.Contains(host, ".") {
		_, host, _ = strings.Cut(host, ".")
		namespace = a["*."+host]
	}
	return namespace
}

// String is the flag's text.
func (a *AssignedHosts) String() string {
	var entries []string
	for _, host := range slices.Sorted(maps.Keys(*a)) {
		entries = append(entries, host+"="+(*a)[host])
	}
	return strings.Join(entries, ",")
}

// Type names the flag's value in help.
func (*AssignedHosts) Type() string { return "host=namespace" }

// Set adds the entries of a comma-separated list.
func (a *AssignedHosts) Set(text string) error {
	if *a == nil {
		*a = AssignedHosts{}
	}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		host, namespace, _ := strings.Cut(entry, "=")
		host, namespace = strings.ToLower(strings.TrimSpace(host)), strings.TrimSpace(namespace)
		if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 || len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not a host with its namespace; write shop.example.com=shop or *.example.com=shop, and separate entries with commas", entry)
		}
		if other := (*a)[host]; other != "" && other != namespace {
			return fmt.Errorf("%s is given to both %s and %s; keep one", host, other, namespace)
		}
		(*a)[host] = namespace
	}
	return nil
}

package alb

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

const (
	tagPrefix = "signalbox.dev/"
	// These three prove that a resource is a stack's.
	tagCluster = tagPrefix + "cluster"
	tagVPC     = tagPrefix + "vpc"
	tagStack   = tagPrefix + "stack"
	// tagOwner names the namespace that a group belongs to. tagKept, before a number, lists [ownership.kept].
	tagOwner = tagPrefix + "owner"
	tagKept  = tagPrefix + "kept-members/"
	// tagHeldUntil is when a group whose owner has no Ingress left becomes free.
	tagHeldUntil = tagPrefix + "held-until"
	// tagNamespaces has a digest of each other namespace that has a member, since one that only gives settings leaves no rule.
	tagNamespaces = tagPrefix + "namespaces"
	// tagIngress names whose rule, default action or target group it is.
	tagIngress = tagPrefix + "ingress"
	// tagName has the name that we would have given to a resource that was taken over.
	tagName = tagPrefix + "name"
	// tagTakingOver is on a load balancer until all of its stack has our tags.
	tagTakingOver = tagPrefix + "taking-over"
	// tagBackend marks a security group that load balancers share.
	tagBackend = tagPrefix + "backend"
	// tagShield is on a load balancer that may have a protection to delete with it.
	tagShield = tagPrefix + "shield"
	// tagRank is a rule's group.order, or sslRedirect on a listener that only redirects.
	tagRank = tagPrefix + "rank"
	// tagSecret changes with an OIDC client's Secret, whose value AWS does not show.
	tagSecret = tagPrefix + "secret-version"
	// These say where a target group's targets come from.
	tagService    = tagPrefix + "service"
	tagPort       = tagPrefix + "service-port"
	tagNodeLabels = tagPrefix + "node-labels"
	// tagUserTags has a digest of each key that an annotation set, so that only those are ever removed.
	tagUserTags = tagPrefix + "user-tags"
	// tagAttribute, before an attribute's name, has its value from before an annotation set it.
	tagAttribute = tagPrefix + "was/"

	clusterTagPrefix = "kubernetes.io/cluster/"
	maxTagValue      = 256
	tagDigestLength  = 6
)

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

func digest(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:length]
}

// fitTag shortens a key to what a tag can hold.
func fitTag(key string) string {
	if len(key) <= maxTagValue {
		return key
	}
	return key[:maxTagValue-17] + "_" + digest(16, key)
}

func idOf(object metav1.Object) string { return fitTag(provision.OwnKey(object)) }

// nameFor makes a name of at most 32 characters from "namespace/name" or a group's name.
func (a *Account) nameFor(readable string, identity ...string) string {
	parts, room := strings.SplitN(readable, "/", 2), 17
	if len(parts) > 1 {
		room = 8
	}
	for i, part := range parts {
		part = notAlphanumeric.ReplaceAllString(part, "")
		parts[i] = part[:min(len(part), room)]
	}
	return "k8s-" + strings.Join(parts, "-") + "-" + digest(10, append([]string{"signalbox", a.Cluster, a.VPC, readable}, identity...)...)
}

func (a *Account) clusterTags() cloud.Tags { return cloud.Tags{tagCluster: a.Cluster, tagVPC: a.VPC} }

func (a *Account) stackTags(key string) cloud.Tags {
	return merged(a.clusterTags(), cloud.Tags{tagStack: key})
}

func hasAll(tags, wanted cloud.Tags) bool {
	for key, value := range wanted {
		if tags[key] != value {
			return false
		}
	}
	return true
}

// merged leaves out our own tags that have no value.
func merged(sets ...cloud.Tags) cloud.Tags {
	all := cloud.Tags{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	maps.DeleteFunc(all, func(key, value string) bool { return value == "" && strings.HasPrefix(key, tagPrefix) })
	return all
}

// userTags returns an annotation's tags with the record of their keys.
func userTags(tags cloud.Tags) cloud.Tags {
	var digests []string
	for _, key := range sortedKeys(tags) {
		digests = append(digests, digest(tagDigestLength, key))
	}
	return merged(tags, cloud.Tags{tagUserTags: strings.Join(digests, " ")})
}

// userTagsOn returns the tags of a resource that an annotation set.
func userTagsOn(tags cloud.Tags) cloud.Tags {
	digests, set := strings.Fields(tags[tagUserTags]), maps.Clone(tags)
	maps.DeleteFunc(set, func(key, _ string) bool { return !slices.Contains(digests, digest(tagDigestLength, key)) })
	return set
}

// tagChanges never removes a tag that somebody else put there.
func tagChanges(have, want cloud.Tags) (add cloud.Tags, remove []string) {
	add = maps.Clone(want)
	maps.DeleteFunc(add, func(key, value string) bool {
		current, ok := have[key]
		return ok && current == value
	})
	annotated := userTagsOn(have)
	for _, key := range sortedKeys(have) {
		_, wanted := want[key]
		_, ours := annotated[key]
		if !wanted && (ours || strings.HasPrefix(key, tagPrefix) && !strings.HasPrefix(key, tagAttribute) && key != tagName) {
			remove = append(remove, key)
		}
	}
	return add, remove
}

func tagFilters(tags cloud.Tags) map[string][]string {
	filters := map[string][]string{}
	for key, value := range tags {
		filters["tag:"+key] = []string{value}
	}
	return filters
}

func sortedKeys[K ~string | ~int32, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// without returns the elements of all that are not in some.
func without[E comparable](all, some []E) []E {
	return slices.DeleteFunc(slices.Clone(all), func(e E) bool { return slices.Contains(some, e) })
}

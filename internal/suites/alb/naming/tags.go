package naming

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
)

// The tags on resources in AWS. They are a stored format.
const (
	tagPrefix = "signalbox.dev/"
	// These three prove that a resource is a stack's.
	TagCluster = tagPrefix + "cluster"
	TagVPC     = tagPrefix + "vpc"
	TagStack   = tagPrefix + "stack"
	// TagOwner names the namespace that a group belongs to. TagKept, before a number, lists
	// the members from other namespaces that were served before the group had an owner.
	TagOwner = tagPrefix + "owner"
	TagKept  = tagPrefix + "kept-members/"
	// TagHeldUntil is when a group whose owner has no Ingress left becomes free.
	TagHeldUntil = tagPrefix + "held-until"
	// TagNamespaces has a digest of each other namespace that has a member, since one that only gives settings leaves no rule.
	TagNamespaces = tagPrefix + "namespaces"
	// TagIngress names whose rule, default action or target group it is.
	TagIngress = tagPrefix + "ingress"
	// TagName has the name that we would have given to a resource that was taken over.
	TagName = tagPrefix + "name"
	// TagTakingOver is on a load balancer until all of its stack has our tags.
	TagTakingOver = tagPrefix + "taking-over"
	// TagBackend marks a security group that load balancers share.
	TagBackend = tagPrefix + "backend"
	// TagShield is on a load balancer that may have a protection to delete with it.
	TagShield = tagPrefix + "shield"
	// TagRank is a rule's group.order, or "ssl-redirect" on a listener that only redirects.
	TagRank = tagPrefix + "rank"
	// TagSecret changes with an OIDC client's Secret, whose value AWS does not show.
	TagSecret = tagPrefix + "secret-version"
	// These say where a target group's targets come from.
	TagService    = tagPrefix + "service"
	TagPort       = tagPrefix + "service-port"
	TagNodeLabels = tagPrefix + "node-labels"
	// tagUserTags has a digest of each key that an annotation set, so that only those are ever removed.
	tagUserTags = tagPrefix + "user-tags"
	// TagAttribute, before an attribute's name, has its value from before an annotation set it.
	TagAttribute = tagPrefix + "was/"

	ClusterTagPrefix = "kubernetes.io/cluster/"
	MaxTagValue      = 256
	TagDigestLength  = 6
)

// HasAll reports whether tags has each of the wanted ones, with the same value.
func HasAll(tags, wanted cloud.Tags) bool {
	for key, value := range wanted {
		if tags[key] != value {
			return false
		}
	}
	return true
}

// Merged joins sets of tags, with later ones winning. It leaves out our own tags that have no value.
func Merged(sets ...cloud.Tags) cloud.Tags {
	all := cloud.Tags{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	maps.DeleteFunc(all, func(key, value string) bool { return value == "" && strings.HasPrefix(key, tagPrefix) })
	return all
}

// UserTags returns an annotation's tags with the record of their keys.
func UserTags(tags cloud.Tags) cloud.Tags {
	var digests []string
	for _, key := range lists.SortedKeys(tags) {
		digests = append(digests, Digest(TagDigestLength, key))
	}
	return Merged(tags, cloud.Tags{tagUserTags: strings.Join(digests, " ")})
}

// UserTagsOn returns the tags of a resource that an annotation set.
func UserTagsOn(tags cloud.Tags) cloud.Tags {
	digests := strings.Fields(tags[tagUserTags])
	set := maps.Clone(tags)
	maps.DeleteFunc(set, func(key, _ string) bool { return !slices.Contains(digests, Digest(TagDigestLength, key)) })
	return set
}

// isPlannedTag is true for our own tags, but for those that record something that a plan does not know.
func isPlannedTag(key string) bool {
	isRecord := strings.HasPrefix(key, TagAttribute) || key == TagName
	return strings.HasPrefix(key, tagPrefix) && !isRecord
}

// TagChanges says how to get from one set of tags to another. It never removes a tag that somebody else put there.
func TagChanges(have, want cloud.Tags) (add cloud.Tags, remove []string) {
	add = maps.Clone(want)
	maps.DeleteFunc(add, func(key, value string) bool {
		current, ok := have[key]
		return ok && current == value
	})
	annotated := UserTagsOn(have)
	for _, key := range lists.SortedKeys(have) {
		_, wanted := want[key]
		_, ours := annotated[key]
		if !wanted && (ours || isPlannedTag(key)) {
			remove = append(remove, key)
		}
	}
	return add, remove
}

// TagFilters returns the EC2 filters that match resources with all the tags.
func TagFilters(tags cloud.Tags) map[string][]string {
	filters := map[string][]string{}
	for key, value := range tags {
		filters["tag:"+key] = []string{value}
	}
	return filters
}

// TagText matches what AWS allows in a tag.
var TagText = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]*$`)

var reservedTags = []string{tagPrefix, "aws:", "elbv2.k8s.aws/", "ingress.k8s.aws/", "service.k8s.aws/", ClusterTagPrefix}

// CheckTags says why resources cannot be given the tags.
func CheckTags(tags cloud.Tags) error {
	if len(tags) > maxUserTags {
		return fmt.Errorf("there are %d tags, and %d are allowed", len(tags), maxUserTags)
	}
	for _, key := range lists.SortedKeys(tags) {
		isReserved := slices.ContainsFunc(reservedTags, func(reserved string) bool { return strings.HasPrefix(strings.ToLower(key), reserved) })
		fits := key != "" && len(key) <= maxTagKey && len(tags[key]) <= MaxTagValue
		switch {
		case isReserved:
			return fmt.Errorf("the tag %q marks ownership, and is reserved", key)
		case !fits || !TagText.MatchString(key+tags[key]):
			return fmt.Errorf("the tag %q is not of letters, digits, spaces and _.:/=+-@, up to 128 for a key and 256 for a value", key)
		}
	}
	return nil
}

const (
	maxUserTags = 30
	maxTagKey   = 128
)

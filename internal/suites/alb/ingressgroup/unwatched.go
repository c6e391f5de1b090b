package ingressgroup

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// A group can have members in namespaces that are no longer watched. They cannot be read, so what they have stays.

const (
	// manyNamespaces stands for more than a tag can list.
	manyNamespaces = "many"
)

// UnwatchedMembers returns a held member for each Ingress out of view that has rules or a target group. One
// more stands for those that only give settings.
func (g *Group) UnwatchedMembers() (members []*wanted.Member) {
	if g.Watched.All() || g.Balancer == nil {
		return nil
	}
	add := func(id string) {
		m := wanted.NewMember(id, new(report.Findings))
		m.Held = true
		m.Unseen = true
		m.PortsUnknown = true
		members = append(members, m)
	}
	for _, id := range g.ServedIngresses() {
		namespace, _, _ := strings.Cut(id, "/")
		if !g.Watched.Has(namespace) && !strings.HasSuffix(id, naming.ClaimSuffix) {
			add(id)
		}
	}
	if len(g.unwatchedNamespaces()) > 0 {
		add("of an unwatched namespace")
	}
	return members
}

// unwatchedNamespaces returns the entries of the load balancer's TagNamespaces that are not those of a watched one.
func (g *Group) unwatchedNamespaces() []string {
	if g.Watched.All() || g.Balancer == nil {
		return nil
	}
	recorded := strings.Fields(g.Balancer.Tags[naming.TagNamespaces])
	if owner := g.Balancer.Tags[naming.TagOwner]; owner != "" {
		recorded = append(recorded, naming.Digest(naming.TagDigestLength, owner))
	}
	for _, namespace := range g.Watched {
		recorded = lists.Without(recorded, []string{naming.Digest(naming.TagDigestLength, namespace)})
	}
	return recorded
}

// memberNamespaces is the value of TagNamespaces. It leaves out the owner, which has a tag of its own.
func (g *Group) memberNamespaces() string {
	digests := g.unwatchedNamespaces()
	for _, m := range g.Allowed {
		digests = append(digests, naming.Digest(naming.TagDigestLength, m.Object.Namespace))
	}
	if g.Owner.Namespace == "" {
		return ""
	}
	text := strings.Join(lists.Without(lists.SortedSet(digests), []string{naming.Digest(naming.TagDigestLength, g.Owner.Namespace)}), " ")
	if len(text) > naming.MaxTagValue || slices.Contains(digests, manyNamespaces) {
		return manyNamespaces
	}
	return text
}

// WarnOfUnwatchedMembers tells each allowed member that some of the group is out of view.
func (g *Group) WarnOfUnwatchedMembers() {
	for _, m := range g.Allowed {
		m.Findings.Add(report.Warnf("MembersNotWatched", annotation.Field(annotation.GroupName),
			"the group has members in a namespace that is not watched, so their rules stay, and so does each setting that no watched member gives").
			Fix("add their namespaces to --watch-namespace"))
	}
}

// OwnerTags returns the tags that record the group's owner, and the other namespaces that have members.
func (g *Group) OwnerTags() cloud.Tags {
	o := g.Owner
	o.others = g.memberNamespaces()
	return o.Tags()
}

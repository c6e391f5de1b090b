package alb

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// A group can have members in namespaces that are no longer watched. They cannot be read, so what they have stays.

const (
	claimSuffix = ":claim"
	// manyNamespaces stands for more than a tag can list.
	manyNamespaces = "many"
)

// unwatchedMembers returns a held member for each Ingress out of view that has rules or a target group. One
// more stands for those that only give settings.
func (p *ingressPass) unwatchedMembers() (members []*member) {
	if p.Watched.All() || p.balancer == nil {
		return nil
	}
	add := func(id string) {
		m := newMember(subject{id, new(report.Findings)})
		m.held, m.unseen, m.portsUnknown = true, true, true
		members = append(members, m)
	}
	for _, id := range p.servedIngresses() {
		namespace, _, _ := strings.Cut(id, "/")
		if !p.Watched.Has(namespace) && !strings.HasSuffix(id, claimSuffix) {
			add(id)
		}
	}
	if len(p.unwatchedNamespaces()) > 0 {
		add("of an unwatched namespace")
	}
	return members
}

// unwatchedNamespaces returns the entries of the load balancer's tagNamespaces that are not those of a watched one.
func (p *ingressPass) unwatchedNamespaces() []string {
	if p.Watched.All() || p.balancer == nil {
		return nil
	}
	recorded := strings.Fields(p.balancer.tags[tagNamespaces])
	if owner := p.balancer.tags[tagOwner]; owner != "" {
		recorded = append(recorded, digest(tagDigestLength, owner))
	}
	for _, namespace := range p.Watched {
		recorded = without(recorded, []string{digest(tagDigestLength, namespace)})
	}
	return recorded
}

// memberNamespaces is the value of tagNamespaces. It leaves out the owner, which has a tag of its own.
func (p *ingressPass) memberNamespaces() string {
	digests := p.unwatchedNamespaces()
	for _, m := range p.allowed {
		digests = append(digests, digest(tagDigestLength, m.Object.Namespace))
	}
	if p.owner.namespace == "" {
		return ""
	}
	text := strings.Join(without(sortedSet(digests), []string{digest(tagDigestLength, p.owner.namespace)}), " ")
	if len(text) > maxTagValue || slices.Contains(digests, manyNamespaces) {
		return manyNamespaces
	}
	return text
}

func (p *ingressPass) warnOfUnwatchedMembers() {
	for _, m := range p.allowed {
		m.Findings.Add(report.Warnf("MembersNotWatched", field(groupName),
			"the group has members in a namespace that is not watched, so their rules stay, and so does each setting that no watched member gives").
			Fix("add their namespaces to --watch-namespace"))
	}
}

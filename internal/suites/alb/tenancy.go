package alb

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	reasonNotAllowed = "GroupNotAllowed"
	// keptDigestLength is too long for a tenant to find a name that collides.
	keptDigestLength = 16
	keptPerTag       = maxTagValue / (keptDigestLength + 1)
)

var ingressesByGroup = &read.Index[netv1.Ingress]{Keys: func(ingress *netv1.Ingress) []string {
	if group := groupOf(ingress); group != "" {
		return []string{group}
	}
	return nil
}}

func groupOf(ingress *netv1.Ingress) string { return ingress.Annotations[prefix+groupName] }

func notAllowed(ingress *netv1.Ingress) report.Finding {
	return report.Refusef(reasonNotAllowed, field(groupName), "the group %q belongs to another namespace or class", groupOf(ingress)).
		Fix("use another group, or %s", tenancy.Remedy(ingress.Namespace))
}

// NamespacesToTrust lists the namespaces that --trusted-namespaces must name
// for each of the Ingresses of class alb to be allowed into its group.
func NamespacesToTrust(ingresses []*netv1.Ingress, classes []*netv1.IngressClass) (namespaces []string) {
	// One that has an address is in its group already, and an older one cannot take that from it.
	hasAddress := func(ingress *netv1.Ingress) int { return min(len(ingress.Status.LoadBalancer.Ingress), 1) }
	owners := map[string]string{}
	for _, ingress := range slices.SortedFunc(slices.Values(ingresses), func(a, b *netv1.Ingress) int {
		return cmp.Or(hasAddress(b)-hasAddress(a), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	}) {
		group := groupOf(ingress)
		if !GroupName.MatchString(group) || ingress.DeletionTimestamp != nil || !isOurClass(classOf(ingress, classes)) {
			continue
		}
		if owners[group] = cmp.Or(owners[group], ingress.Namespace); owners[group] != ingress.Namespace {
			namespaces = append(namespaces, ingress.Namespace)
		}
	}
	return sortedSet(namespaces)
}

// takenByOthers reports whether statuses show only other namespaces on the group's load balancer. It
// lets an Ingress keep the load balancer that it has. It admits nobody: [ingressPass.checkTenancy] does that.
func (in ClassInputs) takenByOthers(ingress *netv1.Ingress, group string) (taken bool) {
	all, _ := in.Ingresses.Find(ingressesByGroup, "", group) // The runtime sees a failed read.
	names := []string{in.Account.nameFor(group)}
	for _, other := range all {
		if name := strings.TrimSpace(other.Annotations[prefix+balancerName]); name != "" && idOf(other) != idOf(ingress) {
			names = append(names, strings.ToLower(name))
		}
	}
	for _, other := range all {
		if slices.ContainsFunc(other.Status.LoadBalancer.Ingress, func(address netv1.IngressLoadBalancerIngress) bool {
			host := strings.TrimPrefix(address.Hostname, "internal-")
			return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(host, name+"-") })
		}) {
			if in.Account.Trusted.Allows(ingress.Namespace, other.Namespace) {
				return false
			}
			taken = true
		}
	}
	return taken
}

// ownership says whose a group is. It is kept in AWS, since tenants can write anything on their Ingresses.
type ownership struct {
	namespace string
	// kept has digests of the members from other namespaces that were served before the group had an owner.
	kept []string
	// heldUntil is zero while the owner has a member.
	heldUntil time.Time
	// others is the value of tagNamespaces.
	others string
}

func keptDigest(ingress *netv1.Ingress) string { return digest(keptDigestLength, idOf(ingress)) }

func (o ownership) keeps(ingress *netv1.Ingress) bool {
	return slices.Contains(o.kept, keptDigest(ingress))
}

func (o ownership) tags() cloud.Tags {
	tags := cloud.Tags{tagOwner: o.namespace, tagNamespaces: o.others}
	if !o.heldUntil.IsZero() {
		tags[tagHeldUntil] = o.heldUntil.UTC().Format(time.RFC3339)
	}
	for i, some := range slices.Collect(slices.Chunk(sortedSet(o.kept), keptPerTag)) {
		tags[tagKept+strconv.Itoa(i)] = strings.Join(some, " ")
	}
	return merged(tags)
}

// recordedOwnership has no namespace if the stack has no record.
func (s *stack) recordedOwnership() (o ownership) {
	var tags cloud.Tags
	if s.balancer != nil && s.balancer.tags[tagOwner] != "" {
		tags = s.balancer.tags
	} else if s.securityGroup != nil {
		tags = s.securityGroup.Tags
	}
	for key, value := range tags {
		if strings.HasPrefix(key, tagKept) {
			o.kept = append(o.kept, strings.Fields(value)...)
		}
	}
	o.namespace = tags[tagOwner]
	o.heldUntil, _ = time.Parse(time.RFC3339, tags[tagHeldUntil]) // Without the tag there is no hold.
	return o
}

// servedIngresses lists those that have a rule, a default action or a target group.
func (s *stack) servedIngresses() (ids []string) {
	for _, g := range s.targetGroups {
		ids = append(ids, g.tags[tagIngress])
	}
	for _, l := range s.listeners {
		ids = append(ids, l.tags[tagIngress])
		for _, r := range l.rules {
			ids = append(ids, r.tags[tagIngress])
		}
	}
	return without(sortedSet(ids), []string{""})
}

// servedWithoutRules finds, by its status, a member that leaves no trace in AWS though its settings count.
func (s *stack) servedWithoutRules(ingress *netv1.Ingress) bool {
	if s.balancer == nil || !slices.ContainsFunc(ingress.Status.LoadBalancer.Ingress, func(address netv1.IngressLoadBalancerIngress) bool {
		return strings.EqualFold(address.Hostname, aws.ToString(s.balancer.DNSName))
	}) {
		return false
	}
	// The rules of AWS's controller do not say whose they are.
	if s.takingOver || ingress.Spec.DefaultBackend == nil && !slices.ContainsFunc(ingress.Spec.Rules, func(rule netv1.IngressRule) bool { return rule.HTTP != nil }) {
		return true
	}
	m := ingressMember(&object{Object: ingress})
	m.readListeners()
	return !slices.ContainsFunc(sortedKeys(m.ports), func(port int32) bool {
		return s.listeners[port] == nil || s.listeners[port].tags[tagRank] != sslRedirect
	})
}

func (p *ingressPass) currentOwnership() ownership {
	recorded, remembered := p.recordedOwnership(), p.rememberedOwner(p.key)
	// With no load balancer, a record whose hold has ended stands for nothing.
	hasEnded := p.balancer == nil && !recorded.heldUntil.IsZero() && !recorded.isHeld()
	switch {
	case recorded.namespace != "" && !hasEnded:
		return recorded
	case remembered.namespace != "":
		return remembered
	default:
		return p.inferOwnership()
	}
}

// inferOwnership is for a stack with no record. All that it serves stay, and the oldest of them has it.
func (p *ingressPass) inferOwnership() (o ownership) {
	served, remembered, oldest := p.servedIngresses(), "", ""
	for _, m := range p.everyone() {
		if slices.Contains(served, idOf(m.Object)) || p.servedWithoutRules(m.Object) {
			o.namespace, o.kept = cmp.Or(o.namespace, m.Object.Namespace), append(o.kept, keptDigest(m.Object))
		}
		if oldest = cmp.Or(oldest, m.Object.Namespace); m.Object.Namespace == p.memory.owner {
			remembered = p.memory.owner
		}
	}
	if o.namespace == "" && len(served) > 0 {
		o.namespace, _, _ = strings.Cut(served[0], "/")
	}
	o.namespace = cmp.Or(o.namespace, remembered, oldest)
	return o
}

// checkTenancy sets the owner, and who is allowed among the members and those leaving. The others are told.
// A class admits its own Ingresses to the group that it names, and reserves it for them.
func (p *ingressPass) checkTenancy(byClass []*object, reserved bool) {
	var o ownership
	allowed := func(m *object) bool { return idOf(m.Object) == p.key }
	if !strings.Contains(p.key, "/") {
		o = p.currentOwnership()
		served := p.servedIngresses()
		allowed = func(m *object) bool {
			if slices.Contains(byClass, m) {
				return true
			}
			if reserved && !slices.Contains(served, idOf(m.Object)) && !p.servedWithoutRules(m.Object) {
				return p.Trusted.Allows(m.Object.Namespace, "")
			}
			return p.Trusted.Allows(m.Object.Namespace, o.namespace) || o.keeps(m.Object)
		}
	}
	p.leaving = slices.DeleteFunc(slices.Clone(p.Leaving), func(m *object) bool { return !allowed(m) })
	ownerIsPresent := !p.Watched.Has(o.namespace) || slices.ContainsFunc(p.Members, func(m *object) bool { return m.Object.Namespace == o.namespace && allowed(m) })
	heir := slices.IndexFunc(p.Members, allowed)
	switch {
	case o.namespace == "" || ownerIsPresent:
		o.heldUntil = time.Time{}
	case p.holdGroup(&o):
	case heir >= 0:
		// The group passes to the oldest member that the owner had let in.
		o.namespace, o.heldUntil = p.Members[heir].Object.Namespace, time.Time{}
	}
	p.owner, p.memory.owner = ownership{namespace: o.namespace, heldUntil: o.heldUntil}, o.namespace
	if len(p.unwatchedMembers()) > 0 {
		p.owner.kept = o.kept
	}
	for _, m := range p.Members {
		if !allowed(m) {
			m.Findings.Add(notAllowed(m.Object))
			continue
		}
		p.allowed = append(p.allowed, m)
		if namespace := m.Object.Namespace; o.keeps(m.Object) && !slices.Contains(byClass, m) && !p.Trusted.Allows(namespace, o.namespace) {
			p.owner.kept = append(p.owner.kept, keptDigest(m.Object))
			m.Findings.Add(report.Warnf("GroupShared", field(groupName), "the group belongs to namespace %s; this Ingress stays in it, but could not join again", o.namespace).
				Fix("%s", tenancy.Remedy(namespace)))
		}
	}
}

package ingressgroup

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

const (
	// keptDigestLength is too long for a tenant to find a name that collides.
	keptDigestLength = 16
	keptPerTag       = naming.MaxTagValue / (keptDigestLength + 1)
)

// ownership says whose a group is. It is kept in AWS, since tenants can write anything on their Ingresses.
type ownership struct {
	Namespace string
	// kept has digests of the members from other namespaces that were served before the group had an owner.
	kept []string
	// heldUntil is zero while the owner has a member.
	heldUntil time.Time
	// others is the value of TagNamespaces.
	others string
}

func keptDigest(ingress *netv1.Ingress) string {
	return naming.Digest(keptDigestLength, naming.IDOf(ingress))
}

func (o ownership) keeps(ingress *netv1.Ingress) bool {
	return slices.Contains(o.kept, keptDigest(ingress))
}

// Tags returns the record that is kept in AWS.
func (o ownership) Tags() cloud.Tags {
	tags := cloud.Tags{naming.TagOwner: o.Namespace, naming.TagNamespaces: o.others}
	if !o.heldUntil.IsZero() {
		tags[naming.TagHeldUntil] = o.heldUntil.UTC().Format(time.RFC3339)
	}
	for i, some := range slices.Collect(slices.Chunk(lists.SortedSet(o.kept), keptPerTag)) {
		tags[naming.TagKept+strconv.Itoa(i)] = strings.Join(some, " ")
	}
	return naming.Merged(tags)
}

// RecordedOwnership has no namespace if the stack has no record.
func (g *Group) RecordedOwnership() (o ownership) {
	var tags cloud.Tags
	if g.Balancer != nil && g.Balancer.Tags[naming.TagOwner] != "" {
		tags = g.Balancer.Tags
	} else if g.SecurityGroup != nil {
		tags = g.SecurityGroup.Tags
	}
	for key, value := range tags {
		if strings.HasPrefix(key, naming.TagKept) {
			o.kept = append(o.kept, strings.Fields(value)...)
		}
	}
	o.Namespace = tags[naming.TagOwner]
	o.heldUntil, _ = time.Parse(time.RFC3339, tags[naming.TagHeldUntil]) // Without the tag there is no hold.
	return o
}

// servedWithoutRules finds, by its status, a member that leaves no trace in AWS though its settings count.
func (g *Group) servedWithoutRules(ingress *netv1.Ingress) bool {
	if g.Balancer == nil {
		return false
	}
	hasOurAddress := slices.ContainsFunc(ingress.Status.LoadBalancer.Ingress, func(address netv1.IngressLoadBalancerIngress) bool {
		return strings.EqualFold(address.Hostname, aws.ToString(g.Balancer.DNSName))
	})
	if !hasOurAddress {
		return false
	}
	// The rules of AWS's controller do not say whose they are.
	if g.TakingOver {
		return true
	}
	hasPaths := slices.ContainsFunc(ingress.Spec.Rules, func(r netv1.IngressRule) bool { return r.HTTP != nil })
	if !hasPaths && ingress.Spec.DefaultBackend == nil {
		return true
	}
	// A listener that only redirects has nobody's rules.
	for _, port := range wanted.PortsOf(ingress) {
		l := g.Listeners[port]
		if l == nil || l.Tags[naming.TagRank] != annotation.SSLRedirect {
			return false
		}
	}
	return true
}

func (g *Group) currentOwnership() ownership {
	recorded := g.RecordedOwnership()
	remembered := g.Holds.remembered(g.Key)
	// With no load balancer, a record whose hold has ended stands for nothing.
	hasEnded := g.Balancer == nil && !recorded.heldUntil.IsZero() && !recorded.IsHeld()
	switch {
	case recorded.Namespace != "" && !hasEnded:
		return recorded
	case remembered.Namespace != "":
		return remembered
	default:
		return g.inferOwnership()
	}
}

// inferOwnership is for a stack with no record. All Ingresses that it serves stay in it, and the oldest one's namespace owns it.
func (g *Group) inferOwnership() (o ownership) {
	served := g.ServedIngresses()
	remembered := ""
	oldest := ""
	for _, m := range g.everyone() {
		if slices.Contains(served, naming.IDOf(m.Object)) || g.servedWithoutRules(m.Object) {
			o.Namespace = cmp.Or(o.Namespace, m.Object.Namespace)
			o.kept = append(o.kept, keptDigest(m.Object))
		}
		oldest = cmp.Or(oldest, m.Object.Namespace)
		if m.Object.Namespace == g.LastOwner {
			remembered = g.LastOwner
		}
	}
	if o.Namespace == "" && len(served) > 0 {
		o.Namespace, _, _ = strings.Cut(served[0], "/")
	}
	o.Namespace = cmp.Or(o.Namespace, remembered, oldest)
	return o
}

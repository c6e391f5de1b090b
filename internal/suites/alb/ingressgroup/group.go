package ingressgroup

import (
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Group is the Ingresses of one key, beside what AWS has for them.
type Group struct {
	*pass.Pass
	*stack.Stack
	Key              string
	Members, Leaving []*wanted.Ingress
	// Holds is shared by all groups.
	Holds *Holds
	// LastOwner is the owner that the last pass found. It stands in for the tag while the group has nothing in AWS.
	LastOwner string

	// Admit sets the rest.
	Owner ownership
	// Allowed are the Members that have a right to the stack.
	Allowed []*wanted.Ingress
	// AllowedLeaving are those of Leaving that had one.
	AllowedLeaving []*wanted.Ingress
}

func (g *Group) everyone() []*wanted.Ingress { return slices.Concat(g.Members, g.Leaving) }

// ClassClaims is what IngressClasses say about a group.
type ClassClaims struct {
	// Admitted are the Ingresses whose class puts them in the group.
	Admitted []*wanted.Ingress
	// Reserved is true if some class names the group, which keeps it for that class's Ingresses.
	Reserved bool
}

// Admit sets the owner, and who is allowed among the members and those leaving. The others are told.
func (g *Group) Admit(claims ClassClaims) {
	var o ownership
	if g.isNamedGroup() {
		o = g.currentOwnership()
	}
	served := g.ServedIngresses()
	allowed := func(m *wanted.Ingress) bool { return g.allows(m, o, claims, served) }
	for _, m := range g.Leaving {
		if allowed(m) {
			g.AllowedLeaving = append(g.AllowedLeaving, m)
		}
	}
	o = g.nextOwnership(o, allowed)
	g.Owner = ownership{Namespace: o.Namespace, heldUntil: o.heldUntil}
	if len(g.UnwatchedMembers()) > 0 {
		g.Owner.kept = o.kept
	}
	for _, m := range g.Members {
		if !allowed(m) {
			m.Findings.Add(wanted.NotAllowed(m.Object))
			continue
		}
		g.Allowed = append(g.Allowed, m)
		namespace := m.Object.Namespace
		couldJoin := slices.Contains(claims.Admitted, m) || g.Trusted.Allows(namespace, o.Namespace)
		if o.keeps(m.Object) && !couldJoin {
			g.Owner.kept = append(g.Owner.kept, keptDigest(m.Object))
			m.Findings.Add(report.Warnf("GroupShared", annotation.Field(annotation.GroupName), "the group belongs to namespace %s; this Ingress stays in it, but could not join again", o.Namespace).
				Fix("%s", tenancy.Remedy(namespace)))
		}
	}
}

// isNamedGroup is false for the key of one Ingress, which is "namespace/name".
func (g *Group) isNamedGroup() bool { return !strings.Contains(g.Key, "/") }

// allows reports whether an Ingress has a right to the stack. served lists those that have something in it.
func (g *Group) allows(m *wanted.Ingress, o ownership, claims ClassClaims, served []string) bool {
	if !g.isNamedGroup() {
		return naming.IDOf(m.Object) == g.Key
	}
	if slices.Contains(claims.Admitted, m) {
		return true
	}
	if claims.Reserved {
		isServed := slices.Contains(served, naming.IDOf(m.Object)) || g.servedWithoutRules(m.Object)
		if !isServed {
			return g.Trusted.Allows(m.Object.Namespace, "")
		}
	}
	return g.Trusted.Allows(m.Object.Namespace, o.Namespace) || o.keeps(m.Object)
}

// nextOwnership holds a group whose owner has no member left, and passes it on once that hold has ended.
func (g *Group) nextOwnership(o ownership, allowed func(*wanted.Ingress) bool) ownership {
	hasMember := slices.ContainsFunc(g.Members, func(m *wanted.Ingress) bool { return m.Object.Namespace == o.Namespace && allowed(m) })
	outOfView := !g.Watched.Has(o.Namespace)
	if o.Namespace == "" || hasMember || outOfView {
		o.heldUntil = time.Time{}
		return o
	}
	if o.heldUntil.IsZero() && g.Hold > 0 {
		o.heldUntil = time.Now().Add(g.Hold + time.Second).Truncate(time.Second)
	}
	if left := time.Until(o.heldUntil); left > 0 {
		g.RecheckAfter(left)
		return o
	}
	// The group passes to the oldest member that the owner had let in.
	if heir := slices.IndexFunc(g.Members, allowed); heir >= 0 {
		o.Namespace = g.Members[heir].Object.Namespace
		o.heldUntil = time.Time{}
	}
	return o
}

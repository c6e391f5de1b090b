package alb

import (
	"context"
	"maps"
	"time"
)

// A group stays its owner's for Account.Hold after the owner's last Ingress has left, as a host does.

// holdGroup starts the hold if it has not begun, and reports whether it still lasts.
func (p *ingressPass) holdGroup(o *ownership) bool {
	if o.heldUntil.IsZero() && p.Hold > 0 {
		o.heldUntil = time.Now().Add(p.Hold + time.Second).Truncate(time.Second)
	}
	left := time.Until(o.heldUntil)
	if left > 0 {
		p.RecheckAfter(left)
	}
	return left > 0
}

// rememberOwner stands in for the tags of a stack that is being deleted.
func (a *Account) rememberOwner(key string, o ownership) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.heldGroups == nil {
		a.heldGroups = map[string]ownership{}
	}
	maps.DeleteFunc(a.heldGroups, func(_ string, o ownership) bool { return !o.isHeld() })
	if a.heldGroups[key] = o; !o.isHeld() {
		delete(a.heldGroups, key)
	}
}

// rememberedOwner has no namespace unless the group is held.
func (a *Account) rememberedOwner(key string) ownership {
	a.mu.Lock()
	defer a.mu.Unlock()
	if o := a.heldGroups[key]; o.isHeld() {
		return ownership{namespace: o.namespace, heldUntil: o.heldUntil}
	}
	return ownership{}
}

func (o ownership) isHeld() bool { return time.Now().Before(o.heldUntil) }

// keepSecurityGroupAsRecord empties the stack's group and tags it with the hold, which then outlasts a restart.
func (p *pass) keepSecurityGroupAsRecord(ctx context.Context) error {
	g := p.securityGroup
	if err := p.revoke(ctx, g, g.Permissions); err != nil {
		return err
	}
	tags := lackedTags(g.Tags, p.owner.tags())
	if len(tags) == 0 {
		return nil
	}
	return p.change("record the group's owner on the security group "+g.Name, func() error { return p.Network.Tag(ctx, g.ID, tags) })
}

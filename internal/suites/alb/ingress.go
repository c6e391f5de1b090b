package alb

import (
	"context"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// ingressPass is a pass over the stack of an Ingress or a group.
type ingressPass struct {
	*pass
	Members, Leaving []*object
	// allowed and leaving are the Members and Leaving that have a right to the stack.
	allowed, leaving []*object
}

func newIngressPass(r *Request, account *Account) *ingressPass {
	p := &ingressPass{pass: newPass(r, account, fitTag(r.Key)), Members: r.Members, Leaving: r.Leaving}
	for _, m := range r.Everyone() {
		p.askedNames = append(p.askedNames, m.Object.Annotations[prefix+balancerName])
	}
	for _, m := range r.Members {
		for _, address := range m.Object.Status.LoadBalancer.Ingress {
			p.addresses = append(p.addresses, address.Hostname)
		}
	}
	return p
}

func (p *ingressPass) everyone() []*object { return slices.Concat(p.Members, p.Leaving) }

// Ensure makes a load balancer match its Ingresses.
func Ensure(ctx context.Context, r *Request, in Inputs) (provision.None, error) {
	return provision.None{}, recalling(func() (*pass, func() error) {
		p := newIngressPass(r, in.Class.Account)
		return p.pass, func() error { return p.ensureIngresses(ctx, in) }
	})
}

func (p *ingressPass) ensureIngresses(ctx context.Context, in Inputs) (err error) {
	p.noteClasses(in.Class)
	reservations, err := in.Class.Params.Find(paramsByGroup, "", p.key)
	if err != nil {
		return err
	}
	for _, m := range p.everyone() {
		p.askedNames = append(p.askedNames, in.Class.paramsOf(m.Object).LoadBalancerName)
	}
	if err := p.observeAll(ctx); err != nil {
		return err
	}
	// Parameters that cannot be read may have named the group, so they take no member out.
	var byClass []*object
	for _, m := range p.everyone() {
		if params := in.Class.paramsOf(m.Object); params.group() == p.key || params.fault != nil && !params.excluded && p.owns(idOf(m.Object)) {
			byClass = append(byClass, m)
		}
	}
	p.checkTenancy(byClass, len(reservations) > 0)
	unwatched := p.unwatchedMembers()
	if len(p.allowed) == 0 {
		for _, m := range p.Members {
			p.withdrawAddress(&m.Status)
		}
		if len(p.leaving) == 0 {
			return nil
		}
		// Those that were refused do not inherit the load balancer, to which DNS may still lead.
		p.RecheckAfter(p.poll())
		return p.deleteIngresses(ctx)
	}
	if p.members, err = readMembers(p.allowed, p.key, in); err != nil {
		return err
	}
	if len(unwatched) > 0 {
		p.warnOfUnwatchedMembers()
	}
	p.members, p.owner.others = append(unwatched, p.members...), p.memberNamespaces()
	if err := p.ensure(ctx); err != nil {
		return err
	}
	for _, m := range p.everyone() {
		if address := p.address(idOf(m.Object)); address != "" {
			m.Status.LoadBalancer.Ingress = []netv1.IngressLoadBalancerIngress{{Hostname: address}}
			p.warnOfUpstreamsBalancer(m.Object, &m.Findings)
		} else if !slices.Contains(p.allowed, m) {
			p.withdrawAddress(&m.Status)
		}
	}
	return p.checkNothingIsLeftBehind(ctx, objectsOf(p.leaving))
}

func (p *ingressPass) noteClasses(in ClassInputs) {
	for _, m := range p.Members {
		name, class := in.classOf(m.Object)
		if class != nil || !lostClass(m.Object, name) {
			m.Note = newClassNote(m.Object, class).String()
		}
	}
}

func objectsOf(members []*object) (objects []metav1.Object) {
	for _, m := range members {
		objects = append(objects, m.Object)
	}
	return objects
}

func (p *pass) withdrawAddress(status *netv1.IngressStatus) {
	status.LoadBalancer.Ingress = slices.DeleteFunc(status.LoadBalancer.Ingress, func(address netv1.IngressLoadBalancerIngress) bool { return p.isAddress(address.Hostname) })
}

// Delete removes a stack whose last Ingress has left.
func Delete(ctx context.Context, r *Request, in AccountInputs) error {
	p := newIngressPass(r, in.Account)
	return p.deleting(ctx, func() error {
		if len(p.Leaving) > 0 && GroupName.MatchString(p.key) && (p.recordedOwnership().namespace == "" || !p.Watched.All()) {
			if err := p.observeListeners(ctx); err != nil {
				return err
			}
		}
		// What a refused Ingress leaves behind is another's orphan, and the sweep's to delete.
		p.checkTenancy(nil, false)
		if len(p.leaving) == 0 && len(p.Leaving) > 0 && len(p.unwatchedMembers()) == 0 {
			return nil
		}
		return p.deleteIngresses(ctx)
	})
}

// deleteIngresses runs when no member in view has a right to the stack.
func (p *ingressPass) deleteIngresses(ctx context.Context) error {
	withdraw := func() {
		for _, m := range p.Leaving {
			p.withdrawAddress(&m.Status)
		}
	}
	// The sweep, which has nobody leaving, has looked in every namespace.
	if unwatched := p.unwatchedMembers(); len(unwatched) > 0 && len(p.Leaving) > 0 {
		p.members, p.owner.others = unwatched, p.memberNamespaces()
		withdraw()
		return p.ensure(ctx)
	}
	if len(p.leaving) > 0 {
		p.rememberOwner(p.key, p.owner)
	}
	p.recordsHold = p.owner.isHeld() && len(p.Members) > 0
	var leaving []*member
	for _, m := range p.leaving {
		leaving = append(leaving, ingressMember(&object{Object: m.Object}))
	}
	if err := p.deleteStack(ctx, leaving, withdraw); err != nil {
		return err
	}
	return p.checkNothingIsLeftBehind(ctx, objectsOf(p.leaving))
}

// Stacks lists the resources of Ingresses that carry this cluster's tags. Delete reads each one's tags again.
func Stacks(ctx context.Context, in AccountInputs) ([]provision.Remote, error) {
	found, err := in.Account.remotes(ctx)
	return slices.DeleteFunc(found, func(remote provision.Remote) bool { return strings.HasSuffix(remote.Key, serviceSuffix) }), err
}

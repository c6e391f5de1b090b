package alb

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/apply"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/ingressgroup"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// Served reports whether the Ingress is of our class, or was until that class was deleted.
func Served(ingress *netv1.Ingress, in ClassInputs) bool { return in.reader().Serves(ingress) }

// Group returns the key of the Ingress's load balancer: its group's name, or its own.
func Group(ingress *netv1.Ingress, in ClassInputs) string { return in.reader().KeyOf(ingress) }

// Follow keeps a stack's targets, their security groups and their pods'
// readiness gates. It calls AWS only for a difference, or while a gate is shut.
func Follow(ctx context.Context, r *Request, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newFollower(r, in.Account, naming.FitTag(r.Key)).Follow(ctx, in.reader())
}

// ingressPass is a pass over the stack of an Ingress or a group.
type ingressPass struct {
	*stackPass
	request *Request
}

func newIngressPass(r *Request, account *Account) *ingressPass {
	p := &ingressPass{stackPass: newStackPass(r, account, stack.IngressIdentity(&account.Config, r.Key)), request: r}
	for _, m := range r.Everyone() {
		p.observer.AskedNames = append(p.observer.AskedNames, m.Object.Annotations[annotation.Prefix+annotation.BalancerName])
	}
	for _, m := range r.Members {
		for _, address := range m.Object.Status.LoadBalancer.Ingress {
			p.observer.Addresses = append(p.observer.Addresses, address.Hostname)
		}
	}
	return p
}

// Ensure makes a load balancer match its Ingresses.
func Ensure(ctx context.Context, r *Request, in Inputs) (provision.None, error) {
	return provision.None{}, ensureWithRecall(func() (*stackPass, func() error) {
		p := newIngressPass(r, in.Class.Account)
		return p.stackPass, func() error { return p.ensureIngresses(ctx, in.reader()) }
	})
}

func (p *ingressPass) ensureIngresses(ctx context.Context, in wanted.IngressReader) error {
	for _, m := range p.request.Members {
		in.Class.NoteClass(m)
	}
	reserved, err := in.Class.ReservesGroup(p.Key)
	if err != nil {
		return err
	}
	for _, m := range p.request.Everyone() {
		p.observer.AskedNames = append(p.observer.AskedNames, in.Class.ParamsOf(m.Object).LoadBalancerName)
	}
	if err := p.observeAll(ctx); err != nil {
		return err
	}
	group := p.newGroup()
	group.Admit(ingressgroup.ClassClaims{Admitted: p.admittedByClass(in.Class), Reserved: reserved})
	p.memory.owner = group.Owner.Namespace
	if len(group.Allowed) == 0 {
		for _, m := range p.request.Members {
			p.withdrawAddress(&m.Status)
		}
		if len(group.AllowedLeaving) == 0 {
			return nil
		}
		// Those that were refused do not inherit the load balancer, to which DNS may still lead.
		p.RecheckAfter(p.PollInterval())
		return p.deleteIngresses(ctx, group)
	}
	members, err := in.ReadMembers(group.Allowed, p.Key)
	if err != nil {
		return err
	}
	unwatched := group.UnwatchedMembers()
	if len(unwatched) > 0 {
		group.WarnOfUnwatchedMembers()
	}
	p.members = slices.Concat(unwatched, members)
	p.ownerTags = group.OwnerTags()
	if err := p.ensure(ctx); err != nil {
		return err
	}
	for _, m := range p.request.Everyone() {
		if address := p.address(naming.IDOf(m.Object)); address != "" {
			m.Status.LoadBalancer.Ingress = []netv1.IngressLoadBalancerIngress{{Hostname: address}}
			p.warnOfUpstreamsBalancer(m.Object, &m.Findings)
		} else if !slices.Contains(group.Allowed, m) {
			p.withdrawAddress(&m.Status)
		}
	}
	return p.checkNothingIsLeftBehind(ctx, objectsOf(group.AllowedLeaving))
}

// newGroup returns the request's Ingresses as a group. The stack must have been observed.
func (p *ingressPass) newGroup() *ingressgroup.Group {
	return &ingressgroup.Group{
		Pass:      p.Pass,
		Stack:     p.Stack,
		Key:       p.Key,
		Members:   p.request.Members,
		Leaving:   p.request.Leaving,
		Holds:     &p.account.heldGroups,
		LastOwner: p.memory.owner,
	}
}

func (p *ingressPass) admittedByClass(classes wanted.ClassReader) (admitted []*wanted.Ingress) {
	for _, m := range p.request.Everyone() {
		params := classes.ParamsOf(m.Object)
		// Parameters that cannot be read may have named the group, so they take no member out.
		unreadable := params.Fault != nil && !params.Excluded
		if params.GroupName() == p.Key || (unreadable && p.Owns(naming.IDOf(m.Object))) {
			admitted = append(admitted, m)
		}
	}
	return admitted
}

func objectsOf(members []*wanted.Ingress) (objects []metav1.Object) {
	for _, m := range members {
		objects = append(objects, m.Object)
	}
	return objects
}

func (p *stackPass) withdrawAddress(status *netv1.IngressStatus) {
	status.LoadBalancer.Ingress = slices.DeleteFunc(status.LoadBalancer.Ingress, func(address netv1.IngressLoadBalancerIngress) bool { return p.isAddress(address.Hostname) })
}

// Delete removes a stack whose last Ingress has left.
func Delete(ctx context.Context, r *Request, in AccountInputs) error {
	p := newIngressPass(r, in.Account)
	return p.observeAndDelete(ctx, func() error {
		group := p.newGroup()
		someoneLeaves := len(r.Leaving) > 0
		// Without a record of the owner, or with namespaces out of view, the rules say whose group it is.
		needsRules := group.RecordedOwnership().Namespace == "" || !p.Watched.All()
		if someoneLeaves && wanted.ValidGroupName.MatchString(p.Key) && needsRules {
			if err := p.observer.ObserveListeners(ctx, p.Stack); err != nil {
				return err
			}
		}
		group.Admit(ingressgroup.ClassClaims{})
		p.memory.owner = group.Owner.Namespace
		// What a refused Ingress leaves behind is another's orphan, and the sweep's to delete.
		onlyRefusedLeave := someoneLeaves && len(group.AllowedLeaving) == 0
		if onlyRefusedLeave && len(group.UnwatchedMembers()) == 0 {
			return nil
		}
		return p.deleteIngresses(ctx, group)
	})
}

// deleteIngresses runs when no member in view has a right to the stack.
func (p *ingressPass) deleteIngresses(ctx context.Context, group *ingressgroup.Group) error {
	withdraw := func() {
		for _, m := range group.Leaving {
			p.withdrawAddress(&m.Status)
		}
	}
	// The sweep, which has nobody leaving, has looked in every namespace.
	unwatched := group.UnwatchedMembers()
	if len(unwatched) > 0 && len(group.Leaving) > 0 {
		p.members = unwatched
		p.ownerTags = group.OwnerTags()
		withdraw()
		return p.ensure(ctx)
	}
	if len(group.AllowedLeaving) > 0 {
		p.account.heldGroups.Remember(p.Key, group.Owner)
	}
	d := apply.Deletion{Withdraw: withdraw, Save: p.save}
	if group.Owner.IsHeld() && len(group.Members) > 0 {
		d.HoldRecord = group.Owner.Tags()
	}
	for _, m := range group.AllowedLeaving {
		d.Leaving = append(d.Leaving, wanted.IngressMember(&wanted.Ingress{Object: m.Object}))
	}
	if err := p.applier().DeleteStack(ctx, d); err != nil {
		return err
	}
	return p.checkNothingIsLeftBehind(ctx, objectsOf(group.AllowedLeaving))
}

// Stacks lists the resources of Ingresses that carry this cluster's tags. Delete reads each one's tags again.
func Stacks(ctx context.Context, in AccountInputs) ([]provision.Remote, error) {
	found, err := in.Account.finder().Remotes(ctx, in.Account.ClusterTags())
	return slices.DeleteFunc(found, func(remote provision.Remote) bool { return strings.HasSuffix(remote.Key, naming.ServiceSuffix) }), err
}

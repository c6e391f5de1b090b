package alb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// serviceSuffix keeps a Service's stack apart from that of an Ingress of the same name.
const serviceSuffix = ":service"

// ServiceRequest is a pass over one Network Load Balancer.
type ServiceRequest = provision.Request[corev1.Service, corev1.ServiceStatus]

// ServiceServed reports whether the Service asks for a Network Load Balancer of ours.
func ServiceServed(service *corev1.Service, in AccountInputs) bool {
	if class := service.Spec.LoadBalancerClass; class != nil {
		return *class == cmp.Or(in.Account.ServiceClass, DefaultServiceClass)
	}
	kind, targets := service.Annotations[servicePrefix+"type"], service.Annotations[servicePrefix+"nlb-target-type"]
	return kind == "nlb-ip" || kind == "external" && targets != ""
}

func newServicePass(r *ServiceRequest, account *Account) *pass {
	p := newPass(r, account, r.Key+serviceSuffix)
	p.name, p.balancerType = account.nameFor(r.Key, serviceSuffix), types.LoadBalancerTypeEnumNetwork
	if m := r.Only(); m != nil {
		p.askedNames = []string{m.Object.Annotations[servicePrefix+"name"]}
	}
	for _, m := range r.Members {
		for _, address := range m.Object.Status.LoadBalancer.Ingress {
			p.addresses = append(p.addresses, address.Hostname)
		}
	}
	return p
}

// EnsureService makes a Network Load Balancer match its Service.
func EnsureService(ctx context.Context, r *ServiceRequest, in AccountInputs) (provision.None, error) {
	return provision.None{}, recalling(func() (*pass, func() error) {
		p := newServicePass(r, in.Account)
		return p, func() error { return p.ensureService(ctx, r.Only()) }
	})
}

func (p *pass) ensureService(ctx context.Context, o *provision.Member[corev1.Service, corev1.ServiceStatus]) error {
	if err := p.observeAll(ctx); err != nil {
		return err
	}
	if p.balancer == nil && !p.TakeOver && p.heldByUpstream(o.Object) {
		return provision.Terminal(report.Refusef(reasonNotTakenOver, "metadata.finalizers", "AWS's controller has made a load balancer for this Service, so no second one is made").
			Fix("run the manager with --aws-take-over, or remove that controller's finalizer"))
	}
	m := serviceMember(o.Object, &o.Findings)
	m.readService(o.Object, p.Account, p.key)
	p.members = []*member{m}
	if err := p.ensure(ctx); err != nil {
		return err
	}
	// The API server takes this status only for that type.
	status := &o.Status.LoadBalancer
	if address := p.address(m.id); address != "" && o.Object.Spec.Type == corev1.ServiceTypeLoadBalancer && (len(status.Ingress) != 1 || !p.isAddress(status.Ingress[0].Hostname)) {
		status.Ingress = []corev1.LoadBalancerIngress{{Hostname: address}}
	}
	return nil
}

// DeleteService removes a Service's stack.
func DeleteService(ctx context.Context, r *ServiceRequest, in AccountInputs) error {
	p := newServicePass(r, in.Account)
	var leaving []*member
	var objects []metav1.Object
	for _, m := range r.Leaving {
		leaving, objects = append(leaving, serviceMember(m.Object, new(report.Findings))), append(objects, m.Object)
	}
	return p.deleting(ctx, func() error {
		err := p.deleteStack(ctx, leaving, func() {
			for _, m := range r.Leaving {
				m.Status.LoadBalancer.Ingress = slices.DeleteFunc(m.Status.LoadBalancer.Ingress, func(address corev1.LoadBalancerIngress) bool { return p.isAddress(address.Hostname) })
			}
		})
		if err != nil {
			return err
		}
		return p.checkNothingIsLeftBehind(ctx, objects)
	})
}

// FollowService is Follow for a Service's stack.
func FollowService(ctx context.Context, r *ServiceRequest, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newServicePass(r, in.Account).follow(ctx, in)
}

// ServiceStacks is Stacks for Services.
func ServiceStacks(ctx context.Context, in AccountInputs) (found []provision.Remote, err error) {
	all, err := in.Account.remotes(ctx)
	for _, remote := range all {
		var ok bool
		if remote.Key, ok = strings.CutSuffix(remote.Key, serviceSuffix); ok {
			found = append(found, remote)
		}
	}
	return found, err
}

// closeUnguardedListeners is closeUnguarded for a Network Load Balancer, which has no answer of its own to give.
func (p *pass) closeUnguardedListeners() {
	pl, m := p.plan, p.members[0]
	for port, l := range pl.listeners {
		unguarded := pl.unmetOn(m, port) != "" || m.held && (!m.mayListenOn(port) && !m.admitsAll(pl.sources[port]) || m.settings[scheme] == internal && pl.scheme != internal)
		if unguarded && !m.closed {
			m.Findings.Add(report.Refusef(reasonUnguarded, "", "port %d lacks a restriction that the Service now asks for, so its listener is removed", port).Fix("correct its other faults"))
		}
		if unguarded || m.closed || l.fallback.owner == nil {
			delete(pl.listeners, port)
		}
	}
}

// checkAddresses needs the subnets, each of which gets one address of each list.
func (p *pass) checkAddresses() error {
	for _, m := range p.plan.active {
		for _, name := range addressLists {
			if list := split(m.values[name]); m.network != nil && len(list) > 0 && len(list) != len(p.plan.subnets) {
				m.hold(report.Refusef(reasonInvalid, field(name), "there are %d entries for %d subnets", len(list), len(p.plan.subnets)).Fix("give one for each subnet, in their order"))
				return errReplan
			}
		}
	}
	return nil
}

// placement returns the subnets, as mappings if they have addresses of the user's choice.
func (pl *plan) placement() (plain []string, mappings []types.SubnetMapping) {
	if len(pl.active) == 0 || pl.active[0].network == nil {
		return pl.subnets, nil
	}
	m, ids := pl.active[0], pl.subnets
	if !slices.ContainsFunc(addressLists, func(name string) bool { return m.values[name] != "" }) {
		return ids, nil
	}
	if len(m.network.subnets) > 0 {
		ids = m.network.subnets
	}
	for i, id := range ids {
		entry := func(name string) *string {
			if list := split(m.values[name]); i < len(list) {
				return &list[i]
			}
			return nil
		}
		mappings = append(mappings, types.SubnetMapping{SubnetId: &id, AllocationId: entry(elasticIPs), PrivateIPv4Address: entry(privateIPs), IPv6Address: entry(ipv6Addresses)})
	}
	return nil, mappings
}

package alb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/apply"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ServiceRequest is a pass over one Network Load Balancer.
type ServiceRequest = provision.Request[corev1.Service, corev1.ServiceStatus]

// ServiceServed reports whether the Service asks for a Network Load Balancer of ours.
func ServiceServed(service *corev1.Service, in AccountInputs) bool {
	if class := service.Spec.LoadBalancerClass; class != nil {
		return *class == cmp.Or(in.Account.ServiceClass, config.DefaultServiceClass)
	}
	kind := service.Annotations[annotation.ServicePrefix+"type"]
	targetKind := service.Annotations[annotation.ServicePrefix+"nlb-target-type"]
	return kind == "nlb-ip" || (kind == "external" && targetKind != "")
}

func newServicePass(r *ServiceRequest, account *Account) *stackPass {
	p := newStackPass(r, account, stack.ServiceIdentity(&account.Config, r.Key))
	if m := r.Only(); m != nil {
		p.observer.AskedNames = []string{m.Object.Annotations[annotation.ServicePrefix+"name"]}
	}
	for _, m := range r.Members {
		for _, address := range m.Object.Status.LoadBalancer.Ingress {
			p.observer.Addresses = append(p.observer.Addresses, address.Hostname)
		}
	}
	return p
}

// EnsureService makes a Network Load Balancer match its Service.
func EnsureService(ctx context.Context, r *ServiceRequest, in AccountInputs) (provision.None, error) {
	return provision.None{}, ensureWithRecall(func() (*stackPass, func() error) {
		p := newServicePass(r, in.Account)
		return p, func() error { return p.ensureService(ctx, r.Only()) }
	})
}

func (p *stackPass) ensureService(ctx context.Context, o *provision.Member[corev1.Service, corev1.ServiceStatus]) error {
	if err := p.observeAll(ctx); err != nil {
		return err
	}
	if p.Balancer == nil && !p.TakeOver && p.heldByUpstream(o.Object) {
		return provision.Terminal(report.Refusef(reason.NotTakenOver, "metadata.finalizers", "AWS's controller has made a load balancer for this Service, so no second one is made").
			Fix("run the manager with --aws-take-over, or remove that controller's finalizer"))
	}
	m := wanted.ServiceMember(o.Object, &o.Findings)
	m.ReadService(o.Object, p.Config, p.Key)
	p.members = []*wanted.Member{m}
	if err := p.ensure(ctx); err != nil {
		return err
	}
	address := p.address(m.ID)
	status := &o.Status.LoadBalancer
	upToDate := len(status.Ingress) == 1 && p.isAddress(status.Ingress[0].Hostname)
	// The API server takes this status only for that type.
	takesStatus := o.Object.Spec.Type == corev1.ServiceTypeLoadBalancer
	if address != "" && takesStatus && !upToDate {
		status.Ingress = []corev1.LoadBalancerIngress{{Hostname: address}}
	}
	return nil
}

// DeleteService removes a Service's stack.
func DeleteService(ctx context.Context, r *ServiceRequest, in AccountInputs) error {
	p := newServicePass(r, in.Account)
	var leaving []*wanted.Member
	var objects []metav1.Object
	for _, m := range r.Leaving {
		leaving = append(leaving, wanted.ServiceMember(m.Object, new(report.Findings)))
		objects = append(objects, m.Object)
	}
	withdraw := func() {
		for _, m := range r.Leaving {
			status := &m.Status.LoadBalancer
			status.Ingress = slices.DeleteFunc(status.Ingress, func(address corev1.LoadBalancerIngress) bool { return p.isAddress(address.Hostname) })
		}
	}
	return p.observeAndDelete(ctx, func() error {
		err := p.applier().DeleteStack(ctx, apply.Deletion{Leaving: leaving, Withdraw: withdraw, Save: p.save})
		if err != nil {
			return err
		}
		return p.checkNothingIsLeftBehind(ctx, objects)
	})
}

// FollowService is Follow for a Service's stack.
func FollowService(ctx context.Context, r *ServiceRequest, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newFollower(r, in.Account, r.Key+naming.ServiceSuffix).Follow(ctx, in.reader())
}

// ServiceStacks is Stacks for Services.
func ServiceStacks(ctx context.Context, in AccountInputs) (found []provision.Remote, err error) {
	all, err := in.Account.finder().Remotes(ctx, in.Account.ClusterTags())
	for _, remote := range all {
		if key, ok := strings.CutSuffix(remote.Key, naming.ServiceSuffix); ok {
			remote.Key = key
			found = append(found, remote)
		}
	}
	return found, err
}

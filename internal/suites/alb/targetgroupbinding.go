package alb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// bindingSuffix keeps what is remembered of a target group apart from a stack of the same name.
	bindingSuffix = ":binding"
	// targetsPort stands, in a permission, for the port of each target.
	targetsPort = -1
	// filledGroup is recorded before a binding's first change to its target group.
	filledGroup              = "targets"
	upstreamBindingFinalizer = "elbv2.k8s.aws/resources"
)

// BindingRequest is a pass over one target group that somebody else made.
type BindingRequest = provision.Request[elbv2api.TargetGroupBinding, elbv2api.TargetGroupBindingStatus]

type bindingMember = provision.Member[elbv2api.TargetGroupBinding, elbv2api.TargetGroupBindingStatus]

// BindingInputs is what a TargetGroupBinding's functions read.
type BindingInputs struct {
	Account  *Account
	Services read.Reader[corev1.Service]
	Bindings read.Reader[elbv2api.TargetGroupBinding]
}

var groupInARN = regexp.MustCompile(`:targetgroup/([^/]+)/`)

// BoundGroup returns the name of the binding's target group, so that two bindings never fight over one.
func BoundGroup(object *elbv2api.TargetGroupBinding, _ struct{}) string {
	if match := groupInARN.FindStringSubmatch(object.Spec.TargetGroupARN); match != nil {
		return match[1]
	}
	return cmp.Or(object.Spec.TargetGroupName, provision.OwnKey(object))
}

// EnsureBinding ties a target group to the Service of its oldest binding. FollowBinding fills it.
func EnsureBinding(ctx context.Context, r *BindingRequest, in BindingInputs) (none provision.None, err error) {
	p, first := newPass(r, in.Account, r.Key+bindingSuffix), r.Members[0]
	for _, m := range r.Members[1:] {
		setReady(m, new(report.Refusef("TargetGroupTaken", "spec", "the TargetGroupBinding %s has this target group", idOf(first.Object)).Fix("delete one of the two")))
	}
	b, fault, err := p.bindGroup(ctx, first.Object, r.Key)
	if err != nil {
		return none, err
	}
	var bindings []*binding
	if fault == nil {
		if fault, err = b.readSpec(first.Object, in.Services); err != nil {
			return none, err
		}
	}
	if fault == nil {
		bindings = []*binding{b}
	} else {
		r.RecheckAfter(p.slowPoll())
	}
	setReady(first, fault)
	if fault == nil && r.Origin(filledGroup) != provision.Created {
		if err := r.WillCreate(ctx, filledGroup); err != nil {
			return none, err
		}
	}
	p.memory.setBindings(bindings, "", "")
	if err := p.revokeUnbound(ctx, in, r.Everyone()); err != nil {
		return none, err
	}
	noteRules(first)
	return none, nil
}

func setReady(m *bindingMember, fault *report.Finding) {
	condition := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Bound", ObservedGeneration: m.Object.Generation, LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if fault != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, fault.Reason, fault.String()
		m.Findings.Add(*fault)
	}
	apimeta.SetStatusCondition(&m.Status.Conditions, condition)
	m.Status.ObservedGeneration = new(m.Object.Generation)
}

// bindGroup finds the target group of that name, or says why its targets are not the object's to change.
func (p *pass) bindGroup(ctx context.Context, object *elbv2api.TargetGroupBinding, name string) (*binding, *report.Finding, error) {
	refuse := func(reason, at, remedy, format string, args ...any) (*binding, *report.Finding, error) {
		return nil, new(report.Refusef(reason, at, format+", so no target is changed", args...).Fix("%s", remedy)), nil
	}
	spec := object.Spec
	if spec.MultiClusterTargetGroup || spec.IAMRoleARNToAssume != "" {
		return refuse("Unsupported", "spec", "use a target group of this cluster and account", "multiClusterTargetGroup and iamRoleArnToAssume are not supported")
	}
	found, err := p.findTargetGroups(ctx, &elb.DescribeTargetGroupsInput{Names: []string{name}})
	if ignore(err, "ValidationError") != nil {
		return nil, nil, err
	}
	// After an edit, the key still has the earlier group's name.
	if len(found) == 0 || BoundGroup(object, struct{}{}) == name && spec.TargetGroupARN != "" && spec.TargetGroupARN != found[0].arn {
		return refuse("TargetGroupNotFound", "spec.targetGroupARN", "name one of this account and region", "there is no target group %q", cmp.Or(spec.TargetGroupARN, spec.TargetGroupName))
	}
	g := found[0]
	if err := p.readTags(ctx, &g.resource); err != nil {
		return nil, nil, err
	}
	switch {
	case g.tags[tagStack] != "":
		return refuse("TargetGroupTaken", "spec.targetGroupARN", "delete this binding", "the target group is kept for the load balancer of %s", g.tags[tagStack])
	case g.TargetType != types.TargetTypeEnumIp && g.TargetType != types.TargetTypeEnumInstance, spec.TargetType != "" && spec.TargetType != string(g.TargetType):
		return refuse("InvalidSpec", "spec.targetType", "use a target group of instances or addresses, and name its type", "the target group takes %s targets", g.TargetType)
	}
	b := bind(name, g)
	b.ingress, b.namespace, b.service, b.port = idOf(object), object.Namespace, spec.ServiceRef.Name, spec.ServiceRef.Port.String()
	b.inUse, b.otherVPC = len(g.LoadBalancerArns) > 0, aws.ToString(g.VpcId) != p.VPC
	return b, nil, nil
}

func (b *binding) readSpec(object *elbv2api.TargetGroupBinding, services read.Reader[corev1.Service]) (*report.Finding, error) {
	invalid := func(at, remedy, format string, args ...any) (*report.Finding, error) {
		return new(report.Refusef("InvalidSpec", at, format+", so no target is changed", args...).Fix("%s", remedy)), nil
	}
	var err error
	if selector := object.Spec.NodeSelector; selector != nil {
		if b.nodes, err = metav1.LabelSelectorAsSelector(selector); err != nil {
			return invalid("spec.nodeSelector", "correct it", "%v", err)
		}
	}
	// Without its Service the group is emptied, since the addresses may be given to other pods.
	service, err := services.Get(b.namespace, b.service)
	if errors.Is(err, read.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	port := b.portOf(service)
	switch {
	case port == nil:
		return invalid("spec.serviceRef.port", "name one of its ports", "the Service %s has no port %s", b.service, b.port)
	case b.targetType == types.TargetTypeEnumInstance && port.NodePort == 0:
		return invalid("spec.serviceRef", "make its type NodePort", "the Service %s has no node port for instance targets", b.service)
	}
	if b.admits, err = permissionsOf(object, func(name string) bool { return name == port.TargetPort.StrVal }); err != nil {
		return invalid("spec.networking", "give each peer a CIDR or a group's ID, and each port a number or the name of the Service's targetPort", "%v", err)
	}
	return nil, nil
}

// bindingMark is the description of the rules that bindings ask for. Two may want the same rule, which AWS holds once.
const bindingMark = "signalbox.dev/target-group-binding"

// permissionsOf returns the valid rules also with an error.
func permissionsOf(object *elbv2api.TargetGroupBinding, isTargetPort func(name string) bool) (permissions []cloud.Permission, err error) {
	if object.Spec.Networking == nil {
		return nil, nil
	}
	for _, rule := range object.Spec.Networking.Ingress {
		ports := rule.Ports
		if len(ports) == 0 {
			ports = []elbv2api.Port{{}}
		}
		for _, peer := range rule.From {
			source := sourceOf(peer)
			for _, port := range ports {
				one := cloud.Permission{Protocol: strings.ToLower(cmp.Or(port.Protocol, "TCP")), To: maxPort, Source: source, Description: bindingMark}
				switch {
				case source == "":
					err = errors.New("a peer is not valid")
					continue
				case port.Port == nil:
				case port.Port.Type == intstr.String && isTargetPort(port.Port.StrVal):
					one.From, one.To = targetsPort, targetsPort
				case port.Port.IntVal < 1 || port.Port.IntVal > maxPort:
					err = fmt.Errorf("the port %s is not valid", port.Port)
					continue
				default:
					one.From, one.To = port.Port.IntVal, port.Port.IntVal
				}
				permissions = append(permissions, one)
			}
		}
	}
	return permissions, err
}

func sourceOf(peer elbv2api.Peer) string {
	if peer.SecurityGroup != nil && peer.IPBlock == nil && strings.HasPrefix(peer.SecurityGroup.GroupID, "sg-") {
		return peer.SecurityGroup.GroupID
	}
	if peer.IPBlock != nil && peer.SecurityGroup == nil {
		if parsed, err := netip.ParsePrefix(peer.IPBlock.CIDR); err == nil {
			return parsed.Masked().String()
		}
	}
	return ""
}

// FollowBinding is Follow for a TargetGroupBinding.
func FollowBinding(ctx context.Context, r *BindingRequest, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newPass(r, in.Account, r.Key+bindingSuffix).follow(ctx, in)
}

// DeleteBinding empties the target group, unless the binding never had it.
func DeleteBinding(ctx context.Context, r *BindingRequest, in BindingInputs) error {
	p, m := newPass(r, in.Account, r.Key+bindingSuffix), r.Only()
	p.memory.setBindings(nil, "", "")
	b, fault, err := p.bindGroup(ctx, m.Object, r.Key)
	if err == nil && fault == nil && (r.Origin(filledGroup) == provision.Created || slices.Contains(m.Object.Finalizers, upstreamBindingFinalizer)) {
		err = ignore(p.keepTargets(ctx, b, nil), noTargetGroup)
	}
	if err == nil {
		err = p.revokeUnbound(ctx, in, r.Leaving)
	}
	if err == nil {
		p.forget(p.key)
	}
	return err
}

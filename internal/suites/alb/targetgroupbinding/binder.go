package targetgroupbinding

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
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// filledGroup is recorded before a binding's first change to its target group.
	filledGroup              = "targets"
	upstreamBindingFinalizer = "elbv2.k8s.aws/resources"
)

type bindingMember = provision.Member[elbv2api.TargetGroupBinding, elbv2api.TargetGroupBindingStatus]

var groupInARN = regexp.MustCompile(`:targetgroup/([^/]+)/`)

type bindingRequest = provision.Request[elbv2api.TargetGroupBinding, elbv2api.TargetGroupBindingStatus]

// Binder works on the bindings of one target group, for one pass.
type Binder struct {
	*pass.Pass
	Follower *targets.Follower
	Finder   *observe.Finder
	Services read.Reader[corev1.Service]
	Bindings read.Reader[elbv2api.TargetGroupBinding]
}

// BoundGroup returns the name of the binding's target group or, if it names none, its own key.
func BoundGroup(object *elbv2api.TargetGroupBinding) string {
	if match := groupInARN.FindStringSubmatch(object.Spec.TargetGroupARN); match != nil {
		return match[1]
	}
	return cmp.Or(object.Spec.TargetGroupName, provision.OwnKey(object))
}

// Ensure gives the target group to its oldest binding, and refuses the others.
func (p *Binder) Ensure(ctx context.Context, r *bindingRequest) error {
	oldest := r.Members[0]
	for _, m := range r.Members[1:] {
		setReady(m, new(report.Refusef("TargetGroupTaken", "spec", "the TargetGroupBinding %s has this target group", naming.IDOf(oldest.Object)).Fix("delete one of the two")))
	}
	b, fault, err := p.bindGroup(ctx, oldest.Object, r.Key)
	if err != nil {
		return err
	}
	if fault == nil {
		fault, err = readSpec(b, oldest.Object, p.Services)
		if err != nil {
			return err
		}
	}
	var bindings []*targets.Binding
	if fault == nil {
		bindings = []*targets.Binding{b}
	} else {
		r.RecheckAfter(p.SlowPollInterval())
	}
	setReady(oldest, fault)
	if fault == nil && r.Origin(filledGroup) != provision.Created {
		if err := r.WillCreate(ctx, filledGroup); err != nil {
			return err
		}
	}
	p.Follower.Memory.SetBindings(bindings, "", "")
	if err := p.revokeUnbound(ctx, r.Everyone()); err != nil {
		return err
	}
	noteRules(oldest)
	return nil
}

func setReady(m *bindingMember, fault *report.Finding) {
	condition := metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionTrue,
		Reason:             "Bound",
		ObservedGeneration: m.Object.Generation,
		LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if fault != nil {
		condition.Status = metav1.ConditionFalse
		condition.Reason = fault.Reason
		condition.Message = fault.String()
		m.Findings.Add(*fault)
	}
	apimeta.SetStatusCondition(&m.Status.Conditions, condition)
	m.Status.ObservedGeneration = new(m.Object.Generation)
}

// bindGroup finds the target group of that name, or says why its targets are not the object's to change.
func (p *Binder) bindGroup(ctx context.Context, object *elbv2api.TargetGroupBinding, name string) (*targets.Binding, *report.Finding, error) {
	refuse := func(why, at, remedy, format string, args ...any) (*targets.Binding, *report.Finding, error) {
		return nil, new(report.Refusef(why, at, format+", so no target is changed", args...).Fix("%s", remedy)), nil
	}
	spec := object.Spec
	if spec.MultiClusterTargetGroup || spec.IAMRoleARNToAssume != "" {
		return refuse("Unsupported", "spec", "use a target group of this cluster and account", "multiClusterTargetGroup and iamRoleArnToAssume are not supported")
	}
	found, err := p.Finder.FindTargetGroups(ctx, &elb.DescribeTargetGroupsInput{Names: []string{name}})
	if cloud.Ignore(err, "ValidationError") != nil {
		return nil, nil, err
	}
	// After an edit, the key still has the earlier group's name, and the object's ARN is that of another.
	namesARN := spec.TargetGroupARN != "" && BoundGroup(object) == name
	if len(found) == 0 || (namesARN && spec.TargetGroupARN != found[0].ARN) {
		return refuse("TargetGroupNotFound", "spec.targetGroupARN", "name one of this account and region", "there is no target group %q", cmp.Or(spec.TargetGroupARN, spec.TargetGroupName))
	}
	g := found[0]
	if err := p.Finder.ReadTags(ctx, &g.Resource); err != nil {
		return nil, nil, err
	}
	supportedType := g.TargetType == types.TargetTypeEnumIp || g.TargetType == types.TargetTypeEnumInstance
	namesOtherType := spec.TargetType != "" && spec.TargetType != string(g.TargetType)
	switch {
	case g.Tags[naming.TagStack] != "":
		return refuse("TargetGroupTaken", "spec.targetGroupARN", "delete this binding", "the target group is kept for the load balancer of %s", g.Tags[naming.TagStack])
	case !supportedType || namesOtherType:
		return refuse("InvalidSpec", "spec.targetType", "use a target group of instances or addresses, and name its type", "the target group takes %s targets", g.TargetType)
	}
	b := targets.Bind(name, g)
	b.Ingress = naming.IDOf(object)
	b.Namespace = object.Namespace
	b.Service = spec.ServiceRef.Name
	b.Port = spec.ServiceRef.Port.String()
	b.InUse = len(g.LoadBalancerArns) > 0
	b.OtherVPC = aws.ToString(g.VpcId) != p.VPC
	return b, nil, nil
}

// readSpec adds the node selector and the networking rules to b, or returns the fault in them.
func readSpec(b *targets.Binding, object *elbv2api.TargetGroupBinding, services read.Reader[corev1.Service]) (*report.Finding, error) {
	invalid := func(at, remedy, format string, args ...any) (*report.Finding, error) {
		return new(report.Refusef("InvalidSpec", at, format+", so no target is changed", args...).Fix("%s", remedy)), nil
	}
	var err error
	if selector := object.Spec.NodeSelector; selector != nil {
		b.Nodes, err = metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return invalid("spec.nodeSelector", "correct it", "%v", err)
		}
	}
	// Without its Service the group is emptied, since the addresses may be given to other pods.
	service, err := services.Get(b.Namespace, b.Service)
	if errors.Is(err, read.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	port := b.PortOf(service)
	switch {
	case port == nil:
		return invalid("spec.serviceRef.port", "name one of its ports", "the Service %s has no port %s", b.Service, b.Port)
	case b.TargetType == types.TargetTypeEnumInstance && port.NodePort == 0:
		return invalid("spec.serviceRef", "make its type NodePort", "the Service %s has no node port for instance targets", b.Service)
	}
	b.Admits, err = permissionsOf(object, func(name string) bool { return name == port.TargetPort.StrVal })
	if err != nil {
		return invalid("spec.networking", "give each peer a CIDR or a group's ID, and each port a number or the name of the Service's targetPort", "%v", err)
	}
	return nil, nil
}

// bindingMark is the description of the rules that bindings ask for. Two may want the same rule, which AWS holds once.
const bindingMark = "signalbox.dev/target-group-binding"

// permissionsOf returns the rules of spec.networking. If some are not valid, it returns the rest with an error.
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
				one := cloud.Permission{Protocol: strings.ToLower(cmp.Or(port.Protocol, "TCP")), To: cloud.MaxPort, Source: source, Description: bindingMark}
				switch {
				case source == "":
					err = errors.New("a peer is not valid")
					continue
				case port.Port == nil:
				case port.Port.Type == intstr.String && isTargetPort(port.Port.StrVal):
					one.From = targets.TargetsPort
					one.To = targets.TargetsPort
				case port.Port.IntVal < 1 || port.Port.IntVal > cloud.MaxPort:
					err = fmt.Errorf("the port %s is not valid", port.Port)
					continue
				default:
					one.From = port.Port.IntVal
					one.To = port.Port.IntVal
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

// Release empties the target group, unless the binding never had it, and revokes the binding's rules.
func (p *Binder) Release(ctx context.Context, r *bindingRequest) error {
	m := r.Only()
	p.Follower.Memory.SetBindings(nil, "", "")
	b, fault, err := p.bindGroup(ctx, m.Object, r.Key)
	if err != nil {
		return err
	}
	filledByUs := r.Origin(filledGroup) == provision.Created
	filledByUpstream := slices.Contains(m.Object.Finalizers, upstreamBindingFinalizer)
	if fault == nil && (filledByUs || filledByUpstream) {
		if err := p.Follower.Empty(ctx, b); err != nil {
			return err
		}
	}
	return p.revokeUnbound(ctx, r.Leaving)
}

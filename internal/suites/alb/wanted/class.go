package wanted

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ClassReader finds an Ingress's class, and what that class says about it.
type ClassReader struct {
	Config     *config.Config
	Classes    read.Reader[netv1.IngressClass]
	Ingresses  read.Reader[netv1.Ingress]
	Params     read.Reader[elbv2api.IngressClassParams]
	Namespaces read.Reader[corev1.Namespace]
}

// Serves reports whether the Ingress is of our class, or was until that class was deleted.
func (in ClassReader) Serves(ingress *netv1.Ingress) bool {
	name, class := in.classOf(ingress)
	if IsOurClass(name, class) {
		return true
	}
	return class == nil && lostClass(ingress, name)
}

func (in ClassReader) classOf(ingress *netv1.Ingress) (string, *netv1.IngressClass) {
	classes, _ := in.Classes.List("") // The runtime sees a failed read.
	return ClassOf(ingress, classes)
}

// ClassOf gives an Ingress that names no class the one that has served it, or else the newest default one, as the API server does.
func ClassOf(ingress *netv1.Ingress, classes []*netv1.IngressClass) (name string, class *netv1.IngressClass) {
	if name, ok := ingress.Annotations[classAnnotation]; ok {
		return name, nil
	}
	name = aws.ToString(ingress.Spec.IngressClassName)
	if note, _ := classNoteOf(ingress); name == "" && note.Default {
		name = note.Class
	}
	for _, one := range classes {
		isDefault := one.Annotations[netv1.AnnotationIsDefaultIngressClass] == "true"
		isNewest := class == nil || class.CreationTimestamp.Before(&one.CreationTimestamp)
		if one.Name == name || (name == "" && isDefault && isNewest) {
			class = one
		}
	}
	return name, class
}

// IsOurClass goes by the class's controller or, if the class has no object, by its name.
func IsOurClass(name string, class *netv1.IngressClass) bool {
	if class != nil {
		return class.Spec.Controller == classController
	}
	return name == className
}

// KeyOf returns the key of the Ingress's load balancer: its group's name, or its own.
func (in ClassReader) KeyOf(ingress *netv1.Ingress) string {
	params := in.ParamsOf(ingress)
	group := cmp.Or(params.GroupName(), GroupOf(ingress))
	switch {
	case params.Fault != nil:
		return provision.Stay
	case group == "":
		return naming.IDOf(ingress)
	case !ValidGroupName.MatchString(group):
		return provision.Stay
	case params.GroupName() == "" && in.takenByOthers(ingress, group):
		return provision.Stay
	default:
		return group
	}
}

// ReservesGroup reports whether some class's parameters name the group.
func (in ClassReader) ReservesGroup(group string) (bool, error) {
	found, err := in.Params.Find(paramsByGroup, "", group)
	return len(found) > 0, err
}

// classParams is what an Ingress's class says about it.
type classParams struct {
	name string
	elbv2api.IngressClassParamsSpec
	// Fault is why the parameters cannot be used. They are then empty.
	Fault *report.Finding
	// Excluded is true if the fault is that the class is not for the Ingress's namespace.
	Excluded bool
	// missing is true if the fault is that the class, or something that it needs, is not in view.
	missing bool
}

// GroupName returns the group that the class puts its Ingresses in, or "".
func (c classParams) GroupName() string {
	if c.Group == nil {
		return ""
	}
	return c.Group.Name
}

var paramsByGroup = &read.Index[elbv2api.IngressClassParams]{Keys: func(params *elbv2api.IngressClassParams) []string {
	return []string{classParams{IngressClassParamsSpec: params.Spec}.GroupName()}
}}

// ParamsOf returns the parameters of the Ingress's class, or the reason why they cannot be used.
func (in ClassReader) ParamsOf(ingress *netv1.Ingress) classParams {
	name, class := in.classOf(ingress)
	if class == nil && lostClass(ingress, name) {
		return classMissing("create it again, with the parameters that it had", "the IngressClass %q is gone", name)
	}
	if class == nil || class.Spec.Parameters == nil {
		return classParams{}
	}
	fault := func(remedy, format string, args ...any) *report.Finding {
		return new(report.Refusef("InvalidClass", "spec.ingressClassName", "the class %s %s", class.Name, fmt.Sprintf(format, args...)).Fix("%s", remedy))
	}
	ref := class.Spec.Parameters
	if aws.ToString(ref.APIGroup) != "elbv2.k8s.aws" || ref.Kind != "IngressClassParams" {
		return classParams{Fault: fault("name an IngressClassParams of elbv2.k8s.aws", "has parameters of the kind %s", ref.Kind)}
	}
	params, err := in.Params.Get("", ref.Name)
	if err != nil {
		return classMissing("create it", "the class %s has the IngressClassParams %s: %v", class.Name, ref.Name, err)
	}
	if params.Spec.NamespaceSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(params.Spec.NamespaceSelector)
		if err != nil {
			return classParams{Fault: fault("correct it", "has a bad namespaceSelector: %v", err)}
		}
		namespace, err := in.Namespaces.Get("", ingress.Namespace)
		if err != nil {
			return classMissing("check the manager's role", "the class %s has a namespaceSelector, and this namespace: %v", class.Name, err)
		}
		if !selector.Matches(labels.Set(namespace.Labels)) {
			return classParams{Excluded: true, Fault: fault("use another class, or have the namespace labelled "+selector.String(), "is not for this namespace")}
		}
	}
	return classParams{name: params.Name, IngressClassParamsSpec: params.Spec}
}

// override puts the class's parameters in place of the member's annotations. Tags and attributes go key by key.
func (m *Member) override(c classParams) {
	set := func(name, from string, values ...string) {
		if value := strings.Join(values, ","); value != "" {
			m.Values[name] = value
			m.fields[annotation.Field(name)] = "IngressClassParams " + c.name + " spec." + from
		}
	}
	merge := func(name, from string, pairs []elbv2api.Pair) {
		for _, pair := range pairs {
			set(name, from, m.Values[name], pairEscaper.Replace(pair.Key+"="+pair.Value))
		}
	}
	if c.WAFv2ACLARN != "" || c.WAFv2ACLName != "" {
		delete(m.Values, annotation.WebACL)
		delete(m.Values, annotation.WebACLName)
	}
	set(annotation.GroupName, "group", c.GroupName())
	set(annotation.BalancerName, "loadBalancerName", c.LoadBalancerName)
	set(annotation.Scheme, "scheme", c.Scheme)
	set(annotation.AddressType, "ipAddressType", c.IPAddressType)
	set(annotation.TargetType, "targetType", c.TargetType)
	set(annotation.InboundCIDRs, "inboundCIDRs", c.InboundCIDRs...)
	set(annotation.PrefixLists, "PrefixListsIDs", c.PrefixListsIDsLegacy...)
	set(annotation.PrefixLists, "prefixListsIDs", c.PrefixListsIDs...)
	set(annotation.CertificateARN, "certificateArn", c.CertificateARN...)
	set(annotation.SSLPolicy, "sslPolicy", c.SSLPolicy)
	set(annotation.SSLRedirect, "sslRedirectPort", c.SSLRedirectPort)
	set(annotation.WebACL, "wafv2AclArn", c.WAFv2ACLARN)
	set(annotation.WebACLName, "wafv2AclName", c.WAFv2ACLName)
	merge(annotation.ResourceTags, "tags", c.Tags)
	merge(annotation.BalancerAttributes, "loadBalancerAttributes", c.LoadBalancerAttributes)
	for _, l := range c.Listeners {
		merge(annotation.AttributesOf(types.ProtocolEnum(l.Protocol), l.Port), "listeners", l.ListenerAttributes)
	}
	if c.Subnets != nil {
		m.fields[annotation.Field(annotation.Subnets)] = "IngressClassParams " + c.name + " spec.subnets"
		delete(m.Values, annotation.Subnets)
		set(annotation.Subnets, "subnets", c.Subnets.IDs...)
		m.SubnetTags = c.Subnets.Tags
	}
	if c.MinimumLoadBalancerCapacity != nil || c.IPAMConfiguration != nil {
		m.Findings.Add(report.Warnf(reason.Unsupported, "IngressClassParams "+c.name, "minimumLoadBalancerCapacity and ipamConfiguration are not applied").Fix("set them in AWS, and remove them here"))
	}
}

// ValidGroupName is the form of an IngressGroup's name.
var ValidGroupName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

var ingressesByGroup = &read.Index[netv1.Ingress]{Keys: func(ingress *netv1.Ingress) []string {
	if group := GroupOf(ingress); group != "" {
		return []string{group}
	}
	return nil
}}

// GroupOf returns the group that the Ingress's annotation names, or "".
func GroupOf(ingress *netv1.Ingress) string {
	return ingress.Annotations[annotation.Prefix+annotation.GroupName]
}

// NotAllowed is the finding for an Ingress that may not join the group that it names.
func NotAllowed(ingress *netv1.Ingress) report.Finding {
	return report.Refusef("GroupNotAllowed", annotation.Field(annotation.GroupName), "the group %q belongs to another namespace or class", GroupOf(ingress)).
		Fix("use another group, or %s", tenancy.Remedy(ingress.Namespace))
}

// takenByOthers reports whether statuses show only other namespaces on the group's load balancer. It
// lets an Ingress keep the load balancer that it has. It admits nobody: package ingressgroup does that.
func (in ClassReader) takenByOthers(ingress *netv1.Ingress, group string) (taken bool) {
	all, _ := in.Ingresses.Find(ingressesByGroup, "", group) // The runtime sees a failed read.
	names := []string{in.Config.NameFor(group)}
	for _, other := range all {
		if name := strings.TrimSpace(other.Annotations[annotation.Prefix+annotation.BalancerName]); name != "" && naming.IDOf(other) != naming.IDOf(ingress) {
			names = append(names, strings.ToLower(name))
		}
	}
	for _, other := range all {
		if hasAddressOf(other, names) {
			if in.Config.Trusted.Allows(ingress.Namespace, other.Namespace) {
				return false
			}
			taken = true
		}
	}
	return taken
}

// hasAddressOf reports whether the Ingress's status names a load balancer with one of the names.
func hasAddressOf(ingress *netv1.Ingress, names []string) bool {
	for _, address := range ingress.Status.LoadBalancer.Ingress {
		host := strings.TrimPrefix(address.Hostname, "internal-")
		for _, name := range names {
			if strings.HasPrefix(host, name+"-") {
				return true
			}
		}
	}
	return false
}

package alb

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Served reports whether the Ingress is of our class, or was until that class was deleted.
func Served(ingress *netv1.Ingress, in ClassInputs) bool {
	name, class := in.classOf(ingress)
	return isOurClass(name, class) || class == nil && lostClass(ingress, name)
}

func (in ClassInputs) classOf(ingress *netv1.Ingress) (string, *netv1.IngressClass) {
	classes, _ := in.Classes.List("") // The runtime sees a failed read.
	return classOf(ingress, classes)
}

// classOf gives an Ingress that names no class the one that has served it, or else the newest default one, as the API server does.
func classOf(ingress *netv1.Ingress, classes []*netv1.IngressClass) (name string, class *netv1.IngressClass) {
	if name, ok := ingress.Annotations[classAnnotation]; ok {
		return name, nil
	}
	name = aws.ToString(ingress.Spec.IngressClassName)
	if note, _ := classNoteOf(ingress); name == "" && note.Default {
		name = note.Class
	}
	for _, one := range classes {
		isDefault := one.Annotations[netv1.AnnotationIsDefaultIngressClass] == "true"
		if one.Name == name || name == "" && isDefault && (class == nil || class.CreationTimestamp.Before(&one.CreationTimestamp)) {
			class = one
		}
	}
	return name, class
}

func isOurClass(name string, class *netv1.IngressClass) bool {
	if class != nil {
		return class.Spec.Controller == classController
	}
	return name == className
}

// Group returns the key of the Ingress's load balancer: its group's name, or its own.
func Group(ingress *netv1.Ingress, in ClassInputs) string {
	params := in.paramsOf(ingress)
	switch group := cmp.Or(params.group(), groupOf(ingress)); {
	case params.fault != nil:
		return provision.Stay
	case group == "":
		return idOf(ingress)
	case GroupName.MatchString(group) && (params.group() != "" || !in.takenByOthers(ingress, group)):
		return group
	default:
		return provision.Stay
	}
}

// classParams is what an Ingress's class says about it.
type classParams struct {
	name string
	elbv2api.IngressClassParamsSpec
	// fault is why the parameters cannot be used. They are then empty.
	fault *report.Finding
	// excluded is true if the fault is that the class is not for the Ingress's namespace.
	excluded bool
	// missing is true if the fault is that the class, or something that it needs, is not in view.
	missing bool
}

func (c classParams) group() string {
	if c.Group == nil {
		return ""
	}
	return c.Group.Name
}

var paramsByGroup = &read.Index[elbv2api.IngressClassParams]{Keys: func(params *elbv2api.IngressClassParams) []string {
	return []string{classParams{IngressClassParamsSpec: params.Spec}.group()}
}}

func (in ClassInputs) paramsOf(ingress *netv1.Ingress) classParams {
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
		return classParams{fault: fault("name an IngressClassParams of elbv2.k8s.aws", "has parameters of the kind %s", ref.Kind)}
	}
	params, err := in.Params.Get("", ref.Name)
	if err != nil {
		return classMissing("create it", "the class %s has the IngressClassParams %s: %v", class.Name, ref.Name, err)
	}
	if params.Spec.NamespaceSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(params.Spec.NamespaceSelector)
		if err != nil {
			return classParams{fault: fault("correct it", "has a bad namespaceSelector: %v", err)}
		}
		namespace, err := in.Namespaces.Get("", ingress.Namespace)
		if err != nil {
			return classMissing("check the manager's role", "the class %s has a namespaceSelector, and this namespace: %v", class.Name, err)
		}
		if !selector.Matches(labels.Set(namespace.Labels)) {
			return classParams{excluded: true, fault: fault("use another class, or have the namespace labelled "+selector.String(), "is not for this namespace")}
		}
	}
	return classParams{name: params.Name, IngressClassParamsSpec: params.Spec}
}

// override puts the class's parameters in place of the member's annotations. Tags and attributes go key by key.
func (m *member) override(c classParams) {
	set := func(name, from string, values ...string) {
		if value := strings.Join(values, ","); value != "" {
			m.values[name], m.fields[field(name)] = value, "IngressClassParams "+c.name+" spec."+from
		}
	}
	merge := func(name, from string, pairs []elbv2api.Pair) {
		for _, pair := range pairs {
			set(name, from, m.values[name], pairEscaper.Replace(pair.Key+"="+pair.Value))
		}
	}
	if c.WAFv2ACLARN+c.WAFv2ACLName != "" {
		delete(m.values, webACL)
		delete(m.values, webACLName)
	}
	set(groupName, "group", c.group())
	set(balancerName, "loadBalancerName", c.LoadBalancerName)
	set(scheme, "scheme", c.Scheme)
	set(addressType, "ipAddressType", c.IPAddressType)
	set(targetType, "targetType", c.TargetType)
	set(inboundCIDRs, "inboundCIDRs", c.InboundCIDRs...)
	set(prefixLists, "PrefixListsIDs", c.PrefixListsIDsLegacy...)
	set(prefixLists, "prefixListsIDs", c.PrefixListsIDs...)
	set(certificateARN, "certificateArn", c.CertificateARN...)
	set(sslPolicy, "sslPolicy", c.SSLPolicy)
	set(sslRedirect, "sslRedirectPort", c.SSLRedirectPort)
	set(webACL, "wafv2AclArn", c.WAFv2ACLARN)
	set(webACLName, "wafv2AclName", c.WAFv2ACLName)
	merge(resourceTags, "tags", c.Tags)
	merge(balancerAttributes, "loadBalancerAttributes", c.LoadBalancerAttributes)
	for _, l := range c.Listeners {
		merge(attributesOf(types.ProtocolEnum(l.Protocol), l.Port), "listeners", l.ListenerAttributes)
	}
	if c.Subnets != nil {
		m.fields[field(subnets)] = "IngressClassParams " + c.name + " spec.subnets"
		delete(m.values, subnets)
		set(subnets, "subnets", c.Subnets.IDs...)
		m.subnetTags = c.Subnets.Tags
	}
	if c.MinimumLoadBalancerCapacity != nil || c.IPAMConfiguration != nil {
		m.Findings.Add(report.Warnf(reasonUnsupported, "IngressClassParams "+c.name, "minimumLoadBalancerCapacity and ipamConfiguration are not applied").Fix("set them in AWS, and remove them here"))
	}
}

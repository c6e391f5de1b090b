package alb_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

func (r *rig) class(name string, spec elbv2api.IngressClassParamsSpec) *netv1.IngressClass {
	r.params[name] = &elbv2api.IngressClassParams{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	r.classes[name] = &netv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: netv1.IngressClassSpec{
		Controller: "ingress.k8s.aws/alb", Parameters: &netv1.IngressClassParametersReference{APIGroup: new("elbv2.k8s.aws"), Kind: "IngressClassParams", Name: name},
	}}
	return r.classes[name]
}

func TestAClassOverridesAnnotationsAndOwnsItsGroup(t *testing.T) {
	r := newRig(t)
	r.WebACL("company")
	chosen := []string{r.Subnet("a", "tier", "edge"), r.Subnet("b", "tier", "edge")}
	r.class("edge", elbv2api.IngressClassParamsSpec{
		Group: &elbv2api.IngressGroup{Name: group}, Scheme: "internal", TargetType: "ip", InboundCIDRs: []string{"10.1.0.0/16"}, WAFv2ACLName: "company",
		Subnets: &elbv2api.SubnetSelector{Tags: map[string][]string{"tier": {"edge"}}}, Tags: []elbv2api.Pair{{Key: "team", Value: "platform"}},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"edge": "yes"}},
	})
	r.services["web"].Annotations = map[string]string{prefix + "target-type": "instance"}
	squatter := r.put("squatter", "Prefix / docs")
	a := r.put("a", "group.name=mine", "scheme=internet-facing", "inbound-cidrs=0.0.0.0/0", "wafv2-acl-arn=none", "tags=team=a,env=dev", "Exact /a web")
	b := r.put("b", "Exact /b api")
	squatter.Namespace, b.Namespace = "evil", "other"
	for _, ingress := range []*netv1.Ingress{a, b} {
		ingress.Spec.IngressClassName = new("edge")
		r.namespaces[ingress.Namespace] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"edge": "yes"}}}
	}
	assert.Equal(t, group, alb.Group(a, r.classInputs()))

	balancer := r.settle()
	assert.Equal(t, `internal platform 2
80 ["/b -> api" "/a -> web" "404"] 0
["api ip" "web ip"] map["backend":[] "lb:team":["10.1.0.0/16 80-80"]]`, summary(r.View()))
	acl, _ := r.Protections(*balancer.LoadBalancerArn)
	assert.Equal(t, []string{"company", "dev"}, []string{acl, balancer.Tags["env"]})
	assert.ElementsMatch(t, chosen, subnetsOf(balancer))
	assert.Empty(t, slices.Concat(r.findings["a"], r.findings["b"]))
	assert.Contains(t, r.told("squatter"), "another namespace or class")

	r.params["edge"].Spec.InboundCIDRs = []string{"office"}
	r.sync()
	assert.Contains(t, r.told("a"), "IngressClassParams edge spec.inboundCIDRs")
	r.params["edge"].Spec.InboundCIDRs = nil
	r.namespaces["shop"].Labels = nil
	assert.Equal(t, provision.Stay, alb.Group(a, r.classInputs()))
	assert.NotEqual(t, "web", r.sync().Listeners[80].Answer("", "/a"))

	r.namespaces["shop"].Labels = r.namespaces["other"].Labels
	r.params["edge"].Spec.InboundCIDRs = []string{"10.1.0.0/16"}
	r.settle()
	delete(r.params, "edge")
	r.sync()
	assert.Empty(t, awstest.Mutations(r.Reset()), "parameters that are missing change nothing")
	assert.Contains(t, r.told("a"), "IngressClassParams edge")
}

func TestAnIngressWithNoClassGetsTheDefault(t *testing.T) {
	r := &rig{account: &alb.Account{}, classes: objects[netv1.IngressClass]{}, params: objects[elbv2api.IngressClassParams]{}}
	class, ingress := r.class("edge", elbv2api.IngressClassParamsSpec{}), &netv1.Ingress{}
	assert.False(t, alb.Served(ingress, r.classInputs()))
	class.Annotations = map[string]string{netv1.AnnotationIsDefaultIngressClass: "true"}
	assert.True(t, alb.Served(ingress, r.classInputs()))
	r.classes["newer"] = &netv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "newer", Annotations: class.Annotations, CreationTimestamp: metav1.Now()}}
	assert.False(t, alb.Served(ingress, r.classInputs()))
}

func TestDefaultsApplyWhereNothingIsSaid(t *testing.T) {
	r := newRig(t)
	certificate := "certificate-arn=" + r.Certificate("a.test")
	r.put("a", certificate, "tags=team=a,env=dev", "Prefix / web")
	assert.Equal(t, "ELBSecurityPolicy-TLS13-1-2-2021-06", r.sync().Listeners[443].Policy)

	r.configure = func(a *alb.Account) {
		a.Defaults = config.Defaults{Scheme: "internet-facing", TargetType: "ip", SSLPolicy: "ELBSecurityPolicy-2016-08", Tags: map[string]string{"team": "platform"}}
	}
	r.restart()
	b := r.settle()
	l := b.Listeners[443]
	assert.Equal(t, []string{"internet-facing", "web ip", "ELBSecurityPolicy-2016-08"}, []string{string(b.Scheme), r.View().TargetGroups[0], l.Policy})
	for _, arn := range []string{*b.LoadBalancerArn, l.ARN, l.Rules[0].ARN} {
		assert.Subset(t, r.TagsOf(arn), map[string]string{"team": "platform", "env": "dev"}, arn)
	}
	r.put("a", certificate, "Prefix / web")
	r.settle()
	assert.NotContains(t, r.TagsOf(l.Rules[0].ARN), "env")
}

package alb_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

const upstreamRule = "elbv2.k8s.aws/targetGroupBinding=shared"

func (r *rig) admit(group, cidr string, from, to int32, description string) {
	r.must(r.EC2.AuthorizeSecurityGroupIngress(r.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &group, IpPermissions: []ec2types.IpPermission{{
		IpProtocol: new("tcp"), FromPort: &from, ToPort: &to, IpRanges: []ec2types.IpRange{{CidrIp: &cidr, Description: &description}},
	}}}))
}

func (r *rig) reconfigure(configure func(*alb.Account)) {
	r.configure = configure
	r.restart()
}

func TestATakeOverDropsNoRuleAndOpensNothing(t *testing.T) {
	r := newRig(t)
	host := r.upstreamStack()
	for obstacle, lines := range map[string][]string{
		`lose the rule path-pattern["/*"] on port 80`: {"Exact /a web"},
		"lose the target group":                       {"Prefix / api"},
		"lose the HTTP listener on port 80":           {`listen-ports=[{"HTTP":81}]`, "Prefix / web"},
		"open port 81 to 0.0.0.0/0":                   {`listen-ports=[{"HTTP":80},{"HTTP":81}]`, "Prefix / web"},
		"open port 80 to ::/0":                        {"ip-address-type=dualstack", "Prefix / web"},
	} {
		served(r.put("a", append(lines, "target-type=ip")...), host)
		require.ErrorContains(t, r.try(), obstacle)
		assert.Empty(t, awstest.Mutations(r.Reset()), obstacle)
	}

	// A member or a class that is out of view has narrowed the sources.
	front := r.View().Balancers[0].SecurityGroups[0]
	r.must(r.EC2.RevokeSecurityGroupIngress(t.Context(), &ec2.RevokeSecurityGroupIngressInput{
		GroupId: &front, IpProtocol: new("tcp"), FromPort: new(int32(80)), ToPort: new(int32(80)), CidrIp: new("0.0.0.0/0"),
	}))
	r.admit(front, "10.0.0.0/8", 80, 80, "")
	served(r.put("a", "target-type=ip", "Prefix / web"), host)
	require.ErrorContains(t, r.try(), "open port 80 to 0.0.0.0/0")
	assert.Empty(t, awstest.Mutations(r.Reset()))

	served(r.put("a", "target-type=ip", "inbound-cidrs=10.1.0.0/16", "Prefix / web"), host)
	assert.Equal(t, host, *r.settle().DNSName)
	assert.Equal(t, []string{"10.1.0.0/16 80-80"}, r.View().SecurityGroups["lb:team"])
}

func TestAnIngressThatAWSsControllerGroupedByALostClassStaysInNoNewGroup(t *testing.T) {
	r := &rig{account: &alb.Account{}, classes: objects[netv1.IngressClass]{}, params: objects[elbv2api.IngressClassParams]{}}
	ingress := &netv1.Ingress{Spec: netv1.IngressSpec{IngressClassName: new("alb")}}
	ingress.Finalizers = []string{"group.ingress.k8s.aws/" + group}
	assert.Equal(t, provision.Stay, alb.Group(ingress, r.classInputs()))
}

func TestWhatWasNotTakenOverKeepsItsFinalizers(t *testing.T) {
	r := newRig(t)
	served(r.put("a", "target-type=ip", "Prefix / web"), r.upstreamStack())
	r.remove("a")
	require.ErrorContains(t, r.try(), "k8s-team-1 of AWS's controller was not taken over")
	assert.Empty(t, awstest.Mutations(r.Reset()))

	r.must(r.ELB.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerArn: r.View().Balancers[0].LoadBalancerArn}))
	require.NoError(t, r.try())
}

func TestMembersOutOfViewKeepTheirRulesAndSettings(t *testing.T) {
	r := newRig(t)
	r.trust(guest, "platform")
	r.put("a", "Exact /a web")
	r.put("b", "Exact /b api").Namespace = guest
	r.put("settings", "scheme=internet-facing", "inbound-cidrs=10.1.0.0/16").Namespace = "platform"
	r.settle()
	all := r.ingresses

	r.ingresses = all[:2:2]
	r.reconfigure(func(a *alb.Account) { a.Watched = []string{namespace, guest} })
	r.sync()
	assert.Empty(t, awstest.Mutations(r.Reset()), "without the member that only gives settings")

	r.ingresses = all[:1:1]
	r.reconfigure(func(a *alb.Account) { a.Watched = []string{namespace} })
	r.put("a", "Exact /moved web")
	assert.Equal(t, []string{"/b -> api", "/moved -> web", "404"}, r.settle().Listeners[80].Lines())
	assert.Contains(t, r.told("a"), "not watched")

	r.remove("a")
	b := r.sync()
	assert.Equal(t, []string{"/b -> api", "404"}, b.Listeners[80].Lines(), "the last member in view takes only its own rules")
	assert.Equal(t, types.LoadBalancerSchemeEnumInternetFacing, b.Scheme)
	assert.Equal(t, []string{"10.1.0.0/16 80-80"}, r.View().SecurityGroups["lb:team"])
}

func TestAGroupIsHeldWhileItsOwnersIngressIsReplaced(t *testing.T) {
	r := newRig(t)
	r.reconfigure(func(a *alb.Account) { a.Hold = time.Hour })
	r.put("a", "Prefix / web")
	r.sync()

	r.remove("a")
	r.sync()
	assert.Empty(t, r.View().SecurityGroups)
	r.putOldest("x", "Prefix / api")
	assert.Nil(t, r.sync().LoadBalancerArn, "a claim that comes after the deletion")
	r.put("a", "Prefix / web")
	assert.Equal(t, []string{"/* -> web", "404"}, r.sync().Listeners[80].Lines())

	r.remove("a")
	assert.Nil(t, r.settle().LoadBalancerArn, "a claim that was waiting, and a restart")
	assert.Equal(t, map[string][]string{"lb:team": nil}, r.View().SecurityGroups)
	r.put("a", "Prefix / web")
	assert.Equal(t, []string{"/* -> web", "404"}, r.settle().Listeners[80].Lines())

	r.trust(guest)
	r.put("b", "Exact /b docs").Namespace = guest
	r.remove("a")
	r.settle()
	r.put("a", "Prefix / web")
	assert.Equal(t, []string{"/b -> docs", "/* -> web", "404"}, r.settle().Listeners[80].Lines(), "a trusted member does not inherit it meanwhile")

	r.reconfigure(func(a *alb.Account) { a.Hold = time.Millisecond })
	r.remove("a", "b")
	for deadline := time.Now().Add(time.Minute); r.sync().LoadBalancerArn == nil; time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the hold does not end")
	}
	assert.Equal(t, []string{"/* -> api", "404"}, r.settle().Listeners[80].Lines())
}

func TestANetworkLoadBalancerOutlastsItsSchemeAnnotation(t *testing.T) {
	r := newRig(t)
	r.serve("scheme=internet-facing")
	before := r.settle()
	r.serve()
	assert.Equal(t, before, r.settle())
	r.serve("scheme=internal")
	assert.Equal(t, types.LoadBalancerSchemeEnumInternal, r.settle().Scheme)
}

func TestTargetsOnSilentNodesStayWhileNoneIsReady(t *testing.T) {
	r := newRig(t)
	slice := r.endpoints("web", 8080, "10.0.9.1", "10.0.9.2")
	for i, name := range []string{"silent", "stopped"} {
		r.node(name, "i-"+name)
		slice.Endpoints[i].NodeName = &name
	}
	r.put("a", "target-type=ip", "Prefix / web")
	r.sync()

	r.nodes["silent"].Status.Conditions[0].Status = corev1.ConditionUnknown
	r.nodes["stopped"].Status.Conditions[0].Status = corev1.ConditionFalse
	slice.Endpoints[0].Conditions.Ready, slice.Endpoints[1].Conditions.Ready = new(false), new(false)
	r.settle()
	assert.Equal(t, []string{"10.0.9.1:8080"}, r.Targets())
	slice.Endpoints[0].Conditions.Terminating = new(true)
	r.settle()
	assert.Equal(t, []string{"10.0.9.1:8080"}, r.Targets(), "its pod is evicted for the same silence")

	slice.Endpoints[1].Conditions.Ready = new(true)
	r.sync()
	assert.Equal(t, []string{"10.0.9.2:8080"}, r.Targets())
}

func TestANodeThatKarpenterDisruptsIsDrained(t *testing.T) {
	r := newRig(t)
	id, _ := r.Instance(r.SecurityGroup("nodes", clusterTag, "owned"))
	node := r.node("n", id)
	r.put("a", "Prefix / web")
	r.sync()
	require.Len(t, r.Targets(), 1)
	node.Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}}
	require.NoError(t, r.follow())
	assert.Empty(t, r.Targets())
}

func TestNarrowingATakenOverBindingRevokesItsOldRange(t *testing.T) {
	r := newRig(t)
	nodes := r.SecurityGroup("nodes", clusterTag, "owned")
	_, pod := r.Instance(nodes)
	r.endpoints("web", 8080, pod)
	r.admit(nodes, "10.1.0.0/16", 0, 65535, upstreamRule)
	r.admit(nodes, "192.0.2.0/24", 22, 22, "by hand")
	backend := r.SecurityGroup("k8s-traffic", "elbv2.k8s.aws/cluster", cluster)
	r.must(r.EC2.AuthorizeSecurityGroupIngress(t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &nodes, IpPermissions: []ec2types.IpPermission{{
		IpProtocol: new("tcp"), FromPort: new(int32(80)), ToPort: new(int32(80)), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &backend, Description: new(upstreamRule)}},
	}}}))
	object := newBinding("web", r.TargetGroup("theirs", "ip"))
	r.bind(objects[elbv2api.TargetGroupBinding]{"web": object})
	r.sync()
	assert.Equal(t, []string{"RegisterTargets"}, awstest.Mutations(r.Reset()))

	rule := &object.Spec.Networking.Ingress[0]
	rule.From[0].IPBlock.CIDR, rule.Ports = "10.1.2.0/24", []elbv2api.Port{{Port: new(intstr.FromInt32(8080))}}
	r.sync()
	assert.Equal(t, []string{"AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress"}, awstest.Mutations(r.Reset()))
	assert.Equal(t, []string{"10.1.2.0/24 8080-8080", "192.0.2.0/24 22-22", "k8s-traffic 80-80"}, r.View().SecurityGroups["nodes"])
}

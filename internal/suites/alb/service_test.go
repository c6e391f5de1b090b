package alb_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const servicePrefix = "service.beta.kubernetes.io/aws-load-balancer-"

// serve has the rig's passes be over the Service web, with these "annotation=value" lines.
func (r *rig) serve(lines ...string) *corev1.Service {
	service := r.services["web"]
	service.Spec.Type, service.Annotations = corev1.ServiceTypeLoadBalancer, map[string]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		if !strings.Contains(key, "/") {
			key = servicePrefix + key
		}
		service.Annotations[key] = value
	}
	r.other = func() (err error) {
		for waiting := true; waiting; _, waiting = errors.AsType[*provision.Waiting](err) {
			m := &provision.Member[corev1.Service, corev1.ServiceStatus]{Object: service, Status: *service.Status.DeepCopy()}
			request, in := &alb.ServiceRequest{Key: "shop/web", Log: logr.Discard()}, alb.AccountInputs{Account: r.account}
			if service.DeletionTimestamp != nil {
				request.Leaving = append(request.Leaving, m)
				return alb.DeleteService(r.t.Context(), request, in)
			}
			request.Members = append(request.Members, m)
			_, err = alb.EnsureService(r.t.Context(), request, in)
			if _, err := alb.FollowService(r.t.Context(), request, r.targetInputs()); err != nil {
				return err
			}
			service.Status, r.findings = m.Status, map[string]report.Findings{"web": m.Findings}
		}
		return err
	}
	return service
}

func serviceLifecycle(r *rig) []stage {
	_, pod := r.Instance(r.SecurityGroup("nodes", clusterTag, "owned"))
	r.endpoints("web", 8080, pod)
	certificate := r.Certificate("a.test")
	return []stage{
		{"create", func() { r.serve("nlb-target-type=ip", "additional-resource-tags=team=a") }, `internal a 2
80 ["web"] 0
["web ip ` + pod + `:8080"] map["backend":[] "lb:shop/web:service":["0.0.0.0/0 80-80"] "nodes":["backend 8080-8080"]]`, nil},
		{"change", func() {
			r.serve("nlb-target-type=ip", "ssl-cert="+certificate, "proxy-protocol=*", corev1.AnnotationLoadBalancerSourceRangesKey+"=10.1.0.0/16").Spec.Ports[0].Port = 443
		}, `internal  2
443 ["web"] 1
["web ip ` + pod + `:8080"] map["backend":[] "lb:shop/web:service":["10.1.0.0/16 443-443"] "nodes":["backend 8080-8080"]]`, nil},
		{"delete", func() { r.serve().DeletionTimestamp = new(metav1.Now()) }, `[] map["nodes":[]]`, nil},
	}
}

func TestAServicesPortsBecomeListeners(t *testing.T) {
	r := newRig(t)
	id, _ := r.Instance(r.SecurityGroup("nodes", clusterTag, "owned"))
	r.node("n", id)
	service := r.serve("scheme=internet-facing", "ssl-cert="+r.Certificate("a.test"), "ssl-ports=tls", "alpn-policy=HTTP2Preferred", "cross-zone-load-balancing-enabled=true",
		"subnets="+r.Public[1], "eip-allocations=eipalloc-1", "name=edge")
	service.Spec.HealthCheckNodePort, service.Spec.LoadBalancerSourceRanges = 30999, []string{"10.1.0.0/16"}
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "tls", Port: 443, NodePort: 30443}, corev1.ServicePort{Name: "log", Port: 514, NodePort: 30514, Protocol: "UDP"},
		corev1.ServicePort{Name: "dns", Port: 53, NodePort: 30053, Protocol: "UDP"}, corev1.ServicePort{Name: "dns-tcp", Port: 53, NodePort: 30053})
	b := r.settle()
	assert.Empty(t, r.findings["web"])
	assert.Equal(t, []any{"network", "edge", []string{r.Public[1]}}, []any{string(b.Type), *b.LoadBalancerName, subnetsOf(b)})
	for port, protocol := range map[int32]string{80: "TCP", 443: "TLS", 514: "UDP", 53: "TCP_UDP"} {
		assert.Equal(t, protocol, b.Listeners[port].Protocol)
	}
	assert.Equal(t, config.DefaultSSLPolicy, b.Listeners[443].Policy)
	assert.Equal(t, "true", r.attribute(b, "load_balancing.cross_zone.enabled"))
	assert.Equal(t, *b.DNSName, service.Status.LoadBalancer.Ingress[0].Hostname)
	assert.Equal(t, []string{id + ":30053", id + ":30080", id + ":30443", id + ":30514"}, r.Targets())
	groups := r.View().SecurityGroups
	assert.Equal(t, []string{"backend 30053-30514/udp", "backend 30053-30999"}, groups["nodes"])
	assert.Equal(t, []string{"10.1.0.0/16 443-443", "10.1.0.0/16 514-514/udp", "10.1.0.0/16 53-53", "10.1.0.0/16 53-53/udp", "10.1.0.0/16 80-80"}, groups["lb:shop/web:service"])

	in := alb.AccountInputs{Account: r.account}
	ofIngresses, err := alb.Stacks(t.Context(), in)
	require.NoError(t, err)
	assert.Empty(t, ofIngresses, "the sweep of Ingresses")
	ofServices, err := alb.ServiceStacks(t.Context(), in)
	require.NoError(t, err)
	assert.Equal(t, "shop/web", ofServices[0].Key)
}

func TestABadServiceKeepsItsListenersUnlessARestrictionFails(t *testing.T) {
	r := newRig(t)
	const ranges = corev1.AnnotationLoadBalancerSourceRangesKey
	for _, c := range []struct {
		lines     []string
		listeners int
		told      string
	}{
		{[]string{"scheme=public"}, 1, servicePrefix + "scheme"},
		{[]string{"eip-allocations=eipalloc-1"}, 1, "1 entries for 2 subnets"},
		{[]string{"disable-nlb-sg=true"}, 1, "stays as it is"},
		{[]string{ranges + "=10.1.0.0"}, 0, ranges},
		{[]string{strings.TrimSuffix(ranges, "s") + "=10.1.0.0/16"}, 0, "correct its name"},
		{[]string{ranges + "=10.1.0.0/16", "nlb-target-type=lambda"}, 0, "lacks a restriction"},
		{[]string{"security-groups=absent"}, 0, servicePrefix + "security-groups"},
	} {
		r.serve()
		require.Len(t, r.sync().Listeners, 1)
		r.serve(c.lines...)
		assert.Len(t, r.sync().Listeners, c.listeners, c.lines)
		assert.Contains(t, r.told("web"), c.told)
	}
}

func TestAServicesLoadBalancerIsTakenOver(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	tags := func(id string) []string {
		return []string{"elbv2.k8s.aws/cluster", cluster, "service.k8s.aws/stack", "shop/web", "service.k8s.aws/resource", id}
	}
	front := r.SecurityGroup("k8s-shop-web-1", tags("ManagedLBSecurityGroup")...)
	r.admit(front, "0.0.0.0/0", 80, 80, "")
	made, err := r.ELB.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		Name: new("k8s-shop-web-1"), Type: "network", Scheme: "internal", Subnets: r.Private[:1], Tags: awstest.Tags(tags("LoadBalancer")...),
		SecurityGroups: []string{front},
	})
	require.NoError(t, err)
	theirs := made.LoadBalancers[0]
	targets, err := r.ELB.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{
		Name: new("k8s-shop-web-2"), VpcId: &r.VPC, Port: new(int32(nodePort)), Protocol: "TCP", TargetType: "instance", Tags: awstest.Tags(tags("shop/web:80")...),
	})
	require.NoError(t, err)
	r.must(r.ELB.CreateListener(ctx, &elb.CreateListenerInput{
		LoadBalancerArn: theirs.LoadBalancerArn, Port: new(int32(80)), Protocol: "TCP", DefaultActions: []types.Action{{Type: "forward", TargetGroupArn: targets.TargetGroups[0].TargetGroupArn}},
	}))
	proxyProtocol := types.TargetGroupAttribute{Key: new("proxy_protocol_v2.enabled"), Value: new("true")}
	r.must(r.ELB.ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: targets.TargetGroups[0].TargetGroupArn, Attributes: []types.TargetGroupAttribute{proxyProtocol},
	}))
	service := r.serve("proxy-protocol=*")
	service.Finalizers, service.Status.LoadBalancer.Ingress = []string{"service.k8s.aws/resources"}, []corev1.LoadBalancerIngress{{Hostname: *theirs.DNSName}}
	require.ErrorContains(t, r.try(), "--aws-take-over")
	assert.Empty(t, awstest.Mutations(r.Reset()))

	r.configure = func(a *alb.Account) { a.TakeOver = true }
	r.restart()
	r.sync()
	assert.NotRegexp(t, "Listener|CreateTargetGroup|LoadBalancer|SetSubnets", fmt.Sprint(awstest.Mutations(r.Reset())))
	assert.Equal(t, *theirs.DNSName, *r.settle().DNSName)
	assert.Equal(t, []string{"web instance"}, r.View().TargetGroups)

	r.serve()
	r.settle()
	attributes, err := r.ELB.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: targets.TargetGroups[0].TargetGroupArn})
	require.NoError(t, err)
	proxyProtocol.Value = new("false")
	assert.Contains(t, attributes.Attributes, proxyProtocol)
}

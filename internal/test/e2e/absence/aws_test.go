package absence_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func TestALBsNLBsAndBindings(t *testing.T) {
	i := newInstallation(t)
	aws := awstest.NewAccount(t).NewSession("test")
	i.AWS = aws.Connect
	i.flags = []string{"--suites=alb", "--cluster-name=test", "--aws-vpc-id=" + aws.VPC, "--orphan-grace=1ms"}
	instance, pod := aws.Instance(aws.SecurityGroup("nodes", "kubernetes.io/cluster/test", "owned"))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{ProviderID: "aws:///us-east-1a/" + instance}}
	i.Create(node)
	setNode := func(status corev1.ConditionStatus) {
		i.UpdateStatus(node, func() { node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}} })
	}
	setNode(corev1.ConditionTrue)

	backend := `
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints: [{addresses: [` + pod + `], nodeName: node}]
---`
	ingress := func(name, class string) string {
		return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s, annotations: {alb.ingress.kubernetes.io/inbound-cidrs: 0.0.0.0/0}}
spec:
  ingressClassName: %[2]s
  rules: [{http: {paths: [{path: /%[1]s, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}]}}]
---`, name, class)
	}
	class := func(name, parameters string) string {
		return fmt.Sprintf(`
apiVersion: elbv2.k8s.aws/v1beta1
kind: IngressClassParams
metadata: {name: %[1]s}
spec: {targetType: ip, %[2]s}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %[1]s}
spec: {controller: ingress.k8s.aws/alb, parameters: {apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: %[1]s}}
---`, name, parameters)
	}
	own := i.apply(i.Env, "# The class alb has a group that spans both namespaces."+backend+
		class("alb", "group: {name: team}, scheme: internet-facing, inboundCIDRs: [10.1.0.0/16]")+
		class("private", "inboundCIDRs: [10.2.0.0/16], namespaceSelector: {}")+
		ingress("a", "alb")+ingress("alone", "private")+`
apiVersion: v1
kind: Service
metadata: {name: nlb, annotations: {service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing}}
spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, loadBalancerSourceRanges: [10.3.0.0/16], ports: [{port: 443}]}
`)
	binding := func(name, cidr string) string {
		return fmt.Sprintf(`
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: bound}
spec: {targetGroupARN: %q, serviceRef: {name: web, port: 80}, networking: {ingress: [{from: [{ipBlock: {cidr: %s}}], ports: [{port: 8080}]}]}}
`, aws.TargetGroup(name, "ip"), cidr)
	}
	i.apply(i.Env, binding("own", "10.4.0.0/16"))
	other := i.apply(i.other, "# The other member."+backend+ingress("b", "alb")+binding("other", "10.5.0.0/16"))

	var calls atomic.Int64
	failReads := func(fails func() bool) {
		aws.Set(func(b *awstest.Behaviour) {
			b.Fault = func(_ int, operation string) (before, after error) {
				calls.Add(1)
				if !awstest.Mutates(operation) && fails() {
					return awstest.Error("InternalFailure", "no answer"), nil
				}
				return nil, nil
			}
		})
	}
	never := func() bool { return false }
	failReads(never)
	i.remoteCalls = func() int { return int(calls.Load()) }
	i.facts = func() []string { return awsFacts(aws) }
	i.settled = []string{
		"80 /a -> web", "80 /b -> web", "80 /alone -> web", "443 nlb", "lb:team admits 10.1.0.0/16", "alone admits 10.2.0.0/16", "nlb:service admits 10.3.0.0/16",
		"nodes admits 10.4.0.0/16", "nodes admits 10.5.0.0/16", "nodes admits backend 8080-3", "nlb instance i-", "own ip 10", "other ip 10", "web ip 10.* #3",
	}

	setReady := func(ready bool) {
		for _, e := range []*harness.Env{i.Env, i.other} {
			slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
			e.Update(slice, func() { slice.Endpoints[0].Conditions.Ready = &ready })
		}
	}
	i.absences = []absence{
		i.removal("", "", own["IngressClass/alb"]),
		i.removal("", "", own["IngressClassParams/alb"]),
		i.removal("", "", own["IngressClassParams/alb"], own["IngressClass/alb"]),
		i.removal("", "", own["IngressClass/private"]),
		i.removal("", "", own["IngressClassParams/private"]),
		i.removal(`/b -> web|web ip .* #3|other ip`, `/b -> 503|other ip #`, other["Service/web"]),
		{name: "a silent node", begin: func() func() {
			setNode(corev1.ConditionUnknown)
			// In a cluster too, the endpoints follow the node.
			if i.manager != nil {
				i.awaitQuiet()
			}
			setReady(false)
			return func() {
				setReady(true)
				setNode(corev1.ConditionTrue)
			}
		}},
		{name: "failing reads of AWS", flags: []string{"--drift-period=1h"}, begin: func() func() {
			random := rand.New(rand.NewPCG(*seed, 1))
			failReads(func() bool { return random.IntN(12) == 0 })
			return func() { failReads(never) }
		}},
	}
	i.run()
}

func awsFacts(aws *awstest.Session) (facts []string) {
	view := aws.View()
	for _, b := range view.Balancers {
		facts = append(facts, fmt.Sprint(*b.LoadBalancerArn, " ", b.Scheme, " ", b.SecurityGroups))
		for port, l := range b.Listeners {
			for _, line := range l.Lines() {
				facts = append(facts, fmt.Sprint(l.ARN, " ", port, " ", line))
			}
		}
	}
	// Several target groups can look alike, so they are numbered.
	seen := map[string]int{}
	for _, group := range view.TargetGroups {
		seen[group]++
		facts = append(facts, fmt.Sprint("target group ", group, " #", seen[group]))
	}
	for name, rules := range view.SecurityGroups {
		for _, rule := range rules {
			facts = append(facts, name+" admits "+rule)
		}
	}
	return facts
}

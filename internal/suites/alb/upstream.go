package alb

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// heldByUpstream reports whether the object has a finalizer of AWS's controller.
func (p *stackPass) heldByUpstream(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetFinalizers(), func(name string) bool {
		return strings.HasPrefix(strings.TrimPrefix(name, "group."), p.UpstreamDomain)
	})
}

func (p *stackPass) warnOfUpstreamsBalancer(object metav1.Object, findings *report.Findings) {
	if p.heldByUpstream(object) && p.Balancer.Tags[naming.UpstreamCluster] == "" {
		findings.Add(report.Warnf(reason.NotTakenOver, "metadata.finalizers", "the load balancer that AWS's controller made is not taken over, and will not be deleted").
			Fix("delete it in AWS once DNS has moved, and remove that controller's finalizer"))
	}
}

// checkNothingIsLeftBehind keeps the finalizers of leaving objects while AWS's controller still has a load balancer for one of them.
func (p *stackPass) checkNothingIsLeftBehind(ctx context.Context, leaving []metav1.Object) error {
	var stacks []string
	for _, object := range leaving {
		for _, finalizer := range object.GetFinalizers() {
			if group, ok := strings.CutPrefix(finalizer, "group."+p.UpstreamDomain); ok {
				stacks = append(stacks, group)
			} else if strings.HasPrefix(finalizer, p.UpstreamDomain) {
				stacks = append(stacks, provision.OwnKey(object))
			}
		}
	}
	for _, key := range lists.SortedSet(stacks) {
		tagged, err := p.observer.Finder.Tagged(ctx, cloud.Tags{naming.UpstreamCluster: p.Cluster, p.UpstreamDomain + "stack": key})
		if err != nil {
			return err
		}
		for _, arn := range lists.SortedKeys(tagged) {
			if !strings.Contains(arn, ":loadbalancer/") {
				continue
			}
			b, err := p.observer.Finder.FindBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
			if err != nil {
				return err
			}
			if b != nil && b.Tags[naming.TagStack] == "" && aws.ToString(b.VpcId) == p.VPC {
				p.RecheckAfter(p.SlowPollInterval())
				return provision.Terminal(report.Refusef(reason.NotTakenOver, "metadata.finalizers",
					"the load balancer %s of AWS's controller was not taken over and still exists, so an object that it serves keeps its finalizers", aws.ToString(b.LoadBalancerName)).
					Fix("delete it in AWS, with its target groups and security group, or remove that controller's finalizer from the object that is leaving"))
			}
		}
	}
	return nil
}

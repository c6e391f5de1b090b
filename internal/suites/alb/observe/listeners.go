package observe

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

// ObserveListeners adds the listeners, with their rules and certificates, to a stack.
func (o *Observer) ObserveListeners(ctx context.Context, s *stack.Stack) error {
	if s.Balancer == nil {
		return nil
	}
	var resources []*stack.Resource
	in := &elb.DescribeListenersInput{LoadBalancerArn: &s.Balancer.ARN, PageSize: aws.Int32(pageSize)}
	pages := elb.NewDescribeListenersPaginator(o.ELB, in)
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, described := range out.Listeners {
			l := &stack.Listener{Listener: described, Resource: stack.Resource{ARN: aws.ToString(described.ListenerArn)}}
			if err := o.observeListener(ctx, l); err != nil {
				return err
			}
			s.Listeners[aws.ToInt32(l.Port)] = l
			resources = append(resources, &l.Resource)
			for _, r := range l.Rules {
				resources = append(resources, &r.Resource)
			}
		}
	}
	return o.recallTags(ctx, resources)
}

func (o *Observer) observeListener(ctx context.Context, l *stack.Listener) error {
	if !o.IsNetwork() {
		if err := o.observeRules(ctx, l); err != nil {
			return err
		}
	}
	if cloud.EndsTLS(l.Protocol) {
		return o.observeCertificates(ctx, l)
	}
	return nil
}

func (o *Observer) observeRules(ctx context.Context, l *stack.Listener) error {
	pages := elb.NewDescribeRulesPaginator(o.ELB, &elb.DescribeRulesInput{ListenerArn: &l.ARN, PageSize: aws.Int32(pageSize)})
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, r := range out.Rules {
			// The default rule's priority is a word.
			if priority, err := strconv.ParseInt(aws.ToString(r.Priority), 10, 32); err == nil {
				l.Rules = append(l.Rules, &stack.Rule{Rule: r, Resource: stack.Resource{ARN: aws.ToString(r.RuleArn)}, PriorityNumber: int32(priority)})
			}
		}
	}
	slices.SortFunc(l.Rules, func(a, b *stack.Rule) int { return cmp.Compare(a.PriorityNumber, b.PriorityNumber) })
	return nil
}

func (o *Observer) observeCertificates(ctx context.Context, l *stack.Listener) error {
	pages := elb.NewDescribeListenerCertificatesPaginator(o.ELB, &elb.DescribeListenerCertificatesInput{ListenerArn: &l.ARN})
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, certificate := range out.Certificates {
			if arn := aws.ToString(certificate.CertificateArn); !aws.ToBool(certificate.IsDefault) && arn != l.DefaultCertificate() {
				l.ExtraCertificates = append(l.ExtraCertificates, arn)
			}
		}
	}
	return nil
}

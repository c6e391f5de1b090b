package resolve

import (
	"context"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Resolver looks up what members name in AWS. It asks about each name once.
type Resolver struct {
	*pass.Pass
	observer *observe.Observer
	observed *stack.Stack

	// ExternalGroups has the ARNs of the target groups that actions name and somebody else keeps.
	ExternalGroups map[string]string

	namedGroups        map[string][]cloud.SecurityGroup
	certificateStatus  map[string]string
	trustStores        map[string]string
	webACLs            map[string]string
	issued             []cloud.Certificate
	listedCertificates bool
}

// New returns a resolver for one pass over the observed stack.
func New(o *observe.Observer, observed *stack.Stack) *Resolver {
	return &Resolver{
		Pass:              o.Pass,
		observer:          o,
		observed:          observed,
		ExternalGroups:    map[string]string{},
		namedGroups:       map[string][]cloud.SecurityGroup{},
		certificateStatus: map[string]string{},
		trustStores:       map[string]string{},
	}
}

// Resolve turns the names that members use into IDs and ARNs, and refuses those that name nothing.
func (r *Resolver) Resolve(ctx context.Context, members []*wanted.Member) error {
	type step func(context.Context, *wanted.Member) error
	// A held member's guards still count.
	guardSteps := []step{r.resolveSecurityGroups, r.resolveWebACL, r.resolveTrustStores}
	otherSteps := []step{r.resolveSubnets, r.resolveCertificates, r.resolveTargetGroups}
	for _, m := range members {
		findingsBefore := len(*m.Findings)
		for _, run := range guardSteps {
			if err := run(ctx, m); err != nil {
				return err
			}
		}
		for _, run := range otherSteps {
			if m.Held {
				break
			}
			if err := run(ctx, m); err != nil {
				return err
			}
		}
		if len(*m.Findings) > findingsBefore {
			r.RecheckAfter(r.SlowPollInterval())
		}
	}
	return nil
}

// resolveTargetGroups finds those that actions name and somebody else keeps.
func (r *Resolver) resolveTargetGroups(ctx context.Context, m *wanted.Member) error {
	for _, one := range m.AllRoutes() {
		for _, name := range cloud.ForwardsOf(one.Actions) {
			if m.TargetGroups[name] != nil || r.ExternalGroups[name] != "" {
				continue
			}
			if arn, ok := r.observer.Reads.ExternalGroups.Recall(r.Pass, name); ok {
				r.ExternalGroups[name] = arn
				continue
			}
			in := &elb.DescribeTargetGroupsInput{Names: []string{name}}
			if cloud.IsARN(name) {
				in = &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{name}}
			}
			found, err := r.observer.Finder.FindTargetGroups(ctx, in)
			if err := cloud.Ignore(err, "ValidationError"); err != nil {
				return err
			}
			if len(found) > 0 {
				if err := r.observer.Finder.ReadTags(ctx, &found[0].Resource); err != nil {
					return err
				}
			}
			// One of ours could be another tenant's, and could not be deleted while this rule uses it.
			if len(found) == 0 || found[0].Tags[naming.TagStack] != "" {
				m.Hold(report.Refusef(reason.BackendNotFound, one.Field, "there is no target group %q, or it is another Ingress's", name).Fix("create it, or correct the action"))
				return nil
			}
			r.ExternalGroups[name] = found[0].ARN
			r.observer.Reads.ExternalGroups.Put(name, found[0].ARN)
		}
	}
	return nil
}

package awstest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
)

var (
	validName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)
	validTag  = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+@-]{0,256}$`)
)

func invalid(format string, args ...any) error { return Error("ValidationError", format, args...) }

// precede refuses a call, answers it, or returns nothing to leave it to moto.
func (s *Session) precede(ctx context.Context, parameters any) (any, error) {
	switch in := parameters.(type) {
	case *elb.CreateLoadBalancerInput:
		return s.createBalancer(ctx, in)
	case *elb.SetSubnetsInput:
		return nil, s.checkZones(ctx, in.Subnets, in.SubnetMappings, 1)
	case *elb.DeleteLoadBalancerInput:
		if out, err := s.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: in.LoadBalancerArn}); err == nil &&
			slices.ContainsFunc(out.Attributes, func(a types.LoadBalancerAttribute) bool {
				return *a.Key == "deletion_protection.enabled" && *a.Value == "true"
			}) {
			return nil, Error("OperationNotPermitted", "deletion protection is on")
		}
	case *elb.CreateTargetGroupInput:
		if !validName.MatchString(*in.Name) {
			return nil, invalid("bad name %s", *in.Name)
		}
		if out, err := s.ELB.DescribeTargetGroups(ctx, &elb.DescribeTargetGroupsInput{Names: []string{*in.Name}}); err == nil {
			return &elb.CreateTargetGroupOutput{TargetGroups: out.TargetGroups}, nil
		}
		return nil, checkTags(in.Tags, true)
	case *elb.CreateListenerInput:
		return s.createListener(ctx, in)
	case *elb.ModifyListenerInput:
		return nil, cmp.Or(checkPolicy(in.SslPolicy), checkMutualTLS(in.MutualAuthentication))
	case *elb.CreateRuleInput:
		return nil, s.checkRule(ctx, in)
	case *elb.SetRulePrioritiesInput:
		return nil, s.stepAside(ctx, in)
	case *elb.AddTagsInput:
		return nil, checkTags(in.Tags, false)
	case *elb.DescribeTagsInput:
		if len(in.ResourceArns) > 20 {
			return nil, invalid("more than 20 ARNs")
		}
	case *elb.DescribeRulesInput:
		in.PageSize = &s.behaviour.PageSize
	case *elb.DescribeListenersInput:
		in.PageSize = &s.behaviour.PageSize
	case *tagging.GetResourcesInput:
		if s.behaviour.IndexDenied {
			return nil, Error("AccessDeniedException", "tag:GetResources")
		}
		in.ResourcesPerPage = &s.behaviour.PageSize
		if s.behaviour.IndexLags {
			return &tagging.GetResourcesOutput{}, nil
		}
	case *acm.ListCertificatesInput:
		if in.Includes == nil || !slices.Contains(in.Includes.KeyTypes, "EC_prime256v1") {
			return &acm.ListCertificatesOutput{}, nil // Those of Account.Certificate are not RSA 2048.
		}
	case *ec2.DeleteSecurityGroupInput:
		return nil, s.checkUnused(ctx, *in.GroupId)
	}
	return s.answerMissing(ctx, parameters)
}

func checkTags(tags []types.Tag, creating bool) error {
	if creating && !slices.ContainsFunc(tags, func(tag types.Tag) bool { return *tag.Key == "signalbox.dev/cluster" }) {
		return Error("AccessDenied", "the policy allows creating only with the cluster's tag")
	}
	for _, tag := range tags {
		if len(*tag.Key) > 128 || !validTag.MatchString(*tag.Key) || !validTag.MatchString(aws.ToString(tag.Value)) {
			return invalid("bad tag %s", *tag.Key)
		}
	}
	return nil
}

func (s *Session) createBalancer(ctx context.Context, in *elb.CreateLoadBalancerInput) (any, error) {
	if !validName.MatchString(*in.Name) || strings.HasPrefix(*in.Name, "internal-") {
		return nil, invalid("bad name %s", *in.Name)
	}
	if out, err := s.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{Names: []string{*in.Name}}); err == nil {
		if out.LoadBalancers[0].Scheme != in.Scheme {
			return nil, Error("DuplicateLoadBalancerName", "%s", *in.Name)
		}
		return &elb.CreateLoadBalancerOutput{LoadBalancers: out.LoadBalancers}, nil
	}
	if _, err := s.EC2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: in.SecurityGroups}); err != nil {
		return nil, Error("InvalidSecurityGroup", "%v", in.SecurityGroups)
	}
	zones := 2
	if in.Type == types.LoadBalancerTypeEnumNetwork {
		zones = 1
	}
	if len(in.SecurityGroups) > 5 {
		return nil, invalid("more than 5 security groups")
	}
	if err := s.checkZones(ctx, in.Subnets, in.SubnetMappings, zones); err != nil {
		return nil, err
	}
	return nil, checkTags(in.Tags, true)
}

func (s *Session) checkZones(ctx context.Context, subnets []string, mappings []types.SubnetMapping, least int) error {
	if len(subnets) > 0 && len(mappings) > 0 {
		return invalid("give subnets or mappings")
	}
	for _, mapping := range mappings {
		subnets = append(subnets, *mapping.SubnetId)
	}
	out, err := s.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: subnets})
	if err != nil {
		return Error("SubnetNotFound", "%v", subnets)
	}
	zones := map[string]bool{}
	for _, subnet := range out.Subnets {
		zones[*subnet.AvailabilityZone] = true
	}
	if len(zones) < least || len(zones) != len(subnets) {
		return Error("InvalidConfigurationRequest", "one subnet in each of at least %d zones is needed", least)
	}
	return nil
}

func checkPolicy(policy *string) error {
	if policy != nil && !strings.HasPrefix(*policy, "ELBSecurityPolicy-") {
		return Error("SSLPolicyNotFound", "%s", *policy)
	}
	return nil
}

func (s *Session) createListener(ctx context.Context, in *elb.CreateListenerInput) (any, error) {
	out, err := s.ELB.DescribeListeners(ctx, &elb.DescribeListenersInput{LoadBalancerArn: in.LoadBalancerArn})
	if err != nil {
		return nil, err
	}
	for _, l := range out.Listeners {
		if *l.Port == *in.Port {
			return nil, Error("DuplicateListener", "port %d", *l.Port)
		}
	}
	if (in.Protocol == types.ProtocolEnumHttps || in.Protocol == types.ProtocolEnumTls) != (len(in.Certificates) == 1) {
		return nil, invalid("HTTPS and TLS, and nothing else, take one certificate")
	}
	if err := cmp.Or(checkPolicy(in.SslPolicy), checkMutualTLS(in.MutualAuthentication)); err != nil {
		return nil, err
	}
	return nil, checkTags(in.Tags, true)
}

func (s *Session) checkRule(ctx context.Context, in *elb.CreateRuleInput) error {
	count, wildcards, fields := 0, 0, map[string]int{}
	for _, condition := range in.Conditions {
		values := conditionValues(condition)
		count, wildcards = count+len(values), wildcards+strings.Count(strings.Join(values, ""), "*")
		fields[*condition.Field]++
	}
	if count > 5 || wildcards > 6 || fields["host-header"] > 1 || fields["path-pattern"] > 1 || *in.Priority < 1 || *in.Priority > 50000 {
		return invalid("the rule is over a limit")
	}
	own, err := s.ELB.DescribeListeners(ctx, &elb.DescribeListenersInput{ListenerArns: []string{*in.ListenerArn}})
	if err != nil {
		return err
	}
	if len(in.Actions) > 1 && own.Listeners[0].Protocol != types.ProtocolEnumHttps {
		return Error("InvalidLoadBalancerAction", "authentication needs HTTPS")
	}
	balancer, rules := own.Listeners[0].LoadBalancerArn, 0
	for _, l := range s.listeners(balancer) {
		rules += len(s.rules(l.ListenerArn))
	}
	if rules >= s.behaviour.RuleQuota {
		return Error("TooManyRules", "the quota is %d", s.behaviour.RuleQuota)
	}
	if arns := forwardARNs(in.Actions); len(arns) > 0 {
		groups, err := s.ELB.DescribeTargetGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: arns})
		if err != nil {
			return err
		}
		for _, g := range groups.TargetGroups {
			for _, other := range g.LoadBalancerArns {
				// moto does not forget a load balancer that has gone.
				if other != *balancer && slices.ContainsFunc(s.balancers(), func(b types.LoadBalancer) bool { return *b.LoadBalancerArn == other }) {
					return Error("TargetGroupAssociationLimit", "%s", *g.TargetGroupName)
				}
			}
		}
	}
	return checkTags(in.Tags, true)
}

// stepAside frees the priorities that the call's own rules hold, as AWS swaps them.
func (s *Session) stepAside(ctx context.Context, in *elb.SetRulePrioritiesInput) error {
	aside := &elb.SetRulePrioritiesInput{}
	for _, pair := range in.RulePriorities {
		aside.RulePriorities = append(aside.RulePriorities, types.RulePriorityPair{RuleArn: pair.RuleArn, Priority: new(60000 + *pair.Priority)})
	}
	_, err := s.ELB.SetRulePriorities(ctx, aside)
	return err
}

func (s *Session) checkUnused(ctx context.Context, group string) error {
	referring, err := s.EC2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: []ec2types.Filter{{Name: new("ip-permission.group-id"), Values: []string{group}}}})
	if err != nil {
		return err
	}
	if len(referring.SecurityGroups) > 0 || slices.ContainsFunc(s.balancers(), func(b types.LoadBalancer) bool { return slices.Contains(b.SecurityGroups, group) }) {
		return Error("DependencyViolation", "%s is in use", group)
	}
	return nil
}

// fillDefaults gives attributes their defaults, and rules both forms of a forward and of a condition, as AWS does.
func fillDefaults(result any) {
	if out, ok := result.(*elb.DescribeLoadBalancerAttributesOutput); ok {
		for key, value := range map[string]string{"idle_timeout.timeout_seconds": "60", "access_logs.s3.enabled": "false", "access_logs.s3.bucket": ""} {
			if !slices.ContainsFunc(out.Attributes, func(a types.LoadBalancerAttribute) bool { return *a.Key == key }) {
				out.Attributes = append(out.Attributes, types.LoadBalancerAttribute{Key: &key, Value: &value})
			}
		}
	}
	out, ok := result.(*elb.DescribeRulesOutput)
	if !ok {
		return
	}
	for _, rule := range out.Rules {
		for i := range rule.Actions {
			if config := rule.Actions[i].ForwardConfig; config != nil {
				if len(config.TargetGroups) == 1 {
					rule.Actions[i].TargetGroupArn = config.TargetGroups[0].TargetGroupArn
				}
				if config.TargetGroupStickinessConfig == nil {
					config.TargetGroupStickinessConfig = &types.TargetGroupStickinessConfig{Enabled: new(false)}
				}
			}
			if config := rule.Actions[i].AuthenticateOidcConfig; config != nil {
				config.ClientSecret = nil
			}
		}
		for i, condition := range rule.Conditions {
			if condition.HostHeaderConfig != nil || condition.PathPatternConfig != nil {
				rule.Conditions[i].Values = conditionValues(condition)
			}
		}
	}
}

package awstest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
)

// View is all that an account holds, tagged or not.
type View struct {
	Balancers []Balancer
	// TargetGroups has "service type targets" for each, sorted.
	TargetGroups []string
	// SecurityGroups has each one's inbound rules as "source ports", by name. Those
	// of load balancers are named "lb:" and their stack, and the shared one "backend". Default ones are left out.
	SecurityGroups map[string][]string
}

// Balancer is a load balancer.
type Balancer struct {
	types.LoadBalancer
	Tags      map[string]string
	Listeners map[int32]Listener
}

// Listener is a listener. An answer is a Service's name, a status code or "redirect protocol:port".
type Listener struct {
	ARN, Protocol, Policy, Default string
	// MutualTLS is the mode, or "" if none was ever set.
	MutualTLS string
	// Certificates starts with the default one.
	Certificates []string
	Rules        []Rule
}

// Rule is a listener's rule.
type Rule struct {
	ARN, Answer  string
	Hosts, Paths []string
	// Others has the fields of the other conditions.
	Others []string
}

func (r Rule) String() string {
	return strings.Join(slices.Concat(r.Hosts, r.Paths, r.Others, []string{"->", r.Answer}), " ")
}

// Lines returns the rules as text, in order, and then the default answer.
func (l Listener) Lines() (lines []string) {
	for _, rule := range l.Rules {
		lines = append(lines, rule.String())
	}
	return append(lines, l.Default)
}

// Answer is what a request that meets no other conditions gets.
func (l Listener) Answer(host, path string) string {
	matches := func(patterns []string, text string) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
			return regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
		})
	}
	for _, rule := range l.Rules {
		if len(rule.Others) == 0 && matches(rule.Hosts, host) && matches(rule.Paths, path) {
			return rule.Answer
		}
	}
	return l.Default
}

// View reads the account between two of the Session's calls.
func (s *Session) View() View {
	s.mu.Lock()
	defer s.mu.Unlock()
	view, services := View{SecurityGroups: s.securityGroups()}, map[string]string{}
	if groups, err := s.ELB.DescribeTargetGroups(context.Background(), &elb.DescribeTargetGroupsInput{}); assert.NoError(s.T, err) {
		for _, g := range groups.TargetGroups {
			_, service, _ := strings.Cut(s.tags(g.TargetGroupArn)["signalbox.dev/service"], "/")
			service = cmp.Or(service, *g.TargetGroupName)
			services[*g.TargetGroupArn] = service
			view.TargetGroups = append(view.TargetGroups, strings.Join(append([]string{service, string(g.TargetType)}, s.targetsOf(*g.TargetGroupArn)...), " "))
		}
	}
	slices.Sort(view.TargetGroups)
	for _, described := range s.balancers() {
		b := Balancer{described, s.tags(described.LoadBalancerArn), map[int32]Listener{}}
		for _, l := range s.listeners(described.LoadBalancerArn) {
			b.Listeners[*l.Port] = s.viewListener(l, services)
		}
		view.Balancers = append(view.Balancers, b)
	}
	return view
}

func (s *Session) viewListener(l types.Listener, services map[string]string) Listener {
	view := Listener{ARN: *l.ListenerArn, Protocol: string(l.Protocol), Default: answerOf(l.DefaultActions, services)}
	if m := s.mutualTLS[view.ARN]; m != nil {
		view.MutualTLS = *m.Mode
	}
	if l.Protocol == types.ProtocolEnumHttps || l.Protocol == types.ProtocolEnumTls {
		view.Policy = aws.ToString(l.SslPolicy)
		view.Certificates = append([]string{*l.Certificates[0].CertificateArn}, s.extraCertificates[view.ARN]...)
	}
	for _, r := range s.rules(l.ListenerArn) {
		rule := Rule{ARN: *r.RuleArn, Answer: answerOf(r.Actions, services)}
		for _, condition := range r.Conditions {
			switch *condition.Field {
			case "host-header":
				rule.Hosts = conditionValues(condition)
			case "path-pattern":
				rule.Paths = conditionValues(condition)
			default:
				rule.Others = append(rule.Others, *condition.Field)
			}
		}
		view.Rules = append(view.Rules, rule)
	}
	return view
}

func answerOf(actions []types.Action, services map[string]string) string {
	var parts []string
	for _, action := range actions {
		switch action.Type {
		case types.ActionTypeEnumForward:
			for i, arn := range forwardARNs([]types.Action{action}) {
				parts = append(parts, services[arn])
				if action.ForwardConfig != nil && len(action.ForwardConfig.TargetGroups) > 1 {
					parts[len(parts)-1] += fmt.Sprint("=", *action.ForwardConfig.TargetGroups[i].Weight)
				}
			}
		case types.ActionTypeEnumFixedResponse:
			parts = append(parts, *action.FixedResponseConfig.StatusCode)
		case types.ActionTypeEnumRedirect:
			parts = append(parts, "redirect "+*action.RedirectConfig.Protocol+":"+*action.RedirectConfig.Port)
		default:
			parts = append(parts, string(action.Type))
		}
	}
	return strings.Join(parts, " ")
}

func forwardARNs(actions []types.Action) (arns []string) {
	for _, action := range actions {
		if action.ForwardConfig != nil && len(action.ForwardConfig.TargetGroups) > 0 {
			for _, group := range action.ForwardConfig.TargetGroups {
				arns = append(arns, *group.TargetGroupArn)
			}
		} else if action.TargetGroupArn != nil {
			arns = append(arns, *action.TargetGroupArn)
		}
	}
	return arns
}

func conditionValues(c types.RuleCondition) []string {
	switch {
	case c.HostHeaderConfig != nil:
		return c.HostHeaderConfig.Values
	case c.PathPatternConfig != nil:
		return c.PathPatternConfig.Values
	case c.HttpHeaderConfig != nil:
		return c.HttpHeaderConfig.Values
	case c.SourceIpConfig != nil:
		return c.SourceIpConfig.Values
	case c.HttpRequestMethodConfig != nil:
		return c.HttpRequestMethodConfig.Values
	default:
		return c.Values
	}
}

func (a *Account) balancers() (all []types.LoadBalancer) {
	for pages := elb.NewDescribeLoadBalancersPaginator(a.ELB, &elb.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		out, err := pages.NextPage(context.Background())
		if !assert.NoError(a.T, err) {
			break
		}
		all = append(all, out.LoadBalancers...)
	}
	return all
}

func (a *Account) listeners(balancer *string) []types.Listener {
	out, err := a.ELB.DescribeListeners(context.Background(), &elb.DescribeListenersInput{LoadBalancerArn: balancer})
	if !assert.NoError(a.T, err) {
		return nil
	}
	return out.Listeners
}

// rules leaves out the default one, and sorts the rest.
func (a *Account) rules(listener *string) []types.Rule {
	out, err := a.ELB.DescribeRules(context.Background(), &elb.DescribeRulesInput{ListenerArn: listener, PageSize: aws.Int32(400)})
	if !assert.NoError(a.T, err) {
		return nil
	}
	priority := func(r types.Rule) int {
		number, _ := strconv.Atoi(*r.Priority)
		return number
	}
	rules := slices.DeleteFunc(out.Rules, func(r types.Rule) bool { return priority(r) == 0 })
	slices.SortFunc(rules, func(a, b types.Rule) int { return priority(a) - priority(b) })
	return rules
}

// TagsOf returns the tags of a resource of Elastic Load Balancing.
func (a *Account) TagsOf(arn string) map[string]string { return a.tags(&arn) }

func (a *Account) tags(arn *string) map[string]string {
	tags := map[string]string{}
	if out, err := a.ELB.DescribeTags(context.Background(), &elb.DescribeTagsInput{ResourceArns: []string{*arn}}); assert.NoError(a.T, err) {
		for _, tag := range out.TagDescriptions[0].Tags {
			tags[*tag.Key] = aws.ToString(tag.Value)
		}
	}
	return tags
}

func (a *Account) securityGroups() map[string][]string {
	out, err := a.EC2.DescribeSecurityGroups(context.Background(), &ec2.DescribeSecurityGroupsInput{})
	if !assert.NoError(a.T, err) {
		return nil
	}
	names, groups := map[string]string{}, map[string][]string{}
	for _, g := range out.SecurityGroups {
		names[*g.GroupId] = *g.GroupName
		for _, tag := range g.Tags {
			switch *tag.Key {
			case "signalbox.dev/stack":
				names[*g.GroupId] = "lb:" + *tag.Value
			case "signalbox.dev/backend":
				names[*g.GroupId] = "backend"
			}
		}
	}
	for _, g := range out.SecurityGroups {
		var rules []string
		for _, p := range g.IpPermissions {
			ports := fmt.Sprint(" ", aws.ToInt32(p.FromPort), "-", aws.ToInt32(p.ToPort))
			if aws.ToString(p.IpProtocol) == "udp" {
				ports += "/udp"
			}
			for _, source := range p.PrefixListIds {
				rules = append(rules, *source.PrefixListId+ports)
			}
			for _, source := range p.IpRanges {
				rules = append(rules, *source.CidrIp+ports)
			}
			for _, source := range p.Ipv6Ranges {
				rules = append(rules, *source.CidrIpv6+ports)
			}
			for _, source := range p.UserIdGroupPairs {
				rules = append(rules, names[*source.GroupId]+ports)
			}
		}
		name := names[*g.GroupId]
		if _, twice := groups[name]; twice {
			name += " again"
		}
		slices.Sort(rules)
		if name != "default" {
			groups[name] = rules
		}
	}
	return groups
}

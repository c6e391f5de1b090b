package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type settings = map[string]string

// ingress describes a member with one path on port 80. Its target group has its name.
type ingress struct {
	name, path string
	order      int32
	settings   settings
	https      bool
	held       bool
}

func (i ingress) member() *wanted.Member {
	m := wanted.NewMember(i.name, new(report.Findings))
	m.Order = i.order
	m.Held = i.held
	m.Ports = map[int32]types.ProtocolEnum{80: cloud.HTTP}
	if i.https {
		m.Ports[443] = cloud.HTTPS
	}
	for name, value := range i.settings {
		m.Set(name, value)
	}
	m.Routes = []*wanted.Route{{Conditions: onPath(i.path), Answer: wanted.Answer{Actions: forwardTo(i.name)}}}
	m.TargetGroups[i.name] = &wanted.TargetGroup{Owner: m}
	return m
}

func onPath(path string) []types.RuleCondition {
	return []types.RuleCondition{{Field: new(cloud.PathPattern), PathPatternConfig: &types.PathPatternConditionConfig{Values: []string{path}}}}
}

func forwardTo(group string) []types.Action {
	return []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: &group}}
}

// existing returns an internal load balancer with one rule: /old, of the Ingress a.
func existing() *stack.Stack {
	described := types.LoadBalancer{
		LoadBalancerName:  new("team"),
		Scheme:            types.LoadBalancerSchemeEnumInternal,
		SecurityGroups:    []string{"sg-own"},
		AvailabilityZones: []types.AvailabilityZone{{SubnetId: new("private-a")}, {SubnetId: new("private-b")}},
	}
	rule := &stack.Rule{
		Rule:     types.Rule{Conditions: onPath("/old"), Actions: forwardTo("old")},
		Resource: stack.Resource{Tags: cloud.Tags{naming.TagIngress: "a", naming.TagRank: "1000"}},
	}
	open := cloud.Permission{Protocol: "tcp", From: 80, To: 80, Source: "0.0.0.0/0", Description: naming.PermissionMark}
	return &stack.Stack{
		Balancer:      stack.NewBalancer(described, cloud.Tags{}),
		Listeners:     map[int32]*stack.Listener{80: {Listener: types.Listener{Protocol: cloud.HTTP}, Rules: []*stack.Rule{rule}}},
		SecurityGroup: &cloud.SecurityGroup{ID: "sg-own", Permissions: []cloud.Permission{open}},
	}
}

func subnet(id, zone string, tags cloud.Tags) cloud.Subnet {
	return cloud.Subnet{ID: id, Zone: zone, FreeAddresses: 100, Tags: tags}
}

func taggedNetwork() stack.Network {
	private := cloud.Tags{"kubernetes.io/role/internal-elb": "1"}
	public := cloud.Tags{"kubernetes.io/role/elb": "1"}
	return stack.Network{SubnetsRead: true, Subnets: []cloud.Subnet{
		subnet("private-a", "a", private),
		subnet("private-b", "b", private),
		subnet("public-a", "a", public),
		subnet("public-b", "b", public),
	}}
}

func input(observed *stack.Stack, ingresses ...ingress) plan.Input {
	cfg := &config.Config{Cluster: "test", VPC: "vpc-1"}
	in := plan.Input{Config: cfg, Identity: stack.IngressIdentity(cfg, "team"), Stack: cmp.Or(observed, &stack.Stack{}), Network: taggedNetwork()}
	for _, one := range ingresses {
		in.Members = append(in.Members, one.member())
	}
	return in
}

// rulesOf gives each rule as "port path -> target group or status", with the default action last.
func rulesOf(made *plan.Plan) (rules []string) {
	answerOf := func(r *plan.Rule) string {
		action := r.Actions[0]
		if action.FixedResponseConfig != nil {
			return *action.FixedResponseConfig.StatusCode
		}
		return cloud.ForwardsOf(r.Actions)[0]
	}
	for _, port := range lists.SortedKeys(made.Listeners) {
		l := made.Listeners[port]
		for _, r := range l.Rules {
			rules = append(rules, fmt.Sprintf("%d %s -> %s", port, cloud.ValuesOf(r.Conditions[0])[0], answerOf(r)))
		}
		rules = append(rules, fmt.Sprintf("%d default -> %s", port, answerOf(l.Fallback)))
	}
	return rules
}

func findingsOf(made *plan.Plan) (findings []string) {
	for _, m := range made.Members {
		for _, finding := range *m.Findings {
			findings = append(findings, m.ID+" "+finding.Reason)
		}
	}
	return findings
}

func TestRules(t *testing.T) {
	cases := map[string]struct {
		observed     *stack.Stack
		ingresses    []ingress
		rules        []string
		targetGroups []string
		findings     []string
	}{
		"rules go by group.order, and then by name": {
			ingresses:    []ingress{{name: "b", path: "/b"}, {name: "a", path: "/a"}, {name: "c", path: "/c", order: -1}},
			rules:        []string{"80 /c -> c", "80 /a -> a", "80 /b -> b", "80 default -> 404"},
			targetGroups: []string{"a", "b", "c"},
		},
		"a rule behind a wider one is reported": {
			ingresses:    []ingress{{name: "a", path: "/*"}, {name: "b", path: "/b"}},
			rules:        []string{"80 /* -> a", "80 /b -> b", "80 default -> 404"},
			targetGroups: []string{"a", "b"},
			findings:     []string{"b RuleUnreachable"},
		},
		"the oldest member wins a setting": {
			ingresses: []ingress{
				{name: "b", path: "/b", settings: settings{annotation.AddressType: "ipv4"}},
				{name: "a", path: "/a", settings: settings{annotation.AddressType: "dualstack"}},
			},
			rules:        []string{"80 /b -> b", "80 default -> 404"},
			targetGroups: []string{"b"},
			findings:     []string{"a GroupConflict"},
		},
		"HTTPS without a certificate holds only its member": {
			ingresses:    []ingress{{name: "a", path: "/a", https: true}, {name: "b", path: "/b"}},
			rules:        []string{"80 /b -> b", "80 default -> 404"},
			targetGroups: []string{"b"},
			findings:     []string{"a CertificateNotFound"},
		},
		"an active member's rules replace its old ones": {
			observed:     existing(),
			ingresses:    []ingress{{name: "a", path: "/new"}},
			rules:        []string{"80 /new -> a", "80 default -> 404"},
			targetGroups: []string{"a"},
		},
		"a held member keeps its old rules": {
			observed:  existing(),
			ingresses: []ingress{{name: "a", path: "/new", held: true}},
			rules:     []string{"80 /old -> old", "80 default -> 404"},
		},
		"a held member's path does not fall to another's wider rule": {
			ingresses:    []ingress{{name: "a", path: "/admin", held: true}, {name: "b", path: "/*"}},
			rules:        []string{"80 /admin -> 503", "80 /* -> b", "80 default -> 404"},
			targetGroups: []string{"b"},
		},
		"a held member's security groups close the rules that they would cover": {
			observed: existing(),
			ingresses: []ingress{
				{name: "a", path: "/old", held: true, settings: settings{annotation.SecurityGroups: "sg-office"}},
				{name: "b", path: "/b"},
			},
			rules:    []string{"80 /old -> 503", "80 /b -> 503", "80 default -> 404"},
			findings: []string{"a RestrictionNotApplied", "b RestrictionNotApplied"},
		},
		"nothing is made for held members alone": {
			ingresses: []ingress{{name: "a", path: "/a", held: true}},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			made, err := plan.Make(input(c.observed, c.ingresses...))
			require.NoError(t, err)
			assert.Equal(t, c.rules, rulesOf(made))
			assert.Equal(t, c.targetGroups, lists.SortedKeys(made.TargetGroups))
			assert.Equal(t, c.findings, findingsOf(made))
		})
	}
}

func TestBalancer(t *testing.T) {
	type outcome struct {
		scheme           string
		subnets, sources []string
		replace, recheck bool
		findings         []string
	}
	private := []string{"private-a", "private-b"}
	public := []string{"public-a", "public-b"}
	everyone := []string{"0.0.0.0/0"}
	protected := existing()
	protected.Balancer.Attributes[cloud.DeletionProtection] = "true"

	cases := map[string]struct {
		observed *stack.Stack
		settings settings
		want     outcome
	}{
		"it is internal by default": {
			want: outcome{scheme: "internal", subnets: private, sources: everyone},
		},
		"inbound-cidrs narrow the port": {
			settings: settings{annotation.SourcesOf(80): "10.0.0.0/8"},
			want:     outcome{scheme: "internal", subnets: private, sources: []string{"10.0.0.0/8"}},
		},
		"dualstack admits both families": {
			settings: settings{annotation.AddressType: "dualstack"},
			want:     outcome{scheme: "internal", subnets: private, sources: []string{"0.0.0.0/0", "::/0"}},
		},
		"a new scheme replaces it": {
			observed: existing(),
			settings: settings{annotation.Scheme: "internet-facing"},
			want:     outcome{scheme: "internet-facing", subnets: public, sources: everyone, replace: true},
		},
		"deletion protection keeps the old scheme": {
			observed: protected,
			settings: settings{annotation.Scheme: "internet-facing"},
			want:     outcome{scheme: "internal", subnets: private, sources: everyone, recheck: true, findings: []string{"a DeletionProtected"}},
		},
		"somebody else's name is not used": {
			observed: &stack.Stack{TakenNames: []string{"theirs"}},
			settings: settings{annotation.BalancerName: "theirs"},
			want:     outcome{recheck: true, findings: []string{"a NameTaken"}},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			made, err := plan.Make(input(c.observed, ingress{name: "a", path: "/a", settings: c.settings}))
			require.NoError(t, err)
			assert.Equal(t, c.want, outcome{
				scheme:   made.Scheme,
				subnets:  made.Subnets,
				sources:  made.Sources[80],
				replace:  made.Replace,
				recheck:  made.Recheck,
				findings: findingsOf(made),
			})
		})
	}
}

func TestAsksOnlyForTheNetworkThatItNeeds(t *testing.T) {
	untagged := []cloud.Subnet{subnet("a", "a", nil), subnet("b", "b", nil), subnet("routed", "c", nil)}
	cases := map[string]struct {
		settings settings
		network  stack.Network
		err      error
		subnets  []string
	}{
		"named subnets need nothing": {
			settings: settings{annotation.Subnets: "x,y"},
			subnets:  []string{"x", "y"},
		},
		"discovery needs the subnets": {
			err: plan.ErrNeedsSubnets,
		},
		"subnets without role tags need the gateways": {
			network: stack.Network{Subnets: untagged, SubnetsRead: true},
			err:     plan.ErrNeedsGateways,
		},
		"an internal load balancer avoids subnets with a gateway": {
			network: stack.Network{Subnets: untagged, SubnetsRead: true, Gateways: map[string]bool{"routed": true}, GatewaysRead: true},
			subnets: []string{"a", "b"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			in := input(nil, ingress{name: "a", path: "/a", settings: c.settings})
			in.Network = c.network
			made, err := plan.Make(in)
			require.ErrorIs(t, err, c.err)
			if c.err == nil {
				assert.Equal(t, c.subnets, made.Subnets)
			}
		})
	}
}

func TestTakeOver(t *testing.T) {
	cases := map[string]struct {
		ingress  ingress
		obstacle string
	}{
		"the same rule to the same target group": {
			ingress: ingress{name: "old", path: "/old"},
		},
		"a rule would go": {
			ingress:  ingress{name: "old", path: "/new"},
			obstacle: `it would lose the rule path-pattern["/old"] on port 80`,
		},
		"the scheme would change": {
			ingress:  ingress{name: "old", path: "/old", settings: settings{annotation.Scheme: "internet-facing"}},
			obstacle: "its scheme is internal and not internet-facing",
		},
		"a port would open wider": {
			ingress:  ingress{name: "old", path: "/old", settings: settings{annotation.AddressType: "dualstack"}},
			obstacle: "it would open port 80 to ::/0",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			observed := existing()
			observed.TakingOver = true
			observed.TargetGroups = map[string]*stack.TargetGroup{"old": {Resource: stack.Resource{ARN: "old"}}}
			made, err := plan.Make(input(observed, c.ingress))
			require.NoError(t, err)
			assert.Equal(t, c.obstacle, made.TakeOver.Obstacle)
		})
	}
}

func TestMakeLeavesItsInputAlone(t *testing.T) {
	ingresses := []ingress{
		{name: "b", path: "/b", settings: settings{annotation.SourcesOf(80): "10.0.0.0/8"}},
		{name: "a", path: "/a", settings: settings{annotation.SourcesOf(80): "192.168.0.0/16"}},
	}
	in := input(existing(), ingresses...)
	observedBefore, err := json.Marshal(in.Stack)
	require.NoError(t, err)

	made, err := plan.Make(in)
	require.NoError(t, err)
	require.True(t, made.Members[1].Closed, "the plan's copy of the refused member")
	assert.Same(t, made.Members[0], made.TargetGroups["b"].Owner)

	assert.Equal(t, input(existing(), ingresses...).Members, in.Members)
	observedAfter, err := json.Marshal(in.Stack)
	require.NoError(t, err)
	assert.JSONEq(t, string(observedBefore), string(observedAfter))

	again, err := plan.Make(in)
	require.NoError(t, err)
	assert.Equal(t, made, again)
}

package alb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const deletionProtection = "deletion_protection.enabled"

// errReplan means that a member has just been refused, which changes the plan.
var errReplan = errors.New("a member was refused")

// plan is the stack as it should be.
type plan struct {
	// active members get what they ask for; held ones keep what they have. Both are oldest first.
	active, held []*member
	// frozen is true while a member that has rules cannot say what it wants.
	// Whatever no active member sets then stays as it is, and does not return to its default.
	frozen bool
	agreed map[string]agreement

	name, scheme, addressType string
	// replace is true if the load balancer has to be deleted first.
	replace bool
	subnets []string
	// userTags go on every resource but target groups, and tags on the load balancer and its security group.
	userTags, tags cloud.Tags
	// userGroups are attached beside the stack's own security group, if it has one, which admits each port's sources.
	userGroups   []string
	ownGroup     bool
	backendGroup bool
	sources      map[int32][]string
	protocols    map[int32]types.ProtocolEnum

	listeners    map[int32]*wantedListener
	targetGroups map[string]*wantedGroup
}

// agreement is a setting's value, and the members that gave it.
type agreement struct {
	value string
	by    []*member
}

// setting ignores a value that only held members give, which may never have been applied.
func (pl *plan) setting(name string) string {
	if v := pl.agreed[name]; slices.ContainsFunc(v.by, func(m *member) bool { return !m.held }) {
		return v.value
	}
	return ""
}

// protects reports whether a setting adds a web ACL or mutual TLS. Those are applied even for a held member, since they cover others' rules.
func protects(name, value string) bool {
	return name == webACL && value != noACL || strings.HasPrefix(name, mutualTLS+"/") && parseClientCheck(value).Mode != mutualTLSOff
}

// guardSetting is setting, for a web ACL or mutual TLS.
func (pl *plan) guardSetting(name string) string {
	if value := pl.agreed[name].value; protects(name, value) {
		return value
	}
	return pl.setting(name)
}

// pairs returns the agreed attributes or tags.
func (pl *plan) pairs(annotation string) map[string]string {
	pairs := map[string]string{}
	for name, v := range pl.agreed {
		if key, ok := strings.CutPrefix(name, annotation+"/"); ok {
			pairs[key] = v.value
		}
	}
	return pairs
}

// makePlan refuses members until the rest fit together.
func (p *pass) makePlan(ctx context.Context) (err error) {
	for err = errReplan; errors.Is(err, errReplan); {
		p.plan = &plan{agreed: map[string]agreement{}, listeners: map[int32]*wantedListener{}, targetGroups: map[string]*wantedGroup{}}
		for _, m := range p.members {
			if !m.held {
				p.plan.active = append(p.plan.active, m)
			} else if p.owns(m.id) {
				p.plan.held = append(p.plan.held, m)
			}
			p.plan.frozen = p.plan.frozen || m.unseen || (m.held || m.closed) && p.owns(m.id)
		}
		if p.plan.frozen = p.balancer != nil && (p.plan.frozen || len(p.plan.active) == 0); p.balancer == nil && len(p.plan.active) == 0 {
			return nil
		}
		if err = p.agree(); err == nil {
			err = p.planBalancer(ctx)
		}
		if err == nil {
			err = p.planListeners()
		}
	}
	if err == nil {
		p.planAccess()
		if p.balancerType == types.LoadBalancerTypeEnumNetwork {
			p.closeUnguardedListeners()
		} else {
			p.plan.planClaims(p.members)
			p.closeUnguarded()
		}
		p.plan.planTargetGroups()
	}
	return err
}

// refuse holds a member for one of its settings. If that restricts access, its rules answer 503.
func (m *member) refuse(name string, finding report.Finding) {
	restricts := guardNamed(name).coverage != 0 || name == scheme && m.settings[scheme] != internetFacing
	if delete(m.settings, name); restricts {
		m.held = true
		m.close(finding)
	} else {
		m.hold(finding)
	}
}

// agree gives each setting to the oldest member that has it, except that a
// scheme goes to the members that want the load balancer to stay.
func (p *pass) agree() error {
	pl := p.plan
	for _, m := range pl.active {
		if p.balancer != nil && m.settings[scheme] == string(p.balancer.Scheme) && pl.agreed[scheme].by == nil {
			pl.agreed[scheme] = agreement{m.settings[scheme], []*member{m}}
		}
	}
	for _, m := range p.members {
		for _, name := range sortedKeys(m.settings) {
			// A held member's rules are still served, so nobody may override what guards them.
			if m.held && !protects(name, m.settings[name]) && (guardNamed(name).coverage == 0 || !slices.Contains(pl.held, m)) {
				continue
			}
			v, value := pl.agreed[name], m.settings[name]
			if v.by != nil && v.value != value {
				annotation, _, _ := strings.Cut(name, "/")
				m.refuse(name, report.Refusef(reasonConflict, field(annotation), "%s is %q here and %q in Ingress %s of the same group", name, value, v.value, v.by[0].id).
					Fix("make them agree"))
				return errReplan
			}
			pl.agreed[name] = agreement{value, append(v.by, m)}
		}
	}
	for _, name := range sortedKeys(pl.agreed) {
		if !strings.HasPrefix(name, inboundCIDRs+"/") {
			continue
		}
		for _, m := range pl.agreed[name].by {
			finding := report.Refusef(reasonConflict, field(inboundCIDRs), "this has no effect beside %s", securityGroups).Fix("put the ranges into those groups, and remove it")
			if m.settings[securityGroups] != "" {
				m.warn(finding)
			} else if pl.agreed[securityGroups].by != nil {
				m.refuse(name, finding)
				return errReplan
			}
		}
	}
	return nil
}

// refuseAll refuses the members that gave a setting, or every one if it is at its default.
func (p *pass) refuseAll(name string, finding report.Finding) error {
	culprits := p.plan.agreed[name].by
	if culprits == nil {
		culprits = p.plan.active
	}
	for _, m := range culprits {
		m.refuse(name, finding)
	}
	p.RecheckAfter(p.slowPoll())
	return errReplan
}

func (p *pass) planBalancer(ctx context.Context) error {
	pl, b := p.plan, p.balancer
	pl.name, pl.scheme, pl.addressType = cmp.Or(pl.setting(balancerName), p.name), cmp.Or(p.Defaults.Scheme, internal), string(types.IpAddressTypeIpv4)
	tags := pl.pairs(resourceTags)
	if pl.frozen {
		pl.scheme, pl.addressType, tags = string(b.Scheme), cmp.Or(string(b.IpAddressType), pl.addressType), merged(userTagsOn(b.tags), tags)
	}
	// As under AWS's controller, a Service keeps its load balancer, and so its addresses, unless it names another scheme.
	if b != nil && p.balancerType == types.LoadBalancerTypeEnumNetwork {
		pl.scheme = string(b.Scheme)
	}
	pl.scheme, pl.addressType = cmp.Or(pl.setting(scheme), pl.scheme), cmp.Or(pl.setting(addressType), pl.addressType)
	pl.userTags = userTags(merged(tags, p.Defaults.Tags))
	pl.tags = merged(pl.userTags, p.ownTags, p.owner.tags())
	if shield := pl.setting(shieldAdvanced); shield == "true" || shield == "" && b != nil && b.tags[tagShield] != "" {
		pl.tags[tagShield] = "true"
	}

	pl.replace = b != nil && pl.scheme != string(b.Scheme)
	switch kept := b != nil && !pl.replace; {
	case pl.replace && len(pl.held) > 0:
		return p.refuseAll(scheme, report.Refusef(reasonConflict, field(scheme), "a new scheme needs a new load balancer, which would lose the rules of Ingress %s", pl.held[0].id).
			Fix("correct that Ingress first"))
	case pl.replace && slices.ContainsFunc(p.members, func(m *member) bool { return m.unseen }):
		return p.refuseAll(scheme, report.Refusef(reasonConflict, field(scheme), "a new scheme needs a new load balancer, which would lose the settings of a member that is out of view").
			Fix("restore its class, or watch its namespace"))
	case pl.replace && b.protected(pl.pairs(balancerAttributes)):
		return p.refuseAll(scheme, report.Refusef(reasonProtected, field(scheme), "a new scheme needs a new load balancer, and this one has deletion protection").
			Fix("switch %s off", deletionProtection))
	case !kept && slices.Contains(p.takenNames, pl.name):
		return p.refuseAll(balancerName, report.Refusef("NameTaken", field(balancerName), "somebody else's load balancer is named %s", pl.name).Fix("choose another name"))
	case kept && pl.name != aws.ToString(b.LoadBalancerName):
		for _, m := range pl.agreed[balancerName].by {
			m.Findings.Add(report.Warnf("NameKept", field(balancerName), "a load balancer cannot be renamed, so it stays %s", aws.ToString(b.LoadBalancerName)).
				Fix("create the object anew, which changes its address"))
		}
	}
	if err := p.planSubnets(ctx); err != nil {
		return err
	}
	return p.checkAddresses()
}

// protected reports whether deletion protection is asked for, or was switched on by hand.
func (b *balancer) protected(attributes map[string]string) bool {
	if value, asked := attributes[deletionProtection]; asked {
		return value == "true"
	}
	before, annotated := b.tags[tagAttribute+deletionProtection]
	return b.attributes[deletionProtection] == "true" && (!annotated || before == "true")
}

func (p *pass) planSubnets(ctx context.Context) (err error) {
	pl := p.plan
	var inUse []string
	if p.balancer != nil && !pl.replace {
		inUse = p.balancer.subnets()
	}
	if pl.subnets = split(pl.setting(subnets)); len(pl.subnets) > 0 {
		return nil
	}
	// Taking a zone from a Network Load Balancer, or adding one, changes its addresses.
	if inUse == nil || !pl.frozen && !p.takingOver && p.balancerType != types.LoadBalancerTypeEnumNetwork {
		if pl.subnets, err = p.discoverSubnets(ctx, pl.scheme, inUse); err != nil || len(pl.subnets) >= p.minZones() {
			return err
		}
	}
	if pl.subnets = inUse; inUse != nil {
		return nil
	}
	finding := report.Refusef("NoSubnets", field(subnets), "%s has no %s subnets with %d free addresses in %d zones", p.VPC, pl.scheme, minFreeAddresses, p.minZones()).
		Fix("tag them %s=1, or name them here", roleTags[pl.scheme])
	if pl.replace {
		return p.refuseAll(scheme, finding)
	}
	return p.refuseAll(subnets, finding)
}

func (p *pass) planAccess() {
	pl, own := p.plan, p.securityGroup
	pl.userGroups, pl.sources, pl.protocols = split(pl.setting(securityGroups)), map[int32][]string{}, map[int32]types.ProtocolEnum{}
	source, _ := p.sourceGroups()
	shared := p.attachedBackendGroup()
	switch {
	case len(pl.userGroups) > 0:
		manage := pl.setting(manageBackendRules)
		manages := manage == "true" || manage == "" && pl.frozen && source != ""
		// Where targets admit only the stack's own group, it stays: the shared one could not take its place without a gap.
		pl.ownGroup = manages && source != shared
		pl.backendGroup = manages && !pl.ownGroup
		return
	case !pl.frozen || slices.ContainsFunc(sortedKeys(pl.listeners), func(port int32) bool { return pl.setting(sourcesOf(port)) != "" }):
	case own == nil:
		pl.userGroups, pl.backendGroup = without(p.balancer.SecurityGroups, []string{shared}), shared != ""
		return
	default:
		pl.userGroups = without(p.balancer.SecurityGroups, []string{own.ID, shared})
	}
	pl.ownGroup, pl.backendGroup = true, len(pl.userGroups) == 0 || shared != ""
	for port, l := range p.listeners {
		pl.sources[port], pl.protocols[port] = p.admittedTo(port), l.Protocol
	}
	for port, l := range pl.listeners {
		pl.protocols[port] = l.protocol
		switch asked := split(pl.setting(sourcesOf(port))); {
		case len(asked) > 0:
			pl.sources[port] = asked
		case pl.frozen && (p.listeners[port] != nil || len(pl.userGroups) > 0):
		case pl.addressType != string(types.IpAddressTypeIpv4):
			pl.sources[port] = []string{"0.0.0.0/0", "::/0"}
		default:
			pl.sources[port] = []string{"0.0.0.0/0"}
		}
	}
}

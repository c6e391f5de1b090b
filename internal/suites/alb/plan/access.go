package plan

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
)

// planAccess decides which security groups the load balancer gets, and whom its own one admits.
func (p *planner) planAccess() {
	pl := p.plan
	pl.UserGroups = annotation.SplitList(pl.Setting(annotation.SecurityGroups))
	pl.Sources = map[int32][]string{}
	pl.protocols = map[int32]types.ProtocolEnum{}
	if len(pl.UserGroups) > 0 {
		p.planBesideUserGroups()
		return
	}
	shared := p.AttachedBackendGroup()
	asksForSources := slices.ContainsFunc(lists.SortedKeys(pl.Listeners), func(port int32) bool { return pl.Setting(annotation.SourcesOf(port)) != "" })
	if pl.Frozen && !asksForSources {
		// The groups that are attached may be those that a held member asked for.
		if p.SecurityGroup == nil {
			pl.UserGroups = lists.Without(p.Balancer.SecurityGroups, []string{shared})
			pl.BackendGroup = shared != ""
			return
		}
		pl.UserGroups = lists.Without(p.Balancer.SecurityGroups, []string{p.SecurityGroup.ID, shared})
	}
	pl.OwnGroup = true
	pl.BackendGroup = len(pl.UserGroups) == 0 || shared != ""
	p.planSources()
}

// planBesideUserGroups adds a group for the targets to admit, if their rules are ours to manage.
func (p *planner) planBesideUserGroups() {
	pl := p.plan
	source, _ := p.SourceGroups()
	manage := pl.Setting(annotation.ManageBackendRules)
	managedSoFar := manage == "" && pl.Frozen && source != ""
	manages := manage == "true" || managedSoFar
	// Where targets admit only the stack's own group, it stays: the shared one could not take its place without a gap.
	pl.OwnGroup = manages && source != p.AttachedBackendGroup()
	pl.BackendGroup = manages && !pl.OwnGroup
}

func (p *planner) planSources() {
	pl := p.plan
	for port, l := range p.Listeners {
		pl.Sources[port] = p.AdmittedTo(port)
		pl.protocols[port] = l.Protocol
	}
	for port, l := range pl.Listeners {
		pl.protocols[port] = l.Protocol
		asked := annotation.SplitList(pl.Setting(annotation.SourcesOf(port)))
		staysAsItIs := pl.Frozen && (p.Listeners[port] != nil || len(pl.UserGroups) > 0)
		switch {
		case len(asked) > 0:
			pl.Sources[port] = asked
		case staysAsItIs:
		case pl.AddressType != string(types.IpAddressTypeIpv4):
			pl.Sources[port] = []string{"0.0.0.0/0", "::/0"}
		default:
			pl.Sources[port] = []string{"0.0.0.0/0"}
		}
	}
}

// Permissions returns the rules that the stack's own security group needs for the ports.
func (pl *Plan) Permissions(ports []int32) (permissions []cloud.Permission) {
	for _, port := range ports {
		for _, source := range pl.Sources[port] {
			for _, protocol := range cloud.IPProtocols(pl.protocols[port]) {
				permissions = append(permissions, cloud.Permission{Protocol: protocol, From: port, To: port, Source: source, Description: naming.PermissionMark})
			}
		}
	}
	return permissions
}

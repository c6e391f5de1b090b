package alb

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
)

// askedBy takes every named port for the target's. A binding's own pass reports its faults.
func askedBy(object *elbv2api.TargetGroupBinding) []cloud.Permission {
	permissions, _ := permissionsOf(object, func(string) bool { return true })
	return permissions
}

// noteRules remembers what a binding asks for, so that a later pass knows what it has given up.
func noteRules(m *bindingMember) {
	m.Note = ""
	if permissions := askedBy(m.Object); len(permissions) > 0 {
		text, _ := json.Marshal(permissions) // Strings and numbers always encode.
		m.Note = string(text)
	}
}

// askedEver lists what the bindings ask for, and what they did at their last pass.
func askedEver(members []*bindingMember) (permissions []cloud.Permission) {
	for _, m := range members {
		var noted []cloud.Permission
		_ = json.Unmarshal([]byte(m.Note), &noted) // No note is no rule.
		permissions = slices.Concat(permissions, noted, askedBy(m.Object))
	}
	return permissions
}

// revokeUnbound revokes the rules that bindings made, here or under AWS's controller, and that none asks for.
// While some namespace is not watched, a rule may be that of a binding out of view, so only the members' own go.
func (p *pass) revokeUnbound(ctx context.Context, in BindingInputs, members []*bindingMember) error {
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"tag-key": {clusterTagPrefix + p.Cluster}})
	if err != nil {
		return err
	}
	// Listed second, the bindings cover every rule that was read.
	objects, err := in.Bindings.List("")
	if err != nil {
		return err
	}
	var wanted []cloud.Permission
	for _, object := range objects {
		if object.DeletionTimestamp == nil {
			wanted = append(wanted, askedBy(object)...)
		}
	}
	own := askedEver(members)
	for i := range groups {
		var unbound []cloud.Permission
		for _, have := range groups[i].Permissions {
			isBindings := have.Description == bindingMark || have.Description == upstreamRule
			inView := p.Watched.All() || slices.ContainsFunc(own, func(asked cloud.Permission) bool { return mayStemFrom(have, asked) })
			if isBindings && inView && !slices.ContainsFunc(wanted, func(want cloud.Permission) bool { return isJust(have, want) }) {
				unbound = append(unbound, have)
			}
		}
		if unbound, err = p.withoutRulesOfBalancers(ctx, unbound); err != nil {
			return err
		}
		if err := p.narrow(ctx, &groups[i], unbound, wanted); err != nil {
			return ignore(err, "InvalidPermission.NotFound")
		}
	}
	return nil
}

// isJust reports whether a rule admits what is wanted and, as far as can be told, no more.
func isJust(have, want cloud.Permission) bool {
	if want.From != targetsPort {
		want.Description = have.Description
		return want == have
	}
	// AWS's controller joins the ports of one source into a range.
	mayBeJoined := have.Description == upstreamRule && have.To-have.From < maxPort
	return mayStemFrom(have, want) && (have.From == have.To || mayBeJoined)
}

func mayStemFrom(have, asked cloud.Permission) bool {
	if asked.From == targetsPort {
		asked.From, asked.To = have.From, have.From
	}
	return covers(have, asked)
}

// withoutRulesOfBalancers spares the rules that let in a load balancer's security group. AWS's controller
// described them like any binding's, and a load balancer that was taken over relies on them with no binding.
func (p *pass) withoutRulesOfBalancers(ctx context.Context, rules []cloud.Permission) ([]cloud.Permission, error) {
	var sources []string
	for _, one := range rules {
		if one.Description == upstreamRule && strings.HasPrefix(one.Source, "sg-") {
			sources = append(sources, one.Source)
		}
	}
	if len(sources) == 0 {
		return rules, nil
	}
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"group-id": sortedSet(sources)})
	ofBalancers := []string{p.BackendGroup}
	for _, g := range groups {
		if g.Tags[tagCluster] != "" || g.Tags[upstreamCluster] != "" {
			ofBalancers = append(ofBalancers, g.ID)
		}
	}
	return slices.DeleteFunc(rules, func(one cloud.Permission) bool {
		return one.Description == upstreamRule && slices.Contains(ofBalancers, one.Source)
	}), err
}

// narrow first adds the wanted rules that lie within those that go, so that nobody who stays is shut out meanwhile.
func (p *pass) narrow(ctx context.Context, g *cloud.SecurityGroup, going, wanted []cloud.Permission) error {
	var staying []cloud.Permission
	for _, want := range lacking(wanted, g.Permissions) {
		within := slices.ContainsFunc(going, func(have cloud.Permission) bool { return includes(have, want) })
		if within && want.From != targetsPort && !slices.Contains(staying, want) {
			staying = append(staying, want)
		}
	}
	if err := p.authorize(ctx, g, staying); err != nil {
		return err
	}
	return p.revoke(ctx, g, going)
}

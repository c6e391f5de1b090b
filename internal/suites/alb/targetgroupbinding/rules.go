package targetgroupbinding

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
)

// askedBy returns the valid rules of a binding, with every named port taken to be the target's. The binding's own pass reports its faults.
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
func (p *Binder) revokeUnbound(ctx context.Context, members []*bindingMember) error {
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"tag-key": {naming.ClusterTagPrefix + p.Cluster}})
	if err != nil {
		return err
	}
	// Listed second, the bindings cover every rule that was read.
	objects, err := p.Bindings.List("")
	if err != nil {
		return err
	}
	var desired []cloud.Permission
	for _, object := range objects {
		if object.DeletionTimestamp == nil {
			desired = append(desired, askedBy(object)...)
		}
	}
	own := askedEver(members)
	for i := range groups {
		var unbound []cloud.Permission
		for _, have := range groups[i].Permissions {
			isBindings := have.Description == bindingMark || have.Description == naming.UpstreamRule
			inView := p.Watched.All() || slices.ContainsFunc(own, func(asked cloud.Permission) bool { return mayStemFrom(have, asked) })
			stillWanted := slices.ContainsFunc(desired, func(want cloud.Permission) bool { return admitsExactly(have, want) })
			if isBindings && inView && !stillWanted {
				unbound = append(unbound, have)
			}
		}
		unbound, err = p.withoutRulesOfBalancers(ctx, unbound)
		if err != nil {
			return err
		}
		if err := p.narrow(ctx, &groups[i], unbound, desired); err != nil {
			return cloud.Ignore(err, "InvalidPermission.NotFound")
		}
	}
	return nil
}

// admitsExactly reports whether a rule admits what is wanted and, as far as can be told, no more.
func admitsExactly(have, want cloud.Permission) bool {
	if want.From != targets.TargetsPort {
		want.Description = have.Description
		return want == have
	}
	// AWS's controller joins the ports of one source into a range.
	mayBeJoined := have.Description == naming.UpstreamRule && have.To-have.From < cloud.MaxPort
	return mayStemFrom(have, want) && (have.From == have.To || mayBeJoined)
}

func mayStemFrom(have, asked cloud.Permission) bool {
	if asked.From == targets.TargetsPort {
		asked.From = have.From
		asked.To = have.From
	}
	return cloud.Covers(have, asked)
}

// withoutRulesOfBalancers spares the rules that let in a load balancer's security group. AWS's controller
// described them like any binding's, and a load balancer that was taken over relies on them with no binding.
func (p *Binder) withoutRulesOfBalancers(ctx context.Context, rules []cloud.Permission) ([]cloud.Permission, error) {
	var sources []string
	for _, one := range rules {
		if one.Description == naming.UpstreamRule && strings.HasPrefix(one.Source, "sg-") {
			sources = append(sources, one.Source)
		}
	}
	if len(sources) == 0 {
		return rules, nil
	}
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"group-id": lists.SortedSet(sources)})
	ofBalancers := []string{p.BackendGroup}
	for _, g := range groups {
		if g.Tags[naming.TagCluster] != "" || g.Tags[naming.UpstreamCluster] != "" {
			ofBalancers = append(ofBalancers, g.ID)
		}
	}
	return slices.DeleteFunc(rules, func(one cloud.Permission) bool {
		return one.Description == naming.UpstreamRule && slices.Contains(ofBalancers, one.Source)
	}), err
}

// narrow first adds the wanted rules that lie within those that go, so that nobody who stays is shut out meanwhile.
func (p *Binder) narrow(ctx context.Context, g *cloud.SecurityGroup, going, desired []cloud.Permission) error {
	var staying []cloud.Permission
	for _, want := range cloud.Lacking(desired, g.Permissions) {
		within := slices.ContainsFunc(going, func(have cloud.Permission) bool { return cloud.Includes(have, want) })
		if within && want.From != targets.TargetsPort && !slices.Contains(staying, want) {
			staying = append(staying, want)
		}
	}
	if err := p.Authorize(ctx, g, staying); err != nil {
		return err
	}
	return p.Revoke(ctx, g, going)
}

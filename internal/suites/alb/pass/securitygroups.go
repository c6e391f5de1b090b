package pass

import (
	"context"
	"fmt"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
)

func describePermissions(permissions []cloud.Permission) (parts []string) {
	for _, one := range permissions {
		parts = append(parts, fmt.Sprintf("%s to %s/%d-%d", one.Source, one.Protocol, one.From, one.To))
	}
	return parts
}

// Authorize adds rules to a security group, in AWS and in g.
func (p *Pass) Authorize(ctx context.Context, g *cloud.SecurityGroup, permissions []cloud.Permission) error {
	if len(permissions) == 0 {
		return nil
	}
	err := p.Change(fmt.Sprintf("allow %q in the security group %s", describePermissions(permissions), g.Name), func() error { return p.Network.Authorize(ctx, g.ID, permissions) })
	if err == nil {
		g.Permissions = append(g.Permissions, permissions...)
	}
	return err
}

// Revoke removes rules from a security group, in AWS and in g.
func (p *Pass) Revoke(ctx context.Context, g *cloud.SecurityGroup, permissions []cloud.Permission) error {
	if len(permissions) == 0 {
		return nil
	}
	err := p.Change(fmt.Sprintf("revoke %q in the security group %s", describePermissions(permissions), g.Name), func() error { return p.Network.Revoke(ctx, g.ID, permissions) })
	if err == nil {
		g.Permissions = lists.Without(g.Permissions, permissions)
	}
	return err
}

// CloseBackends revokes the rules for the source that have one of the descriptions, in every security group.
func (p *Pass) CloseBackends(ctx context.Context, source string, marks ...string) error {
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"ip-permission.group-id": {source}})
	if err != nil {
		return err
	}
	for i := range groups {
		var ours []cloud.Permission
		for _, one := range groups[i].Permissions {
			if one.Source == source && slices.Contains(marks, one.Description) {
				ours = append(ours, one)
			}
		}
		if err := p.Revoke(ctx, &groups[i], ours); err != nil {
			return err
		}
	}
	return nil
}

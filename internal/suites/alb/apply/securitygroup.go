package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

// openSecurityGroup only adds, so that a change never shuts out those who are to stay.
func (a *Applier) openSecurityGroup(ctx context.Context) error {
	pl := a.plan
	if !pl.OwnGroup {
		return nil
	}
	if a.SecurityGroup == nil {
		created := &cloud.SecurityGroup{ID: pass.PlannedID + a.Name, Name: a.Name, Tags: pl.Tags}
		err := a.Change("create the security group "+a.Name, func() (err error) {
			created.ID, err = a.Network.CreateSecurityGroup(ctx, a.Name, "Signalbox load balancer", pl.Tags)
			return err
		})
		if err != nil {
			return a.holdIfRefused(err, pl.Active...)
		}
		a.SecurityGroup = created
	}
	if err := a.retagSecurityGroup(ctx); err != nil {
		return a.holdIfRefused(err, pl.Givers(annotation.ResourceTags, pl.Pairs(annotation.ResourceTags), a.SecurityGroup.Tags)...)
	}
	// A port that loses its restriction opens only once the rules that relied on it have gone.
	losesRestriction := func(port int32) bool {
		return pl.Setting(annotation.SourcesOf(port)) == "" && len(a.AdmittedTo(port)) > 0
	}
	return a.openPorts(ctx, slices.DeleteFunc(lists.SortedKeys(pl.Listeners), losesRestriction))
}

func (a *Applier) openPorts(ctx context.Context, ports []int32) error {
	pl := a.plan
	missing := cloud.Lacking(pl.Permissions(ports), a.SecurityGroup.Permissions)
	var onNewPorts, givers []*wanted.Member
	for _, permission := range missing {
		givers = append(givers, pl.Agreed[annotation.SourcesOf(permission.From)].By...)
		if a.Listeners[permission.From] == nil {
			onNewPorts = append(onNewPorts, pl.Listeners[permission.From].Members...)
		}
	}
	if len(onNewPorts) > 0 {
		givers = onNewPorts
	}
	return a.holdIfRefused(a.Authorize(ctx, a.SecurityGroup, missing), givers...)
}

func (a *Applier) retagSecurityGroup(ctx context.Context) error {
	g := a.SecurityGroup
	add, remove := naming.TagChanges(g.Tags, a.plan.Tags)
	if len(remove) > 0 {
		if err := a.Change(fmt.Sprintf("remove the tags %v of the security group", remove), func() error { return a.Network.Untag(ctx, g.ID, remove) }); err != nil {
			return err
		}
	}
	if len(add) == 0 {
		return nil
	}
	return a.Change(fmt.Sprintf("set the tags %v of the security group", lists.SortedKeys(add)), func() error { return a.Network.Tag(ctx, g.ID, add) })
}

// narrowSecurityGroup shuts out sources before any rule that relies on it is
// served. Ports stay open for as long as they have a listener.
func (a *Applier) narrowSecurityGroup(ctx context.Context) error {
	pl := a.plan
	if !pl.OwnGroup {
		return nil
	}
	unwanted := cloud.Lacking(a.SecurityGroup.Permissions, pl.Permissions(lists.SortedKeys(pl.Sources)))
	// Sources that are about to be covered by a wider range stay until then.
	awaitsWiderRange := func(have cloud.Permission) bool {
		stillToOpen := cloud.Lacking(pl.Permissions([]int32{have.From}), a.SecurityGroup.Permissions)
		return have.Description == naming.PermissionMark && len(stillToOpen) > 0
	}
	return a.Revoke(ctx, a.SecurityGroup, slices.DeleteFunc(unwanted, awaitsWiderRange))
}

func (a *Applier) pruneSecurityGroup(ctx context.Context) error {
	if !a.plan.OwnGroup {
		return a.deleteSecurityGroup(ctx)
	}
	ports := lists.SortedKeys(a.plan.Listeners)
	if err := a.openPorts(ctx, ports); err != nil {
		return err
	}
	return a.Revoke(ctx, a.SecurityGroup, cloud.Lacking(a.SecurityGroup.Permissions, a.plan.Permissions(ports)))
}

func (a *Applier) deleteSecurityGroup(ctx context.Context) error {
	g := a.SecurityGroup
	if g == nil {
		return nil
	}
	a.SecurityGroup = nil
	return a.deleteGroup(ctx, g)
}

func (a *Applier) deleteGroup(ctx context.Context, g *cloud.SecurityGroup) error {
	a.StopAdmitting(g.ID)
	if err := a.CloseBackends(ctx, g.ID, naming.PermissionMark, naming.UpstreamRule); err != nil {
		return err
	}
	return a.Change("delete the security group "+g.Name, func() error { return cloud.Ignore(a.Network.DeleteSecurityGroup(ctx, g.ID), "InvalidGroup.NotFound") })
}

package apply

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
)

// Load balancers share a backend security group, so that each security group of
// their targets needs one rule for them all, of the 60 that AWS allows.

// ensureBackendGroup returns the shared security group, and creates it if need be. It reads again first,
// since another stack may just have made or deleted it. The caller holds a.Attaching.
func (a *Applier) ensureBackendGroup(ctx context.Context) (id string, err error) {
	a.BackendGroups, err = a.Observer.FindBackendGroups(ctx)
	if err != nil {
		return "", err
	}
	if len(a.BackendGroups) == 0 {
		name := a.NameFor("traffic/"+a.Cluster, naming.TagBackend)
		created := cloud.SecurityGroup{ID: pass.PlannedID + name, Name: name, Tags: naming.Merged(a.Defaults.Tags, a.BackendTags())}
		err := a.Change("create the security group "+name, func() (err error) {
			created.ID, err = a.Network.CreateSecurityGroup(ctx, name, "Signalbox load balancers, as their targets see them", created.Tags)
			return err
		})
		if err != nil {
			return "", err
		}
		a.BackendGroups = []cloud.SecurityGroup{created}
	}
	return a.BackendGroups[0].ID, nil
}

// pruneBackendGroups releases the shared security groups if the plan has none.
// Otherwise it empties the one that we made, since a rule there would open every load balancer.
func (a *Applier) pruneBackendGroups(ctx context.Context) error {
	if !a.plan.BackendGroup {
		return a.releaseBackendGroups(ctx)
	}
	for _, g := range a.BackendGroups {
		if a.Attached(g.ID) && g.Tags[naming.UpstreamCluster] == "" {
			return cloud.Ignore(a.Revoke(ctx, &g, g.Permissions), "InvalidPermission.NotFound")
		}
	}
	return nil
}

// releaseBackendGroups deletes those that no load balancer has.
func (a *Applier) releaseBackendGroups(ctx context.Context) error {
	if len(a.BackendGroups) == 0 {
		return nil
	}
	a.Attaching.Lock()
	defer a.Attaching.Unlock()
	balancers, err := a.Observer.Finder.AllBalancers(ctx)
	if err != nil {
		return err
	}
	for _, g := range a.BackendGroups {
		if slices.ContainsFunc(balancers, func(b types.LoadBalancer) bool { return slices.Contains(b.SecurityGroups, g.ID) }) {
			continue
		}
		if g.ID == a.BackendGroup {
			a.StopAdmitting(g.ID)
			err = a.CloseBackends(ctx, g.ID, naming.PermissionMark)
		} else {
			err = a.deleteGroup(ctx, &g)
			if cloud.Is(err, "DependencyViolation") {
				// No object waits for a shared group: the next load balancer uses it.
				a.Log.Info("Leaving the backend security group, which something still refers to", "id", g.ID)
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

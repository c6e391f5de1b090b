package alb

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// deleting reads the stack afresh, and forgets it once remove has succeeded.
func (p *pass) deleting(ctx context.Context, remove func() error) error {
	p.fresh, p.memory.reads = true, reads{}
	err := p.observe(ctx)
	if err == nil {
		p.remember()
		err = remove()
	}
	if err == nil {
		p.forget(p.key)
	}
	return p.patiently(err)
}

// deleteStack calls withdraw to take the address out of statuses. With nobody leaving, the stack is an orphan.
func (p *pass) deleteStack(ctx context.Context, leaving []*member, withdraw func()) error {
	if p.takingOver && !hasAll(p.balancer.tags, p.ownTags) {
		return nil
	}
	p.abandoned = len(leaving) > 0
	if b := p.balancer; b != nil {
		attributes := map[string]string{}
		for _, m := range leaving {
			asked := annotations{member: m}.pairs(balancerAttributes)
			if value, ok := asked[deletionProtection]; ok && attributes[deletionProtection] != "true" {
				attributes[deletionProtection] = value
			}
		}
		// Only an Ingress can take its protection back, so an orphan keeps it.
		if b.attributes[deletionProtection] == "true" && (b.protected(attributes) || len(leaving) == 0) {
			p.RecheckAfter(p.slowPoll())
			return provision.Terminal(report.Refusef(reasonProtected, field(balancerAttributes), "the load balancer %s has deletion protection", aws.ToString(b.LoadBalancerName)).
				Fix("set %s=false", deletionProtection))
		}
	}
	if err := p.tagAsOurs(ctx); err != nil {
		return err
	}
	withdraw()
	if p.balancer != nil {
		// The name is known only while the load balancer exists.
		if err := p.Save(ctx); err != nil {
			return err
		}
		p.spares = append(p.spares, p.balancer)
	}
	if err := p.deleteSpares(ctx); err != nil {
		return err
	}
	for _, name := range sortedKeys(p.targetGroups) {
		if err := p.deleteTargetGroup(ctx, name); err != nil {
			return err
		}
	}
	if p.recordsHold && p.securityGroup != nil {
		return errors.Join(p.keepSecurityGroupAsRecord(ctx), p.releaseBackendGroups(ctx))
	}
	if err := p.deleteSecurityGroup(ctx); err != nil {
		return err
	}
	return p.releaseBackendGroups(ctx)
}

// remotes lists the resources of every stack.
func (a *Account) remotes(ctx context.Context) (found []provision.Remote, err error) {
	own := a.clusterTags()
	add := func(id string, tags cloud.Tags) {
		if key := tags[tagStack]; key != "" && hasAll(tags, own) {
			remote := provision.Remote{Key: key, ID: id}
			if namespace, _, ungrouped := strings.Cut(key, "/"); ungrouped {
				remote.Namespace = namespace
			}
			found = append(found, remote)
		}
	}
	tagged, err := a.tagged(ctx, own)
	if err != nil {
		return nil, err
	}
	for _, arn := range sortedKeys(tagged) {
		add(arn, tagged[arn])
	}
	groups, err := a.Network.SecurityGroups(ctx, tagFilters(own))
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		add(group.ID, group.Tags)
	}
	return found, nil
}

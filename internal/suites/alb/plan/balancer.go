package plan

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (p *planner) planBalancer() error {
	pl := p.plan
	b := p.Balancer
	pl.Name = cmp.Or(pl.Setting(annotation.BalancerName), p.Name)
	pl.Scheme = cmp.Or(p.Defaults.Scheme, cloud.SchemeInternal)
	pl.AddressType = string(types.IpAddressTypeIpv4)
	tags := pl.Pairs(annotation.ResourceTags)
	if pl.Frozen {
		pl.Scheme = string(b.Scheme)
		pl.AddressType = cmp.Or(string(b.IpAddressType), pl.AddressType)
		tags = naming.Merged(naming.UserTagsOn(b.Tags), tags)
	}
	// As under AWS's controller, a Service keeps its load balancer, and so its addresses, unless it names another scheme.
	if b != nil && p.IsNetwork() {
		pl.Scheme = string(b.Scheme)
	}
	pl.Scheme = cmp.Or(pl.Setting(annotation.Scheme), pl.Scheme)
	pl.AddressType = cmp.Or(pl.Setting(annotation.AddressType), pl.AddressType)
	pl.UserTags = naming.UserTags(naming.Merged(tags, p.Defaults.Tags))
	pl.Tags = naming.Merged(pl.UserTags, p.OwnTags, p.OwnerTags)
	shield := pl.Setting(annotation.ShieldAdvanced)
	hadShield := b != nil && b.Tags[naming.TagShield] != ""
	if shield == "true" || (shield == "" && hadShield) {
		pl.Tags[naming.TagShield] = "true"
	}

	pl.Replace = b != nil && pl.Scheme != string(b.Scheme)
	kept := b != nil && !pl.Replace
	switch {
	case pl.Replace && len(pl.Held) > 0:
		return p.refuseAll(annotation.Scheme, report.Refusef(reason.Conflict, annotation.Field(annotation.Scheme), "a new scheme needs a new load balancer, which would lose the rules of Ingress %s", pl.Held[0].ID).
			Fix("correct that Ingress first"))
	case pl.Replace && slices.ContainsFunc(p.Members, func(m *wanted.Member) bool { return m.Unseen }):
		return p.refuseAll(annotation.Scheme, report.Refusef(reason.Conflict, annotation.Field(annotation.Scheme), "a new scheme needs a new load balancer, which would lose the settings of a member that is out of view").
			Fix("restore its class, or watch its namespace"))
	case pl.Replace && b.Protected(pl.Pairs(annotation.BalancerAttributes)):
		return p.refuseAll(annotation.Scheme, report.Refusef(reason.DeletionProtected, annotation.Field(annotation.Scheme), "a new scheme needs a new load balancer, and this one has deletion protection").
			Fix("switch %s off", cloud.DeletionProtection))
	case !kept && slices.Contains(p.TakenNames, pl.Name):
		return p.refuseAll(annotation.BalancerName, report.Refusef("NameTaken", annotation.Field(annotation.BalancerName), "somebody else's load balancer is named %s", pl.Name).Fix("choose another name"))
	case kept && pl.Name != aws.ToString(b.LoadBalancerName):
		for _, m := range pl.Agreed[annotation.BalancerName].By {
			m.Findings.Add(report.Warnf("NameKept", annotation.Field(annotation.BalancerName), "a load balancer cannot be renamed, so it stays %s", aws.ToString(b.LoadBalancerName)).
				Fix("create the object anew, which changes its address"))
		}
	}
	if err := p.planSubnets(); err != nil {
		return err
	}
	return p.checkAddresses()
}

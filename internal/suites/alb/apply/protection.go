package apply

import (
	"cmp"
	"context"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// protectionName marks the Shield protections that may be deleted, as does upstreamProtection.
	protectionName     = "managed by signalbox"
	upstreamProtection = "managed by aws-load-balancer-controller"
)

// applyWebACL runs before any listener is made. Without the annotation, an association is left as it is.
func (a *Applier) applyWebACL(ctx context.Context) (err error) {
	want := a.plan.GuardSetting(annotation.WebACL)
	have := ""
	arn := a.Balancer.ARN
	if want == "" {
		return nil
	}
	if !pass.IsPlanned(arn) {
		have, err = a.Firewall.ACLOf(ctx, arn)
	}
	switch {
	case err != nil || cmp.Or(have, annotation.NoACL) == want:
	case want == annotation.NoACL:
		err = a.Change("take the web ACL off the load balancer", func() error { return a.Firewall.Disassociate(ctx, arn) })
	default:
		err = a.Change("give the load balancer the web ACL "+want, func() error { return a.Firewall.Associate(ctx, want, arn) })
	}
	if !cloud.IsFirewallRefusal(err) {
		return err
	}
	for _, m := range a.plan.Agreed[annotation.WebACL].By {
		delete(m.Settings, annotation.WebACL)
		finding := report.Refusef(reason.RefusedByAWS, annotation.Field(annotation.WebACL), "%v", err).Fix("name a regional web ACL of this account and region, and check the IAM policy")
		if want == annotation.NoACL {
			m.Warn(finding)
		} else {
			m.FailGuard(wanted.GuardNamed(annotation.WebACL), finding)
		}
	}
	a.RecheckAfter(a.SlowPollInterval())
	return ErrReplan
}

// applyShield only warns of a refusal, since Shield keeps no request out that a user asked to keep out.
func (a *Applier) applyShield(ctx context.Context) error {
	want := a.plan.Setting(annotation.ShieldAdvanced)
	if want == "" {
		return nil
	}
	var err error
	if want == "true" {
		err = a.startShield(ctx, a.Balancer)
	} else {
		err = a.endShield(ctx, a.Balancer)
	}
	if !cloud.IsShieldRefusal(err) {
		return err
	}
	for _, m := range a.plan.Agreed[annotation.ShieldAdvanced].By {
		m.Findings.Add(report.Warnf(reason.RefusedByAWS, annotation.Field(annotation.ShieldAdvanced), "%v", err).Fix("subscribe to Shield Advanced, and check the IAM policy"))
	}
	return nil
}

func (a *Applier) startShield(ctx context.Context, b *stack.Balancer) error {
	id, _, err := a.protectionOf(ctx, b)
	if err != nil || id != "" {
		return err
	}
	return a.Change("protect the load balancer with Shield Advanced", func() error { return a.Shield.Protect(ctx, protectionName, b.ARN) })
}

// endShield leaves a protection that somebody else made.
func (a *Applier) endShield(ctx context.Context, b *stack.Balancer) error {
	id, name, err := a.protectionOf(ctx, b)
	if err != nil {
		return err
	}
	if name != protectionName && name != upstreamProtection {
		return nil
	}
	return a.Change("end the load balancer's Shield Advanced protection", func() error { return a.Shield.Unprotect(ctx, id) })
}

func (a *Applier) protectionOf(ctx context.Context, b *stack.Balancer) (id, name string, err error) {
	if pass.IsPlanned(b.ARN) {
		return "", "", nil
	}
	return a.Shield.ProtectionOf(ctx, b.ARN)
}

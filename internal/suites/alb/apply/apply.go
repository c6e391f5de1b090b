package apply

import (
	"context"
	"errors"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ErrReplan means that AWS has refused a member, so the stack has to be observed and planned again.
var ErrReplan = errors.New("a member was refused")

// Applier changes one stack in AWS, and keeps its picture of the stack up to date as it goes.
type Applier struct {
	*pass.Pass
	stack.Identity
	*stack.Stack
	Observer *observe.Observer
	// ExternalGroups has the ARNs of the target groups that somebody else keeps, by the names that actions use.
	ExternalGroups map[string]string
	// Attaching is the account's. It keeps a backend group from being deleted while a load balancer is about to get it.
	Attaching *sync.Mutex
	// StopAdmitting is called for a security group that targets must no longer be opened to.
	StopAdmitting func(id string)

	plan *plan.Plan
	// abandoned is true if objects that had a right to the stack are leaving, and none stays.
	abandoned bool
}

// Apply makes the stack match the plan. It adds before it removes, so that requests are served throughout.
func (a *Applier) Apply(ctx context.Context, pl *plan.Plan) error {
	a.plan = pl
	if a.Balancer == nil && len(pl.Active) == 0 {
		return a.pruneTargetGroups(ctx)
	}
	steps := []func(context.Context) error{
		a.takeOver,
		a.applyTargetGroups,
		a.openSecurityGroup,
		a.applyBalancer,
		a.applyWebACL,
		a.narrowSecurityGroup,
		a.createListeners,
		a.createRules,
		a.updateListeners,
		a.updateRules,
		a.pruneListeners,
		a.pruneTargetGroups,
		a.pruneSecurityGroup,
		a.pruneBackendGroups,
		a.applyShield,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// holdIfRefused holds the active ones among the members whose wishes led to a call that AWS has refused,
// and then returns ErrReplan. Any other error is returned as it is.
func (a *Applier) holdIfRefused(err error, members ...*wanted.Member) error {
	if !cloud.IsRefusal(err) {
		return err
	}
	result := err
	for _, m := range members {
		if m == nil || m.Held {
			continue
		}
		m.Hold(report.Refusef(reason.RefusedByAWS, "", "%v", err).Fix("correct the object, or raise the quota"))
		a.RecheckAfter(a.SlowPollInterval())
		result = ErrReplan
	}
	return result
}

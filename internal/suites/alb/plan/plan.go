package plan

import (
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

// errRefused means that a member has just been refused, so planning starts again without it.
var errRefused = errors.New("a member was refused")

// Make returns these if the plan depends on a part of the network that has not been read.
var (
	ErrNeedsSubnets  = errors.New("the plan needs the VPC's subnets")
	ErrNeedsGateways = errors.New("the plan needs the VPC's gateways")
)

// Input is all that a plan depends on.
type Input struct {
	*config.Config
	stack.Identity
	// Stack is what AWS has.
	*stack.Stack
	// Members are what is wanted, oldest first.
	Members []*wanted.Member
	// OwnerTags record whose group it is.
	OwnerTags cloud.Tags
	Network   stack.Network
	// ExternalGroups has the ARNs of the target groups that somebody else keeps, by the names that actions use.
	ExternalGroups map[string]string
}

// planner holds a plan while it is being made.
type planner struct {
	Input
	plan    *Plan
	recheck bool
}

// Plan is the stack as it should be.
type Plan struct {
	// Members are copies of the input's, in the same order, with the refusals and findings that planning added.
	Members []*wanted.Member
	// Recheck is true if a member was refused for something that a person may mend in AWS.
	Recheck bool
	// TakeOver is set while the stack is still that of AWS's controller.
	TakeOver TakeOver

	// Active members get what they ask for; Held ones keep what they have. Both are oldest first.
	Active, Held []*wanted.Member
	// Frozen is true while a member that has rules cannot say what it wants.
	// Whatever no active member sets then stays as it is, and does not return to its default.
	Frozen bool
	Agreed map[string]agreement

	Name, Scheme, AddressType string
	// Replace is true if the load balancer has to be deleted first.
	Replace bool
	Subnets []string
	// UserTags go on every resource but target groups, and Tags on the load balancer and its security group.
	UserTags, Tags cloud.Tags
	// UserGroups are attached beside the stack's own security group, if it has one, which admits each port's sources.
	UserGroups   []string
	OwnGroup     bool
	BackendGroup bool
	Sources      map[int32][]string
	protocols    map[int32]types.ProtocolEnum

	Listeners    map[int32]*Listener
	TargetGroups map[string]*wanted.TargetGroup
}

// Make plans a stack, and refuses members until the rest fit together. It calls nothing outside, and
// changes nothing in its input. Its only errors are [ErrNeedsSubnets] and [ErrNeedsGateways].
func Make(in Input) (*Plan, error) {
	p := &planner{Input: in}
	p.Members = nil
	for _, m := range in.Members {
		p.Members = append(p.Members, m.Clone())
	}
	for {
		err := p.attempt()
		if errors.Is(err, errRefused) {
			continue
		}
		if err != nil {
			return nil, err
		}
		p.plan.Recheck = p.recheck
		return p.plan, nil
	}
}

// attempt plans from the start, for the members as they now stand.
func (p *planner) attempt() error {
	p.start()
	if p.Balancer == nil && len(p.plan.Active) == 0 {
		return nil
	}
	if err := p.agree(); err != nil {
		return err
	}
	if err := p.planBalancer(); err != nil {
		return err
	}
	if err := p.planListeners(); err != nil {
		return err
	}
	p.planAccess()
	if p.IsNetwork() {
		p.closeUnguardedListeners()
	} else {
		p.plan.planClaims(p.Members)
		p.closeUnguarded()
	}
	p.plan.planTargetGroups()
	if p.TakingOver {
		p.planTakeOver()
	}
	return nil
}

// start begins an empty plan, with the members sorted into active and held ones.
func (p *planner) start() {
	pl := &Plan{
		Members:      p.Members,
		Agreed:       map[string]agreement{},
		Listeners:    map[int32]*Listener{},
		TargetGroups: map[string]*wanted.TargetGroup{},
	}
	wishesUnknown := false
	for _, m := range p.Members {
		hasRules := p.Owns(m.ID)
		if !m.Held {
			pl.Active = append(pl.Active, m)
		} else if hasRules {
			pl.Held = append(pl.Held, m)
		}
		hasFault := m.Held || m.Closed
		if m.Unseen || (hasFault && hasRules) {
			wishesUnknown = true
		}
	}
	pl.Frozen = p.Balancer != nil && (wishesUnknown || len(pl.Active) == 0)
	p.plan = pl
}

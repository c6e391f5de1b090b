package alb

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/apply"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/resolve"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// stackPass is a pass over one stack. It hands what each package makes to the next.
type stackPass struct {
	*pass.Pass
	stack.Identity
	// Stack is nil until it has been observed.
	*stack.Stack

	account  *Account
	memory   *memory
	observer *observe.Observer
	// save writes the objects' statuses before the pass ends.
	save func(context.Context) error

	members []*wanted.Member
	// ownerTags record whose group it is.
	ownerTags cloud.Tags
	// plan is nil until planning has begun.
	plan *plan.Plan
}

func newStackPass[T, S any, P pass.ObjectOf[T]](r *provision.Request[T, S], account *Account, id stack.Identity) *stackPass {
	p := &stackPass{
		Pass:     pass.New[T, S, P](r, &account.Config, account.Clients),
		Identity: id,
		account:  account,
		memory:   memoryFor(r, account, id.Key),
		save:     r.Save,
	}
	p.observer = &observe.Observer{
		Pass:     p.Pass,
		Identity: id,
		Finder:   account.finder(),
		Reads:    &p.memory.reads,
	}
	return p
}

// observeStack reads all but the listeners.
func (p *stackPass) observeStack(ctx context.Context) error {
	observed, err := p.observer.Observe(ctx, p.memory.arns)
	if err != nil {
		return err
	}
	p.Stack = observed
	return nil
}

func (p *stackPass) observeAll(ctx context.Context) error {
	if err := p.observeStack(ctx); err != nil {
		return err
	}
	return p.observer.ObserveListeners(ctx, p.Stack)
}

// ensure brings the observed stack in line with the members.
func (p *stackPass) ensure(ctx context.Context) error {
	names := resolve.New(p.observer, p.Stack)
	err := names.Resolve(ctx, p.members)
	if err == nil {
		err = p.converge(ctx, names)
	}
	for _, m := range p.members {
		m.NameFields()
	}
	return err
}

// converge plans and applies. Where AWS refuses a member, it plans again for the rest, from what then exists.
func (p *stackPass) converge(ctx context.Context, names *resolve.Resolver) error {
	for {
		if err := p.makePlan(ctx, names); err != nil {
			return err
		}
		changes := p.applier()
		changes.ExternalGroups = names.ExternalGroups
		err := changes.Apply(ctx, p.plan)
		if !errors.Is(err, apply.ErrReplan) {
			return err
		}
		p.remember()
		if err := p.observeAll(ctx); err != nil {
			return err
		}
	}
}

// makePlan reads the VPC's subnets and gateways only if the plan turns out to depend on them.
func (p *stackPass) makePlan(ctx context.Context, names *resolve.Resolver) error {
	p.plan = &plan.Plan{}
	for {
		made, err := plan.Make(plan.Input{
			Config:         p.Config,
			Identity:       p.Identity,
			Stack:          p.Stack,
			Members:        p.members,
			OwnerTags:      p.ownerTags,
			Network:        p.observer.VPCNetwork,
			ExternalGroups: names.ExternalGroups,
		})
		switch {
		case err == nil:
			p.adopt(made)
			return nil
		case errors.Is(err, plan.ErrNeedsSubnets):
			err = p.observer.ObserveSubnets(ctx)
		case errors.Is(err, plan.ErrNeedsGateways):
			err = p.observer.ObserveGateways(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// adopt goes on with the plan's copies of the members, and passes their findings on to the objects.
func (p *stackPass) adopt(made *plan.Plan) {
	for i, m := range made.Members {
		onObject := p.members[i].Findings
		onObject.Add(*m.Findings...)
		m.Findings = onObject
	}
	p.members = made.Members
	p.plan = made
	if made.Recheck {
		p.RecheckAfter(p.SlowPollInterval())
	}
}

func (p *stackPass) applier() *apply.Applier {
	return &apply.Applier{
		Pass:          p.Pass,
		Identity:      p.Identity,
		Stack:         p.Stack,
		Observer:      p.observer,
		Attaching:     &p.account.attaching,
		StopAdmitting: p.memory.targets.StopAdmitting,
	}
}

// ensureWithRecall runs a pass that may use earlier passes' reads. If that finds something to change, it runs
// a second that reads everything afresh. start returns a new pass, and the function that does its work.
func ensureWithRecall(start func() (*stackPass, func() error)) error {
	p, run := start()
	p.memory.reads.DropOldest()
	err := run()
	if errors.Is(err, pass.ErrRecalled) {
		for _, s := range p.Subjects {
			*s.Findings = nil
		}
		p, run = start()
		p.Fresh = true
		err = run()
	}
	p.remember()
	return p.waitOutLag(err)
}

// maxLag is how long errors are put down to AWS's lag.
const maxLag = 5 * time.Minute

// waitOutLag turns the errors that AWS's lag causes into a wait, unless they go on for too long.
func (p *stackPass) waitOutLag(err error) error {
	_, waiting := errors.AsType[*provision.Waiting](err)
	if err != nil && !waiting {
		// A failed call may have taken effect.
		p.memory.reads = observe.Reads{}
	}
	if !cloud.IsLag(err) {
		p.memory.laggingSince = time.Time{}
		return err
	}
	if p.memory.laggingSince.IsZero() {
		p.memory.laggingSince = time.Now()
	}
	if time.Since(p.memory.laggingSince) > maxLag {
		return err
	}
	return provision.Wait(p.PollInterval(), "AWS to catch up (%v)", err)
}

// address returns the host name for the status of a member that the load balancer serves, or "".
func (p *stackPass) address(id string) string {
	served := slices.Concat(p.plan.Active, p.plan.Held)
	if p.Balancer == nil || !slices.ContainsFunc(served, func(m *wanted.Member) bool { return m.ID == id }) {
		return ""
	}
	return strings.ToLower(aws.ToString(p.Balancer.DNSName))
}

// isAddress reports whether a host name in a status is our load balancer's, and not one that another controller wrote.
func (p *stackPass) isAddress(host string) bool {
	if p.Balancer == nil {
		return strings.Contains(host, ".amazonaws.com") && strings.Contains(host, p.Name)
	}
	return strings.EqualFold(host, aws.ToString(p.Balancer.DNSName))
}

// observeAndDelete reads the stack afresh, and forgets it once remove has succeeded.
func (p *stackPass) observeAndDelete(ctx context.Context, remove func() error) error {
	p.Fresh = true
	p.memory.reads = observe.Reads{}
	err := p.observeStack(ctx)
	if err == nil {
		p.remember()
		err = remove()
	}
	if err == nil {
		p.account.forget(p.Key)
	}
	return p.waitOutLag(err)
}

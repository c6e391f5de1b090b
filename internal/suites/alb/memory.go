package alb

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// memory is what one pass leaves for the next, and for Follow. It saves calls
// and bridges lag, and can be lost at any time.
type memory struct {
	// These are Ensure's and Delete's, of which one runs at a time.
	arns         []string
	reads        observe.Reads
	laggingSince time.Time
	// owner stands in for the tag while the group has nothing in AWS.
	owner string

	// targets is shared with Follow, and has its own lock.
	targets targets.Memory
}

// memoryFor returns what is remembered of a key. A key's first pass as leader starts anew, since another replica may have led.
func memoryFor[T, S any](r *provision.Request[T, S], a *Account, key string) *memory {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stacks == nil {
		a.stacks = map[string]*memory{}
	}
	if a.stacks[key] == nil || r.First {
		a.stacks[key] = &memory{}
	}
	return a.stacks[key]
}

// newFollower returns what keeps the targets of a key.
func newFollower[T, S any, P pass.ObjectOf[T]](r *provision.Request[T, S], a *Account, key string) *targets.Follower {
	return &targets.Follower{
		Pass:     pass.New[T, S, P](r, &a.Config, a.Clients),
		Key:      key,
		Memory:   &memoryFor(r, a, key).targets,
		Gates:    &a.gates,
		Widening: &a.widening,
	}
}

func (a *Account) forget(key string) {
	a.gates.Set(key, nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.stacks, key)
}

// remember keeps the stack's ARNs for the next pass, and its target groups for Follow.
// It runs after a failed pass too, so that targets keep following.
func (p *stackPass) remember() {
	if p.Stack == nil {
		return
	}
	m := p.memory
	m.arns = nil
	for _, b := range append(slices.Clone(p.Spares), p.Balancer) {
		if b != nil && !pass.IsPlanned(b.ARN) {
			m.arns = append(m.arns, b.ARN)
		}
	}
	var used []string
	if p.plan != nil {
		used = p.plan.Forwards()
	}
	for _, l := range p.Listeners {
		used = append(used, cloud.ForwardsOf(l.DefaultActions)...)
		for _, r := range l.Rules {
			used = append(used, cloud.ForwardsOf(r.Actions)...)
		}
	}
	var bindings []*targets.Binding
	for _, name := range lists.SortedKeys(p.TargetGroups) {
		g := p.TargetGroups[name]
		if !pass.IsPlanned(g.ARN) {
			m.arns = append(m.arns, g.ARN)
		}
		// One that was taken over and matched no Service keeps the targets that it has.
		if b := targets.Bind(name, g); b.Service != "" {
			b.InUse = p.plan == nil || slices.Contains(used, name) || slices.Contains(used, g.ARN)
			bindings = append(bindings, b)
		}
	}
	if p.TakingOver {
		m.targets.SetBindings(bindings, "", "")
		return
	}
	// Pods must not wait at their gates for a target group that is not made.
	for _, owner := range p.members {
		for name, want := range owner.TargetGroups {
			if p.TargetGroups[name] == nil && (owner.Held || owner.Closed) {
				described := types.TargetGroup{TargetType: want.TargetType, Protocol: want.Protocol, IpAddressType: want.IpAddressType}
				bindings = append(bindings, targets.Bind(name, &stack.TargetGroup{TargetGroup: described, Resource: stack.Resource{Tags: want.Tags}}))
			}
		}
	}
	source, former := p.SourceGroups()
	m.targets.SetBindings(bindings, source, former)
}

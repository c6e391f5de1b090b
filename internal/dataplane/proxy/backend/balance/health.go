package balance

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// passiveRest is how long a member stays out when no probe could bring it back.
const passiveRest = 30 * time.Second

// Result is how one exchange or probe ended.
type Result struct {
	// Status is zero for a bare connection.
	Status           int
	Failed, TimedOut bool
}

type health struct {
	// downUntil is zero for a healthy member.
	downUntil atomic.Int64

	mu                                             sync.Mutex
	successes, httpFailures, tcpFailures, timeouts int
	// probed belongs to the prober.
	probed time.Time
}

// Healthy reports whether the health checks let the member have traffic.
func (m *Member) Healthy() bool {
	until := m.health.downUntil.Load()
	return until == 0 || now() >= until
}

// Observe feeds real traffic's result to the passive checks.
func (p *Pool) Observe(member *Member, result Result) {
	if p.checks != nil && p.checks.Passive != nil {
		p.updateHealth(member, result, p.checks.Passive)
	}
}

func (p *Pool) updateHealth(member *Member, result Result, limits *routing.HealthThresholds) {
	h := &member.health
	h.mu.Lock()
	defer h.mu.Unlock()
	fail := func(count *int, limit int) {
		h.successes = 0
		*count++
		if limit == 0 || *count < limit {
			return
		}
		until := now() + int64(passiveRest)
		if active := p.checks.Active; active != nil && active.UnhealthyInterval > 0 && active.Thresholds.Successes > 0 {
			until = 1<<63 - 1
		}
		h.downUntil.Store(until)
	}
	switch {
	case result.TimedOut:
		fail(&h.timeouts, limits.Timeouts)
	case result.Failed:
		fail(&h.tcpFailures, limits.TCPFailures)
	case slices.Contains(limits.UnhealthyStatuses, result.Status):
		fail(&h.httpFailures, limits.HTTPFailures)
	case result.Status == 0 || slices.Contains(limits.HealthyStatuses, result.Status):
		h.httpFailures, h.tcpFailures, h.timeouts = 0, 0, 0
		h.successes++
		if limits.Successes > 0 && h.successes >= limits.Successes {
			h.downUntil.Store(0)
		}
	}
}

// Probed reports whether the pool has active checks for [Pool.RunProbes] to run.
func (p *Pool) Probed() bool {
	return p.checks != nil && p.checks.Active != nil && (p.checks.Active.HealthyInterval > 0 || p.checks.Active.UnhealthyInterval > 0)
}

// RunProbes probes each member at the interval of its state, until ctx ends.
func (p *Pool) RunProbes(ctx context.Context, probe func(ctx context.Context, address string) Result) {
	check := p.checks.Active
	step := max(check.HealthyInterval, check.UnhealthyInterval)
	if shorter := min(check.HealthyInterval, check.UnhealthyInterval); shorter > 0 {
		step = shorter
	}
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	slots := make(chan struct{}, max(check.Concurrency, 1))
	for round := time.Now(); ; {
		var probes sync.WaitGroup
		for _, member := range p.Members() {
			interval := check.UnhealthyInterval
			if member.Healthy() {
				interval = check.HealthyInterval
			}
			if interval <= 0 || round.Sub(member.health.probed) < interval-step/2 {
				continue
			}
			member.health.probed = round
			slots <- struct{}{}
			probes.Go(func() {
				defer func() { <-slots }()
				if result := probe(ctx, member.Address); ctx.Err() == nil {
					p.updateHealth(member, result, &check.Thresholds)
				}
			})
		}
		probes.Wait()
		select {
		case <-ctx.Done():
			return
		case round = <-ticker.C:
		}
	}
}

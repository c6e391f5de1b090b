// Package balance chooses among a backend's endpoints, and keeps what is known of each.
package balance

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// avoidFor is how long an endpoint that refused a connection is only a last resort.
const avoidFor = 2 * time.Second

var epoch = time.Now()

// now is monotonic, and fits an atomic.
func now() int64 { return int64(time.Since(epoch)) }

// Member is one endpoint. It outlives changes to its Service's other endpoints.
type Member struct {
	Address string
	// Pod is empty if it is not known.
	Pod string
	// ID is the same on every replica.
	ID uint64

	avoidUntil atomic.Int64
	active     atomic.Int64
	latency    atomic.Int64
	measured   atomic.Int64
	health     health
}

// Begin counts a request or connection until End.
func (m *Member) Begin() { m.active.Add(1) }

// End follows Begin.
func (m *Member) End() { m.active.Add(-1) }

// Avoid makes the member a last resort for a moment.
func (m *Member) Avoid() { m.avoidUntil.Store(now() + int64(avoidFor)) }

func (m *Member) avoided() bool {
	until := m.avoidUntil.Load()
	return until != 0 && now() < until
}

// Measure records how long an answer took. A slower one counts at once, a faster one by degrees.
func (m *Member) Measure(took time.Duration) {
	m.latency.Store(max(int64(took), (int64(m.recentLatency())*3+int64(took))/4))
	m.measured.Store(now())
}

// recentLatency fades, so that an endpoint that was slow once is tried again.
func (m *Member) recentLatency() float64 {
	return float64(m.latency.Load()) * math.Exp(-float64(now()-m.measured.Load())/float64(10*time.Second))
}

// Pool follows one Service port, or one fixed address.
type Pool struct {
	endpoints func() *routing.Endpoints
	checks    *routing.HealthChecks
	view      atomic.Pointer[view]
}

type view struct {
	of      *routing.Endpoints
	members []*Member
	nginx   nginxIndex
}

// NewPool returns a pool of whatever endpoints returns at each moment. checks may be nil.
func NewPool(endpoints func() *routing.Endpoints, checks *routing.HealthChecks) *Pool {
	return &Pool{endpoints: endpoints, checks: checks}
}

// Members returns the current endpoints, healthy or not.
func (p *Pool) Members() []*Member {
	for {
		previous, endpoints := p.view.Load(), p.endpoints()
		if endpoints == nil {
			return nil
		}
		if previous != nil && previous.of == endpoints {
			return previous.members
		}
		known := map[string]*Member{}
		if previous != nil {
			for _, member := range previous.members {
				known[member.Address] = member
			}
		}
		next := &view{of: endpoints, members: make([]*Member, len(endpoints.Addresses))}
		for i, address := range endpoints.Addresses {
			member, pod := known[address], endpoints.PodOf(i)
			if member == nil || member.Pod != pod {
				member = &Member{Address: address, Pod: pod, ID: xxhash.Sum64String(address)}
			}
			next.members[i] = member
		}
		if p.view.CompareAndSwap(previous, next) {
			return next.members
		}
	}
}

// Healthy returns the members that may get traffic: none, if too few are healthy.
func (p *Pool) Healthy() []*Member {
	members := p.Members()
	unhealthy := func(m *Member) bool { return !m.Healthy() }
	if p.checks == nil || !slices.ContainsFunc(members, unhealthy) {
		return members
	}
	healthy := slices.DeleteFunc(slices.Clone(members), unhealthy)
	if float64(len(healthy))*100 < p.checks.MinHealthyPercent*float64(len(members)) {
		return nil
	}
	return healthy
}

// Choice is what one request brings to the choosing.
type Choice struct {
	Algorithm routing.Algorithm
	// Turn advances by one with each request.
	Turn uint64
	// Hash is used by ConsistentHash.
	Hash uint64
	// Subset, if above 1, is how many members share a Hash.
	Subset int
	// Pinned, when not zero, is the ID of the member to prefer.
	Pinned uint64
}

// Pick chooses among members, which is not empty. Those tried or avoided are last resorts.
func Pick(members []*Member, choice Choice, tried []*Member) *Member {
	candidates := without(without(members, func(m *Member) bool { return slices.Contains(tried, m) }), (*Member).avoided)
	if choice.Pinned != 0 {
		if i := slices.IndexFunc(candidates, func(m *Member) bool { return m.ID == choice.Pinned }); i >= 0 {
			return candidates[i]
		}
	}
	count := uint64(len(candidates))
	best := candidates[choice.Turn%count]
	switch choice.Algorithm {
	case routing.RoundRobin:
	case routing.ConsistentHash:
		// Rendezvous hashing: only the keys of a member that comes or goes move.
		if choice.Subset > 1 {
			ranked := slices.SortedFunc(slices.Values(candidates), func(a, b *Member) int { return cmp.Compare(mix(b.ID^choice.Hash), mix(a.ID^choice.Hash)) })
			return ranked[rand.IntN(min(choice.Subset, len(ranked)))]
		}
		highest := uint64(0)
		for _, member := range candidates {
			if score := mix(member.ID ^ choice.Hash); score >= highest {
				best, highest = member, score
			}
		}
	case routing.LeastConnections:
		for _, member := range candidates {
			if member.active.Load() < best.active.Load() {
				best = member
			}
		}
	case routing.LowestLatency:
		// The better of two, so that replicas do not all rush to one endpoint.
		if count > 1 {
			cost := func(m *Member) float64 { return m.recentLatency() * float64(m.active.Load()+1) }
			if other := candidates[(choice.Turn%count+1+rand.Uint64N(count-1))%count]; cost(other) < cost(best) {
				best = other
			}
		}
	}
	return best
}

// without drops the unwanted members, unless that is all of them.
func without(members []*Member, unwanted func(*Member) bool) []*Member {
	if !slices.ContainsFunc(members, unwanted) {
		return members
	}
	if rest := slices.DeleteFunc(slices.Clone(members), unwanted); len(rest) > 0 {
		return rest
	}
	return members
}

// mix is the SplitMix64 finalizer.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

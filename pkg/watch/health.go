package watch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

var (
	stateDesc = prometheus.NewDesc("signalbox_watch_state",
		"1 for the state of each watched kind: synced, absent, forbidden, failing or waiting.", []string{"kind", "state"}, nil)
	staleDesc = prometheus.NewDesc("signalbox_watch_stale_seconds",
		"How long the kind's watch has been down; 0 while it is up.", []string{"kind"}, nil)
)

type health struct {
	mu    sync.Mutex
	links []*link
}

// link is the connection of one watch.
type link struct {
	kind      kind.Info
	downSince atomic.Pointer[time.Time]
}

func (h *health) link(info kind.Info) *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &link{kind: info}
	l.down()
	h.links = append(h.links, l)
	return l
}

func (l *link) up() { l.downSince.Store(nil) }

func (l *link) down() { l.downSince.CompareAndSwap(nil, new(time.Now())) }

// KindHealth is how the watches of one kind are doing.
type KindHealth struct {
	State store.State
	Stale time.Duration
}

// Health describes each watched kind, by the worst of its watches.
func (s *Set) Health() map[string]KindHealth {
	kinds := map[string]KindHealth{}
	for _, watched := range s.Store.States() {
		name := watched.Kind.String()
		kinds[name] = KindHealth{State: max(kinds[name].State, watched.State)}
	}
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	for _, l := range s.health.links {
		if since := l.downSince.Load(); since != nil {
			known := kinds[l.kind.String()]
			known.Stale = max(known.Stale, time.Since(*since))
			kinds[l.kind.String()] = known
		}
	}
	return kinds
}

// Describe implements prometheus.Collector.
func (*Set) Describe(descs chan<- *prometheus.Desc) {
	descs <- stateDesc
	descs <- staleDesc
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(metrics chan<- prometheus.Metric) {
	for name, health := range s.Health() {
		metrics <- prometheus.MustNewConstMetric(staleDesc, prometheus.GaugeValue, health.Stale.Seconds(), name)
		for _, state := range []store.State{store.Synced, store.Absent, store.Forbidden, store.Failing, store.Waiting} {
			value := 0.0
			if state == health.State {
				value = 1
			}
			metrics <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, value, name, state.String())
		}
	}
}

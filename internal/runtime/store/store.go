// Package store holds the watched objects, and remembers who read what, so
// that a change wakes only the work that depends on it.
package store

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Key names an object within its kind.
type Key = types.NamespacedName

// State says how far a kind's objects can be trusted. Later values are worse.
type State uint8

const (
	// Synced means that the first list has arrived.
	Synced State = iota
	// Absent means that the cluster does not serve the kind.
	Absent
	// Off means that no running row watches the kind.
	Off
	// Forbidden means that the first list was refused.
	Forbidden
	// Failing means that the API server answered the first list with another error.
	Failing
	// Waiting means that there has been no answer yet.
	Waiting
)

func (s State) String() string {
	return [...]string{"synced", "absent", "off", "forbidden", "failing", "waiting"}[s]
}

// Store is a set of tables under one lock. It is safe for concurrent use.
type Store struct {
	// InUseFinalizers say that a deleted object is still in use, so readers that serve traffic go on seeing it. Set them before the start.
	InUseFinalizers []string

	mu     sync.Mutex
	tables map[kind.View]*Objects
	// stateHooks are told when a kind's State changes.
	stateHooks []func()
}

// KindState is the State of one watched kind.
type KindState struct {
	Kind  kind.Info
	State State
	// Required kinds hold up readiness while they are forbidden.
	Required bool
}

// New returns an empty Store.
func New() *Store { return &Store{tables: map[kind.View]*Objects{}} }

// States lists the watched kinds, in no order.
func (s *Store) States() []KindState {
	s.mu.Lock()
	defer s.mu.Unlock()
	states := make([]KindState, 0, len(s.tables))
	for _, table := range s.tables {
		if status := table.status(); status.State != Off {
			states = append(states, status)
		}
	}
	return states
}

// Objects lists the stored objects of a kind, in no order.
func (s *Store) Objects(info kind.Info) []kind.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if table := s.tables[kind.View{Info: info}]; table != nil {
		return slices.Collect(maps.Values(table.objects))
	}
	return nil
}

// OnStateChange registers a hook. It runs under the store's lock, so it may only queue work.
func (s *Store) OnStateChange(hook func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stateHooks = append(s.stateHooks, hook)
}

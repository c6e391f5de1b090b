package routing_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// A plain policy is replaced by a shared one, so a field that IsPlain overlooked would be lost.
func TestEveryFieldMakesAPolicyNotPlain(t *testing.T) {
	policies := map[string]routing.Policy{
		"Dialect": {Dialect: routing.Kong}, "Filters": {Filters: []routing.Filter{&filterspec.RequireHTTPS{}}}, "Plugins": {Plugins: make([]routing.Plugin, 1)},
		"Timeouts": {Timeouts: routing.Timeouts{Read: time.Second}}, "Retry": {Retry: &routing.Retry{}}, "HostGuard": {HostGuard: "id"},
		"FiltersBeforePlugins": {FiltersBeforePlugins: 1}, "FollowsServiceAffinity": {FollowsServiceAffinity: true},
		"Forwarding": {Forwarding: &routing.Forwarding{}}, "KeepsRequest": {KeepsRequest: true}, "NoAccessLog": {NoAccessLog: true}, "Tracing": {Tracing: &routing.Tracing{}},
		"Sources": {Sources: []string{"policy"}},
	}
	for field := range reflect.TypeFor[routing.Policy]().Fields() {
		assert.False(t, new(policies[field.Name]).IsPlain(), field.Name)
	}
	assert.True(t, new(routing.Policy).IsPlain())
}

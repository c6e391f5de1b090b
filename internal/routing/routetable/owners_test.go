package routetable_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// noPlane prepares nothing.
type noPlane struct{ routetable.DataPlane[struct{}] }

func (noPlane) PrepareRoute(*report.Object, *routing.Route, *report.Findings) struct{} {
	return struct{}{}
}

func (noPlane) Published(routetable.Change) {}

const hold = 5 * time.Minute

type replica struct {
	*routetable.Model[struct{}]
	table   *routetable.Table[struct{}]
	records map[string]routetable.HostRecord
}

// object is an Ingress with one host.
type object struct {
	namespace, name string
	created         int64
}

func start(objects map[object]string, stored map[string]routetable.HostRecord) *replica {
	r := &replica{table: &routetable.Table[struct{}]{}, records: map[string]routetable.HostRecord{}}
	r.Model = routetable.NewModel(r.table, noPlane{}, routetable.Options{HostHold: hold, Trusted: tenancy.Trusted{"ops"}})
	for _, record := range stored {
		r.AdoptHost(record, false)
	}
	for o, host := range objects {
		r.put(o, host)
	}
	r.KeepHosts(func(record routetable.HostRecord) {
		r.records[record.Host] = record
		if record.Namespace == "" {
			delete(r.records, record.Host)
		}
	})
	r.Commit()
	return r
}

func (o object) id() report.ID { return report.ID{Namespace: o.namespace, Name: o.name} }

func (r *replica) put(o object, host string) {
	route := routing.Route{Host: host, Policy: &routing.Policy{}, Match: routing.Match{Path: routing.PathMatch{Value: "/" + o.namespace}}}
	r.Put(&report.Object{ID: o.id(), Created: time.Unix(o.created, 0)}, &routing.Config{Routes: []routing.Route{route}})
	r.Commit()
}

func (r *replica) remove(o object) {
	r.Remove(o.id())
	r.Commit()
}

func (r *replica) wait(period time.Duration) {
	time.Sleep(period)
	r.ReleaseHosts()
	r.Commit()
}

// servers lists the namespaces that get a request for the host.
func (r *replica) servers(host string) (namespaces []string) {
	for _, namespace := range []string{"one", "two", "three"} {
		if r.table.Route(&routing.Request{Host: host, Path: "/" + namespace}) != nil {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

func TestNoChangeInOneNamespaceTakesAnothersHostAndARestartChangesNothing(t *testing.T) {
	named := []string{"a.test", "b.test", "*.test", "a.a.test", "*.a.test", ""}
	asked := []string{"a.test", "b.test", "a.a.test", "b.a.test"}
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(300) {
			random, objects := rand.New(rand.NewPCG(seed, 3)), map[object]string{}
			r := start(nil, nil)
			for range 40 {
				if random.IntN(6) == 0 {
					r.wait(hold / 2)
				}
				age := random.Int64N(6)
				o := object{namespace: []string{"one", "two", "three"}[age%3], name: fmt.Sprint(age), created: age}
				before := maps.Clone(r.records)
				if random.IntN(3) == 0 {
					delete(objects, o)
					r.remove(o)
				} else {
					objects[o] = named[random.IntN(len(named))]
					r.put(o, objects[o])
				}
				for host, record := range before {
					if !record.Inherited {
						require.Equal(t, record.Namespace, r.OwnerOf(host), "seed %d: %s", seed, host)
					}
				}
				restarted := start(objects, r.records)
				require.Equal(t, r.records, restarted.records, "seed %d", seed)
				for _, host := range asked {
					require.Equal(t, r.servers(host), restarted.servers(host), "seed %d: %s", seed, host)
					if owner := r.OwnerOf(host); owner != "" {
						require.Subset(t, []string{owner}, r.servers(host), "seed %d: %s", seed, host)
					}
				}
			}
			for o := range objects {
				r.remove(o)
			}
			r.wait(hold + time.Second)
			require.Empty(t, r.records, "seed %d", seed)
			require.Empty(t, slices.Collect(r.table.OwnedHosts), "seed %d", seed)
		}
	})
}

func TestAFreedHostPassesToATrustedNamespaceThatServesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, owner := start(nil, nil), object{"one", "shop", 2}
		r.put(owner, "shop.test")
		r.put(object{"two", "older", 1}, "shop.test")
		r.put(object{"ops", "status", 3}, "shop.test")
		r.remove(owner)
		r.wait(hold - time.Second)
		assert.Equal(t, "one", r.OwnerOf("shop.test"))
		r.wait(2 * time.Second)
		assert.Equal(t, "ops", r.OwnerOf("shop.test"))
	})
}

func TestAReplicaThatSawAHostBeforeItsWildcardFollowsTheLeader(t *testing.T) {
	leader, follower := start(nil, nil), start(nil, nil)
	wide, narrow := object{"one", "wide", 2}, object{"two", "narrow", 1}
	leader.put(wide, "*.test")
	leader.put(narrow, "a.test")
	follower.put(narrow, "a.test")
	follower.put(wide, "*.test")
	require.Equal(t, []string{"two"}, follower.servers("a.test"))

	follower.AdoptHost(leader.records["a.test"], false)
	follower.Commit()
	assert.Equal(t, []string{"one"}, follower.servers("a.test"))
	assert.Equal(t, leader.records, follower.records)
}

func TestANamespaceHoldsABoundedNumberOfHosts(t *testing.T) {
	r := start(nil, nil)
	for i := range 10_050 {
		r.put(object{"one", "churn", 1}, fmt.Sprint("h", i, ".test"))
	}
	assert.Len(t, r.records, 10_001)
}

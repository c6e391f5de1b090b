//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// throughput uses few routes, which is Traefik at its best.
func (b *bench) throughput(ctx context.Context) (*table, error) {
	c, err := b.newClusterOf(ctx, routesPerService)
	if err != nil {
		return nil, err
	}
	starters := b.deployedPeers()
	for _, binary := range b.baselines {
		starters = append(starters, func(c *cluster, _ ...string) (*process, error) {
			return b.startBuild("Baseline "+filepath.Base(binary), binary, c.kubeconfig, deployedFlags...)
		})
	}
	proxies, err := serving(ctx, c, routeRequest(0), starters...)
	if err != nil {
		return nil, err
	}
	all := subjects(routeRequest(0).fromBrowser(), proxies...)
	if err := interleave(ctx, b.rounds, wrk, all); err != nil {
		return nil, err
	}
	ours, plain, fast, reference := all[0], all[1], all[2], all[3]
	t := newTable("Measure", "Signalbox", "Against", "Ratio", "Target", "Result")
	rate := func(other *subject) (*row, float64) {
		return t.add("Requests a second", ours.rate(), other.proxy.name+" "+other.rate()), medianRatio(ours.perSecond, other.perSecond)
	}
	r, ratio := rate(plain)
	r.atLeast(ratio, 1.5)
	r, ratio = rate(fast)
	r.atLeast(ratio, 1.1)
	r, ratio = rate(reference)
	r.atLeast(ratio, 0.95)
	for _, other := range all[4:] {
		r, ratio = rate(other)
		*r = append(*r, times(ratio))
	}
	for _, other := range []*subject{plain, fast} {
		t.add("p99 latency", seconds(median(ours.p99)), other.proxy.name+" "+seconds(median(other.p99))).atMost(medianRatio(ours.p99, other.p99), 1)
	}
	half := max(1, int(median(reference.perSecond)/2))
	steady := subjects(ours.request, ours.proxy, reference.proxy)
	if err := interleave(ctx, b.fewerRounds(), steadily(half), steady); err != nil {
		return nil, err
	}
	t.add("p99 latency at "+count(half)+" a second", seconds(median(steady[0].p99)), "nginx "+seconds(median(steady[1].p99))).atMost(medianRatio(steady[0].p99, steady[1].p99), 2)
	for _, other := range all[1:] {
		t.add("CPU time a request", seconds(median(ours.cpu)), other.proxy.name+" "+seconds(median(other.cpu)), times(medianRatio(ours.cpu, other.cpu)))
	}
	allocated, err := b.allocations(ctx, c, ours.request)
	if err != nil {
		return nil, err
	}
	const mostAllocations = 4
	t.add("Allocations a request", rounded(allocated), "", "", fmt.Sprint("≤ ", mostAllocations), metOrMissed(allocated <= mostAllocations))
	return t, b.profileUnder(ctx, wrk, ours, "throughput")
}

// allocations counts those of the whole process under load, for each request.
func (b *bench) allocations(ctx context.Context, c *cluster, r request) (float64, error) {
	const address = "127.0.0.1:9999"
	proxies, err := serving(ctx, c, r, withFlags(b.deployed, "--pprof-bind-address="+address))
	if err != nil {
		return 0, err
	}
	var requests float64
	var counts [2]float64
	// The first round warms up.
	for i := range counts {
		result, err := wrkFor("3s")(ctx, proxies[0], r)
		if err != nil {
			return 0, err
		}
		profile, err := fetch("http://" + address + "/debug/pprof/heap?debug=1")
		if err != nil {
			return 0, err
		}
		match := mallocsLine.FindSubmatch(profile)
		if match == nil {
			return 0, errors.New("the heap's profile has no count of allocations")
		}
		requests, counts[i] = result.requests, number(string(match[1]))
	}
	return (counts[1] - counts[0]) / requests, nil
}

var mallocsLine = regexp.MustCompile(`# Mallocs = (\d+)`)

// profileUnder runs further rounds, which do not count, for the profiler.
func (b *bench) profileUnder(ctx context.Context, load loader, c *subject, name string) error {
	if !b.profiles {
		return nil
	}
	var profiling sync.WaitGroup
	defer profiling.Wait()
	profiling.Go(func() {
		b.saveProfile(c.proxy, "profile?seconds=5", name+"-cpu")
		b.saveProfile(c.proxy, "allocs", name+"-allocs")
	})
	return interleave(ctx, 4, load, subjects(c.request, c.proxy))
}

// fewerRounds keeps the sections with many measures short.
func (b *bench) fewerRounds() int { return (b.rounds + 2) / 3 }

// newSecureCluster has ten of the usual routes, and one with a certificate.
func (b *bench) newSecureCluster(ctx context.Context, crds ...string) (*cluster, request, error) {
	c, err := b.newClusterOf(ctx, routesPerService, crds...)
	if err != nil {
		return nil, request{}, err
	}
	secure := request{host: secureHost, path: "/", roots: c.authority.Pool()}
	route := ingress(c.next(), secure)
	// The load generators name no host in their handshakes, and so get each proxy's default certificate.
	// This one's key is of the same type as Signalbox's own default.
	certificate := c.authority.Issue(secureHost, "127.0.0.1").Secret(route.Name)
	certificate.Namespace = namespace
	if err := c.create(ctx, certificate, route); err != nil {
		return nil, request{}, err
	}
	return c, secure.fromBrowser(), nil
}

func kongCRDs() string { return controlplane.RepoPath("config/crd/configuration.konghq.com") }

func (b *bench) plugins(ctx context.Context) (*table, error) {
	c, err := b.newClusterOf(ctx, routesPerService, kongCRDs())
	if err != nil {
		return nil, err
	}
	if err := c.create(ctx, append(guardedRoute(c), consumerObjects(0)...)...); err != nil {
		return nil, err
	}
	proxies, err := serving(ctx, c, consumerRequest(0), b.deployed)
	if err != nil {
		return nil, err
	}
	plain, guarded := &subject{proxy: proxies[0], request: routeRequest(0).fromBrowser()}, &subject{proxy: proxies[0], request: consumerRequest(0).fromBrowser()}
	if err := interleave(ctx, b.fewerRounds(), wrk, []*subject{plain, guarded}); err != nil {
		return nil, err
	}
	t := newTable("Route", "Requests a second", "Ratio", "CPU time a request")
	t.add("Plain", plain.rate(), "", seconds(median(plain.cpu)))
	t.add("With key-auth and rate-limiting", guarded.rate(), times(medianRatio(guarded.perSecond, plain.perSecond)), seconds(median(guarded.cpu)))
	return t, b.profileUnder(ctx, wrk, guarded, "plugins")
}

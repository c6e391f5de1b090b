//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// scaleResult is one proxy's figures. All but bySize are for the largest size.
type scaleResult struct {
	bySize []*stopwatch
	memory memory
	// loaded is the memory after the requests.
	loaded   memory
	starts   []float64
	requests tally
}

func (r *scaleResult) largest() *stopwatch { return r.bySize[len(r.bySize)-1] }
func (r *scaleResult) growth() float64     { return r.largest().delay() / r.bySize[0].delay() }

func (b *bench) scale(ctx context.Context) (*table, error) {
	// Each size has a control plane of its own, so that the sizes can take turns and share the machine's noise.
	sizes := []int{b.scaled(500), b.scaled(1500), b.scaled(5000)}
	clusters := make([]*cluster, len(sizes))
	for i, size := range sizes {
		c, err := startCluster(ctx)
		if err != nil {
			return nil, err
		}
		b.atEnd(c.Stop)
		b.progress("loading %s routes", count(size))
		if err := c.load(ctx, 0, size, routeObjects); err != nil {
			return nil, err
		}
		clusters[i] = c
	}
	last := len(sizes) - 1
	var ours, theirs scaleResult
	b.progress("timing cold starts")
	for range b.starts {
		if err := errors.Join(ours.coldStart(ctx, b.signalbox, clusters[last], sizes[last]), theirs.coldStart(ctx, b.traefik, clusters[last], sizes[last])); err != nil {
			return nil, err
		}
	}
	// The proxies do not run together, since each would work on the other's changes.
	if err := b.timeChanges(ctx, &ours, b.signalbox, b.samples, clusters, sizes); err != nil {
		return nil, err
	}
	if err := b.timeChanges(ctx, &theirs, b.traefik, b.peerSamples, clusters, sizes); err != nil {
		return nil, err
	}
	return scaleTable(sizes, &ours, &theirs), b.drawDelays(sizes, &ours, &theirs)
}

func (r *scaleResult) coldStart(ctx context.Context, start starter, c *cluster, routes int) error {
	p, err := start(c)
	if err != nil {
		return err
	}
	defer p.stop()
	took, err := p.awaitRoutes(ctx, routes)
	r.starts = append(r.starts, took.Seconds())
	return err
}

func (b *bench) timeChanges(ctx context.Context, r *scaleResult, start starter, samples int, clusters []*cluster, sizes []int) (err error) {
	first := clusters[0].added + 1
	for i, c := range clusters {
		p, err := start(c)
		if err != nil {
			return err
		}
		defer p.stop()
		if _, err := p.awaitRoutes(ctx, sizes[i]); err != nil {
			return err
		}
		s, err := newStopwatch(ctx, c, p, &netv1.IngressList{})
		if err != nil {
			return err
		}
		defer s.close()
		c.added, r.bySize = first-1, append(r.bySize, s)
	}
	p, c, routes := r.largest().proxy, r.largest().cluster, sizes[len(sizes)-1]
	b.progress("timing new routes on %s", p.name)
	for range samples {
		for _, s := range r.bySize {
			if err := s.timeRoute(ctx); err != nil {
				return err
			}
			s.proxy.settle()
		}
	}
	r.memory, err = p.memory()
	if err != nil {
		return err
	}
	b.progress("%s: served in %s, floor %s, peak %s", p.name, seconds(r.largest().delay()), seconds(r.largest().floor()), mebibytes(r.memory.peak))
	if p.name != traefikName {
		b.saveProfile(p, "heap?gc=1", "scale-heap")
	}

	b.progress("changing routes under load")
	// Half of the requests are for the route that is being edited.
	nth := func(n int) request { return routeRequest(n % 2 * (n % routes)) }
	r.requests, err = b.underLoad(p, 8, time.Millisecond, nth, func() error { return changeRoutes(ctx, c, p) })
	if err != nil {
		return err
	}
	r.loaded, err = peakUnderLoad(ctx, p)
	if err != nil {
		return err
	}
	// The next proxy finds the clusters as this one did.
	for _, s := range r.bySize {
		s.proxy.stop()
		for i := first; i < first+samples; i++ {
			err = errors.Join(err, s.cluster.Client.Delete(ctx, ingress(i, request{})))
		}
	}
	return err
}

// peakUnderLoad gives the collector time to find its pace for all the requests that wrk can send.
func peakUnderLoad(ctx context.Context, p *process) (memory, error) {
	if err := interleave(ctx, 8, wrk, subjects(routeRequest(0), p)); err != nil {
		return memory{}, err
	}
	return p.memory()
}

// changeRoutes adds, edits and removes routes for some seconds, and sees each addition served.
func changeRoutes(ctx context.Context, c *cluster, p *process) error {
	for began := time.Now(); time.Since(began) < 4*time.Second; {
		i := c.next()
		added := ingress(i, routeRequest(i))
		if err := errors.Join(c.repoint(ctx, 0, i), c.create(ctx, added)); err != nil {
			return err
		}
		if err := errors.Join(p.awaitAnswer(ctx, routeRequest(i)), c.Client.Delete(ctx, added)); err != nil {
			return err
		}
	}
	return nil
}

// repoint gives a route the first or the second Service, by turns.
func (c *cluster) repoint(ctx context.Context, route, turn int) error {
	edited := ingress(route, routeRequest(route))
	edited.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = serviceOf(turn % 2 * routesPerService)
	return c.Client.Patch(ctx, edited, client.Merge)
}

func scaleTable(sizes []int, ours, theirs *scaleResult) *table {
	most := count(sizes[len(sizes)-1])
	delay, floor, peerDelay := ours.largest().delay(), ours.largest().floor(), theirs.largest().delay()
	start, peerStart := median(ours.starts), median(theirs.starts)
	t := newTable("Measure", "Signalbox", "Against", "Ratio", "Target", "Result")
	t.add("New route served, "+most+" routes", seconds(delay), "floor "+seconds(floor)).atMost(delay/floor, 1.3)
	t.add("The same, times faster", seconds(delay), "Traefik "+seconds(peerDelay)).atLeast(peerDelay/delay, 100)
	t.add("Its growth from "+count(sizes[0])+" routes", "from "+seconds(ours.bySize[0].delay()), "Traefik "+times(theirs.growth())).atMost(ours.growth(), 1.25)
	t.add("Peak memory, "+most+" routes", mebibytes(ours.memory.peak), "Traefik "+mebibytes(theirs.memory.peak)).atMost(ours.memory.peak/theirs.memory.peak, 0.37)
	t.add("The same, after full load", mebibytes(ours.loaded.peak), "Traefik "+mebibytes(theirs.loaded.peak), times(ours.loaded.peak/theirs.loaded.peak))
	t.add("Cold start to all served", seconds(start), "Traefik "+seconds(peerStart)).atMost(start/peerStart, 1)
	t.add("Failed requests while routes change", ours.requests.String(), "Traefik "+theirs.requests.String(), "", "0", metOrMissed(ours.requests.failed == 0))
	t.note = fmt.Sprintf("Pages of the program's own file are %s of Signalbox's memory and %s of Traefik's.", mebibytes(ours.memory.program), mebibytes(theirs.memory.program))
	return t
}

func (b *bench) drawDelays(sizes []int, ours, theirs *scaleResult) error {
	lines := []series{{name: "Traefik", colour: "#c2570c"}, {name: "Signalbox", colour: "#1d5fd1"}, {name: "Floor (a bare watch)", colour: "#6b7280", dashed: true}}
	for i := range sizes {
		for line, value := range []float64{theirs.bySize[i].delay(), ours.bySize[i].delay(), ours.bySize[i].floor()} {
			lines[line].values = append(lines[line].values, value)
		}
	}
	dir := b.dir
	if b.write {
		dir = filepath.Dir(controlplane.RepoPath(page))
	}
	file := filepath.Join(dir, "performance.svg")
	b.progress("drawing %s", file)
	return os.WriteFile(file, chart(sizes, lines), 0o600)
}

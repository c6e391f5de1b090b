//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// rollingEndpoints replaces every endpoint of a Service, twice: alone for the cost, then under load.
func (b *bench) rollingEndpoints(ctx context.Context) (*table, error) {
	c, err := b.newCluster(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.signalbox(c)
	if err != nil {
		return nil, err
	}
	t := newTable("Endpoints", "Slice updates in a roll", "CPU time an update", "Failed requests", "Peak memory")
	for i, size := range []int{b.scaled(100), b.scaled(1000)} {
		r := &rollout{cluster: c, proxy: p, route: i * routesPerService, pods: make([]string, size)}
		if err := r.create(ctx); err != nil {
			return nil, err
		}
		cpu := p.cpu()
		if err := r.roll(ctx); err != nil {
			return nil, err
		}
		cpu, updates := p.cpu()-cpu, size/rollStep
		requests, err := b.underLoad(p, 8, time.Millisecond, func(int) request { return routeRequest(r.route) }, func() error { return r.roll(ctx) })
		if err == nil {
			err = r.awaitPods(ctx)
		}
		if err != nil {
			return nil, err
		}
		m, err := p.memory()
		if err != nil {
			return nil, err
		}
		t.add(count(size), count(updates), seconds(cpu.Seconds()/float64(updates)), requests.String(), mebibytes(m.peak))
	}
	return t, nil
}

// podsPerSlice is Kubernetes' default, and rollStep how many pods one update replaces.
const podsPerSlice, rollStep = 100, 5

// rollout is one route whose pods get replaced.
type rollout struct {
	cluster *cluster
	proxy   *process
	route   int
	pods    []string
	started int
}

func (r *rollout) replace(from, to int) {
	for i := from; i < to; i++ {
		r.pods[i] = podAddress(r.started)
		r.started++
	}
}

func (r *rollout) sliceOf(pod int) client.Object {
	first, name := pod-pod%podsPerSlice, serviceOf(r.route)
	return slice(numbered(name, first), name, namingPort, r.pods[first:min(first+podsPerSlice, len(r.pods))]...)
}

func (r *rollout) create(ctx context.Context) error {
	r.replace(0, len(r.pods))
	objects := []client.Object{service(serviceOf(r.route)), ingress(r.route, routeRequest(r.route))}
	for pod := 0; pod < len(r.pods); pod += podsPerSlice {
		objects = append(objects, r.sliceOf(pod))
	}
	if err := r.cluster.create(ctx, objects...); err != nil {
		return err
	}
	return r.awaitPods(ctx)
}

func (r *rollout) roll(ctx context.Context) error {
	for pod := 0; pod < len(r.pods); pod += rollStep {
		r.replace(pod, pod+rollStep)
		if err := r.cluster.Client.Update(ctx, r.sliceOf(pod)); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond) // So that updates are not merged.
	}
	return nil
}

// awaitPods waits until one turn of requests reaches exactly the current pods.
func (r *rollout) awaitPods(ctx context.Context) error {
	var c connection
	defer c.close()
	return r.proxy.await(ctx, func() error {
		var reached []string
		for range r.pods {
			body, err := c.get(r.proxy, routeRequest(r.route))
			if err != nil {
				return err
			}
			reached = append(reached, string(body))
		}
		slices.Sort(reached)
		if !slices.Equal(reached, slices.Sorted(slices.Values(r.pods))) {
			return fmt.Errorf("%d requests did not reach each current pod", len(reached))
		}
		return nil
	})
}

// pendingStatus times new routes while every Ingress is waiting for its address.
func (b *bench) pendingStatus(ctx context.Context) (*table, error) {
	routes := b.scaled(5000)
	c, err := b.newClusterOf(ctx, routes)
	if err != nil {
		return nil, err
	}
	p, err := b.signalbox(c, "--publish-address=192.0.2.1")
	if err != nil {
		return nil, err
	}
	if _, err := p.awaitReady(ctx); err != nil {
		return nil, err
	}
	t := newTable("Status writes", "Pending after the last sample", "New route served", "Floor", "Ratio")
	measure := func(title string) error {
		s, err := newStopwatch(ctx, c, p, &netv1.IngressList{})
		if err != nil {
			return err
		}
		defer s.close()
		for range b.samples {
			if err := s.timeRoute(ctx); err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
		pending, err := c.withoutAddress(ctx)
		t.add(title, count(pending), seconds(s.delay()), seconds(s.floor()), times(s.delay()/s.floor()))
		return err
	}
	if err := measure("Under way"); err != nil {
		return nil, err
	}
	for pending := routes; pending > 0; time.Sleep(time.Second) {
		pending, err = c.withoutAddress(ctx)
		if err != nil {
			return nil, err
		}
	}
	took := time.Since(p.started)
	if err := measure("Done"); err != nil {
		return nil, err
	}
	m, err := p.memory()
	t.note = fmt.Sprintf("All %s addresses were written within %s of the start, at a peak of %s.", count(routes), seconds(took.Seconds()), mebibytes(m.peak))
	return t, err
}

func (c *cluster) withoutAddress(ctx context.Context) (int, error) {
	var list netv1.IngressList
	err := c.Client.List(ctx, &list)
	return len(slices.DeleteFunc(list.Items, func(i netv1.Ingress) bool { return len(i.Status.LoadBalancer.Ingress) > 0 })), err
}

// generator times `make controllers` on a tree that it has just brought up to date.
func (b *bench) generator(ctx context.Context) (*table, error) {
	var took []float64
	for range b.starts + 1 {
		began := time.Now()
		if _, err := output(ctx, "make", "-C", controlplane.RepoPath(), "controllers"); err != nil {
			return nil, err
		}
		took = append(took, time.Since(began).Seconds())
	}
	t := newTable("Command", "With nothing changed")
	t.add("`make controllers`", seconds(median(took[1:])))
	return t, nil
}

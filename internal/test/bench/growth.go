//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workload is a kind of cluster that grows by numbered units.
type workload struct {
	// units names them, in the plural.
	units string
	size  int
	crds  func() ([]string, error)
	// hasStatus is true if each unit gets a status, whose writes would otherwise slow the API server during a sample.
	hasStatus bool
	// prepare creates what the units share. It may return a way to start Signalbox other than the usual.
	prepare func(ctx context.Context, b *bench, c *cluster) (starter, error)
	// objects are a unit's. The creation of the last is what is timed, and list is of its kind.
	objects func(c *cluster, i int) []client.Object
	list    func() client.ObjectList
	request func(c *cluster, i int) request
}

// growth measures a workload at a tenth of its size and in full.
func growth(w workload) func(*bench, context.Context) (*table, error) {
	return func(b *bench, ctx context.Context) (*table, error) {
		c, start, err := w.newCluster(ctx, b)
		if err != nil {
			return nil, err
		}
		t := newTable(w.units, "Start to ready", "Its CPU time", "Peak memory", "One more served", "Floor", "Ratio", "Its CPU time")
		loaded := 0
		for _, size := range []int{b.scaled(w.size / 10), b.scaled(w.size)} {
			if err := w.load(ctx, b, c, loaded, size); err != nil {
				return nil, err
			}
			loaded = size
			if err := w.measure(ctx, b, c, start, size, t); err != nil {
				return nil, err
			}
		}
		return t, nil
	}
}

func (w *workload) measure(ctx context.Context, b *bench, c *cluster, start starter, size int, t *table) error {
	p, err := start(c)
	if err != nil {
		return err
	}
	defer p.stop()
	ready, err := p.awaitReady(ctx)
	if err != nil {
		return err
	}
	startCPU := p.cpu()
	if err := w.checkServing(p, c, size); err != nil {
		return err
	}
	// The first statuses follow readiness, in bursts.
	for range 30 {
		p.settle()
	}
	s, err := newStopwatch(ctx, c, p, w.list())
	if err != nil {
		return err
	}
	defer s.close()
	if w.hasStatus {
		last, err := s.awaitSilence(ctx, 3*time.Second)
		if err != nil {
			return err
		}
		t.note = fmt.Sprintf("With %s, the last status was written %s after the start.", count(size), seconds(last.Sub(p.started).Seconds()))
	}
	for range b.samples {
		i := c.next()
		objects := w.objects(c, i)
		last := len(objects) - 1
		if err := c.create(ctx, objects[:last]...); err != nil {
			return err
		}
		p.settle()
		if err := s.time(ctx, objects[last], w.request(c, i)); err != nil {
			return err
		}
		if w.hasStatus {
			if _, err := s.awaitSilence(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
	}
	m, err := p.memory()
	b.saveProfile(p, "heap?gc=1", "growth-heap")
	t.add(count(size), seconds(ready.Seconds()), seconds(startCPU.Seconds()), mebibytes(m.peak),
		seconds(s.delay()), seconds(s.floor()), times(s.delay()/s.floor()), seconds(median(s.cpu)))
	return err
}

// newCluster returns a cluster with no units, and how to start Signalbox for it.
func (w *workload) newCluster(ctx context.Context, b *bench) (c *cluster, start starter, err error) {
	var crds []string
	if w.crds != nil {
		crds, err = w.crds()
		if err != nil {
			return nil, nil, err
		}
	}
	c, err = b.newCluster(ctx, crds...)
	if err != nil || w.prepare == nil {
		return c, b.signalbox, err
	}
	start, err = w.prepare(ctx, b, c)
	return c, start, err
}

func (w *workload) load(ctx context.Context, b *bench, c *cluster, from, to int) error {
	b.progress("loading to %s", count(to))
	return c.load(ctx, from, to, func(i int) []client.Object { return w.objects(c, i) })
}

// checkServing asks for a hundredth of the units.
func (w *workload) checkServing(p *process, c *cluster, size int) error {
	var client connection
	defer client.close()
	for i := size - 1; i >= 0; i -= 1 + size/100 {
		if _, err := client.get(p, w.request(c, i)); err != nil {
			return fmt.Errorf("ready but not serving: %w", err)
		}
	}
	return nil
}

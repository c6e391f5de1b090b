//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stopwatch times new objects, from just before the create call until a bare
// watch sees them (the floor) and until a proxy serves them.
type stopwatch struct {
	cluster *cluster
	proxy   *process
	watch   watch.Interface
	client  connection
	// These are in seconds.
	floors, delays, cpu []float64
}

// newStopwatch watches the kind of an empty list.
func newStopwatch(ctx context.Context, c *cluster, p *process, list client.ObjectList) (*stopwatch, error) {
	if err := c.Client.List(ctx, list, client.Limit(1)); err != nil {
		return nil, err
	}
	events, err := c.Client.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	return &stopwatch{cluster: c, proxy: p, watch: events}, err
}

func (s *stopwatch) close() {
	s.watch.Stop()
	s.client.close()
}

func (s *stopwatch) time(ctx context.Context, object client.Object, r request) error {
	if _, err := s.client.get(s.proxy, r); err == nil {
		return errors.New(r.host + r.path + " is served before its object exists")
	}
	name, created := object.GetName(), make(chan error, 1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cpu, began := s.proxy.cpu(), time.Now()
	go func() {
		err := s.cluster.create(ctx, object)
		if err != nil {
			cancel(err)
		}
		created <- err
	}()
	if err := s.awaitEvent(ctx, func(seen client.Object) bool { return seen.GetName() == name }); err != nil {
		return err
	}
	floor := time.Since(began)
	// Asking any sooner would take the processor from the API server, and flatter the ratio by raising the floor.
	if err := s.client.await(ctx, s.proxy, r); err != nil {
		return err
	}
	delay := time.Since(began)
	s.floors, s.delays = append(s.floors, floor.Seconds()), append(s.delays, delay.Seconds())
	s.cpu = append(s.cpu, (s.proxy.cpu() - cpu).Seconds())
	return <-created
}

func (s *stopwatch) awaitEvent(ctx context.Context, wanted func(client.Object) bool) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case event, open := <-s.watch.ResultChan():
			object, ok := event.Object.(client.Object)
			if !open || !ok {
				return errors.New("the bare watch has ended")
			}
			if wanted(object) {
				return nil
			}
		}
	}
}

// awaitSilence waits until no object has changed for some time, and returns when the last did.
func (s *stopwatch) awaitSilence(ctx context.Context, silence time.Duration) (last time.Time, err error) {
	for last = time.Now(); ; last = time.Now() {
		listening, cancel := context.WithTimeout(ctx, silence)
		err := s.awaitEvent(listening, func(client.Object) bool { return true })
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return last, ctx.Err()
		} else if err != nil {
			return last, err
		}
	}
}

// timeRoute times one more of the usual routes.
func (s *stopwatch) timeRoute(ctx context.Context) error {
	i := s.cluster.next()
	return s.time(ctx, ingress(i, routeRequest(i)), routeRequest(i))
}

func (s *stopwatch) floor() float64 { return median(s.floors) }
func (s *stopwatch) delay() float64 { return median(s.delays) }

//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// startTimes compares the starts that have Secrets to fetch with one that has none.
func (b *bench) startTimes(ctx context.Context) (*table, error) {
	plain := manyRoutes
	plain.size = 5000
	t := newTable("Cluster", "Start to ready", "Its CPU time", "Ratio")
	var base float64
	for i, entry := range []workload{plain, certificates, consumers} {
		c, start, err := entry.newCluster(ctx, b)
		if err != nil {
			return nil, err
		}
		size := b.scaled(entry.size)
		if err := entry.load(ctx, b, c, 0, size); err != nil {
			return nil, err
		}
		var took, cpu []float64
		for range b.starts {
			p, err := start(c)
			if err != nil {
				return nil, err
			}
			ready, err := p.awaitReady(ctx)
			if err != nil {
				return nil, err
			}
			took, cpu = append(took, ready.Seconds()), append(cpu, p.cpu().Seconds())
			if err := entry.checkServing(p, c, size); err != nil {
				return nil, err
			}
			p.stop()
		}
		if i == 0 {
			base = median(took)
		}
		t.add(entry.units+": "+count(size), seconds(median(took)), seconds(median(cpu)), times(median(took)/base))
	}
	return t, nil
}

// routeStatus times the first status of every HTTPRoute, and then a bare client that writes the same statuses.
func (b *bench) routeStatus(ctx context.Context) (*table, error) {
	w := httpRoutes
	c, start, err := w.newCluster(ctx, b)
	if err != nil {
		return nil, err
	}
	size := b.scaled(w.size)
	if err := w.load(ctx, b, c, 0, size); err != nil {
		return nil, err
	}
	p, err := start(c)
	if err != nil {
		return nil, err
	}
	// Both are watched alike, which costs the API server something.
	s, err := newStopwatch(ctx, c, p, w.list())
	if err != nil {
		return nil, err
	}
	defer s.close()
	if _, err := p.awaitReady(ctx); err != nil {
		return nil, err
	}
	last, err := s.awaitSilence(ctx, 3*time.Second)
	if err != nil {
		return nil, err
	}
	ours := last.Sub(p.started).Seconds()
	p.stop()
	s.close()

	var routes gatewayv1.HTTPRouteList
	if err := c.Client.List(ctx, &routes); err != nil {
		return nil, err
	}
	// Loading the routes again takes their status away.
	if err := c.load(ctx, 0, size, func(i int) []client.Object {
		objects := w.objects(c, i)
		return objects[len(objects)-1:]
	}); err != nil {
		return nil, err
	}
	s, err = newStopwatch(ctx, c, p, w.list())
	if err != nil {
		return nil, err
	}
	defer s.close()
	var (
		group errgroup.Group
		bare  float64
	)
	group.Go(func() error {
		began := time.Now()
		err := writeStatuses(ctx, c, routes.Items)
		bare = time.Since(began).Seconds()
		return err
	})
	group.Go(func() error {
		_, err := s.awaitSilence(ctx, 3*time.Second)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t := newTable("HTTPRoutes", "Start to the last status", "A bare client's writes", "Ratio", "Target", "Result")
	t.add(count(size), seconds(ours), seconds(bare)).atMost(ours/bare, 1.3)
	return t, nil
}

func writeStatuses(ctx context.Context, c *cluster, routes []gatewayv1.HTTPRoute) error {
	var group errgroup.Group
	group.SetLimit(seedWorkers)
	for i := range routes {
		route := &routes[i]
		group.Go(func() error {
			if len(route.Status.Parents) == 0 {
				return fmt.Errorf("the HTTPRoute %s was given no status", route.Name)
			}
			patch, err := json.Marshal(map[string]any{"status": route.Status})
			if err != nil {
				return err
			}
			target := &metav1.PartialObjectMetadata{ObjectMeta: named(route.Name)}
			target.SetGroupVersionKind(schema.GroupVersion(gatewayv1.GroupVersion).WithKind("HTTPRoute"))
			return c.Client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch))
		})
	}
	return group.Wait()
}

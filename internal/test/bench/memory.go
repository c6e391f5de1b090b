//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unrelatedSecrets compares equally many Secrets, first empty and then full.
func (b *bench) unrelatedSecrets(ctx context.Context) (*table, error) {
	secrets := b.scaled(5000)
	t := newTable(count(secrets)+" unrelated Secrets", "Signalbox's peak", "Traefik's peak")
	var ours []float64
	for _, variant := range []struct {
		title string
		edit  func(*corev1.Secret)
	}{
		{"Empty", func(s *corev1.Secret) { s.Data = nil }},
		{"20 KiB each", func(*corev1.Secret) {}},
		{"20 KiB each, copied into an annotation by `kubectl apply`", func(s *corev1.Secret) {
			s.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: fmt.Sprintf("%x", s.Data["release"][:secretSize/2])}
		}},
	} {
		c, err := b.newClusterOf(ctx, routesPerService)
		if err != nil {
			return nil, err
		}
		err = c.load(ctx, 0, secrets, func(i int) []client.Object {
			secret := unrelatedSecret(numbered("release", i))
			variant.edit(secret)
			return []client.Object{secret}
		})
		if err != nil {
			return nil, err
		}
		proxies, err := serving(ctx, c, routeRequest(0), b.signalbox, b.traefik)
		if err != nil {
			return nil, err
		}
		r := t.add(variant.title)
		for i, p := range proxies {
			m, err := p.memory()
			if err != nil {
				return nil, err
			}
			*r = append(*r, mebibytes(m.peak))
			if i == 0 {
				ours = append(ours, m.peak)
			}
			p.stop()
		}
	}
	const allowed = 1.1
	ratio := max(ours[1], ours[2]) / ours[0]
	t.note = fmt.Sprintf("With data, Signalbox's peak is at most %s that without. Target ≤ %s: %s.", times(ratio), times(allowed), metOrMissed(ratio <= allowed))
	return t, nil
}

// idleConnections opens connections that each send one request and then stay silent.
func (b *bench) idleConnections(ctx context.Context) (*table, error) {
	c, err := b.newClusterOf(ctx, routesPerService)
	if err != nil {
		return nil, err
	}
	proxies, err := serving(ctx, c, routeRequest(0), b.signalbox, b.traefik)
	if err != nil {
		return nil, err
	}
	size := b.scaled(10_000)
	t := newTable("Proxy", "Before", "With "+count(size)+" idle connections", "For each", "Target", "Result")
	for _, p := range proxies {
		before, err := p.memory()
		if err != nil {
			return nil, err
		}
		after, err := holdConnections(p, size)
		if err != nil {
			return nil, err
		}
		const allowed = 8
		each := (after.resident - before.resident) * 1024 / float64(size)
		if r := t.add(p.name, mebibytes(before.resident), mebibytes(after.resident), rounded(each)+" KiB"); p == proxies[0] {
			*r = append(*r, fmt.Sprint("≤ ", allowed, " KiB"), metOrMissed(each <= allowed))
		}
	}
	return t, nil
}

func holdConnections(p *process, size int) (memory, error) {
	connections := make([]connection, size)
	for i := range connections {
		defer connections[i].close()
		if _, err := connections[i].get(p, routeRequest(0)); err != nil {
			return memory{}, fmt.Errorf("connection %d (is ulimit -n high enough?): %w", i, err)
		}
	}
	m, err := p.memory()
	// The oldest must still be open, or the figure is for fewer.
	_, closed := connections[0].get(p, routeRequest(0))
	return m, errors.Join(err, closed)
}

// churn keeps replacing routes, with their Services and certificates, by ones with new names.
func (b *bench) churn(ctx context.Context) (*table, error) {
	const readings, pause = 5, 250 * time.Millisecond
	routes := b.scaled(1000)
	c, err := b.newClusterOf(ctx, routes)
	if err != nil {
		return nil, err
	}
	proxies, err := serving(ctx, c, routeRequest(0), b.signalbox)
	if err != nil {
		return nil, err
	}
	p := proxies[0]
	t := newTable("After", "Routes come and gone", "Resident memory", "Peak")
	requests, err := b.underLoad(p, 2, 20*time.Millisecond, func(n int) request { return routeRequest(n % routes) }, func() error {
		began, replaced := time.Now(), 0
		for due := b.churnFor / readings; len(t.rows) <= readings; due += b.churnFor / readings {
			for ; time.Since(began) < due; time.Sleep(pause) {
				if err := passingRoute(ctx, c, p); err != nil {
					return err
				}
				replaced++
			}
			m, err := p.memory()
			if err != nil {
				return err
			}
			t.add(seconds(due.Seconds()), count(replaced), mebibytes(m.resident), mebibytes(m.peak))
		}
		return nil
	})
	b.saveProfile(p, "heap?gc=1", "churn-heap")
	t.note = fmt.Sprintf("Failed requests to the %s routes that stay: %s.", count(routes), requests)
	return t, err
}

// passingRoute creates a route with a Service, a pod and a certificate of its own, uses it, and deletes it all.
func passingRoute(ctx context.Context, c *cluster, p *process) error {
	i := c.next()
	r := secureRequest(c, i)
	route := ingress(i, r)
	route.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = route.Name
	secret := c.authority.Issue(r.host).Secret(route.Name)
	secret.Namespace = namespace
	objects := []client.Object{service(route.Name), slice(route.Name, route.Name, backendPort, podAddress(i%50_000)), secret, route}
	if err := c.create(ctx, objects...); err != nil {
		return err
	}
	err := p.awaitAnswer(ctx, r)
	for _, object := range objects {
		err = errors.Join(err, c.Client.Delete(ctx, object))
	}
	return err
}

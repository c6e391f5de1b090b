//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// comparison is one row of the section traffic.
type comparison struct {
	title, profile string
	load           loader
	request        request
	ours, theirs   *process
	// target is the least ratio to nginx, or zero for none. With byCPU it is that of the requests for a second of CPU time.
	target float64
	byCPU  bool
}

// traffic compares Signalbox with nginx on the paths that requests take.
func (b *bench) traffic(ctx context.Context) (*table, error) {
	comparisons, err := b.prepareTraffic(ctx)
	if err != nil {
		return nil, err
	}
	t := newTable("Requests a second", "Signalbox", "nginx", "CPU time a request", "nginx's", "Ratio", "Target", "Result")
	for _, c := range comparisons {
		if !b.only.MatchString(c.title) {
			continue
		}
		both := subjects(c.request, c.ours, c.theirs)
		if err := interleave(ctx, b.fewerRounds(), c.load, both); err != nil {
			return nil, fmt.Errorf("%s: %w", c.title, err)
		}
		ours, theirs := both[0], both[1]
		r := t.add(c.title, ours.rate(), theirs.rate(), seconds(median(ours.cpu)), seconds(median(theirs.cpu)))
		ratio := medianRatio(ours.perSecond, theirs.perSecond)
		if c.byCPU {
			ratio = medianRatio(theirs.cpu, ours.cpu)
		}
		if c.target == 0 {
			*r = append(*r, times(ratio))
		} else {
			r.atLeast(ratio, c.target)
		}
		b.progress("%s: %s", c.title, t.lastRow())
		if err := b.profileUnder(ctx, c.load, ours, c.profile); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// The requests of the section traffic that have routes of their own.
var (
	inNginxClass = request{host: "nginx.bench.test", path: "/"}
	toTLSBackend = request{host: "tls.bench.test", path: "/tls"}
	toSlow       = request{host: "slow.bench.test", path: "/slow"}
	grpcCall     = request{host: "grpc.bench.test", path: "/grpc.health.v1.Health/Check", headers: []string{"Content-Type: application/grpc", "TE: trailers"}}
)

func (b *bench) newTrafficCluster(ctx context.Context) (c *cluster, secure request, err error) {
	crds, err := httpRoutes.crds()
	if err != nil {
		return nil, secure, err
	}
	c, secure, err = b.newSecureCluster(ctx, crds...)
	if err != nil {
		return nil, secure, err
	}
	ofNginx := ingress(c.next(), inNginxClass)
	ofNginx.Spec.IngressClassName = new("nginx")
	objects := slices.Concat(
		[]client.Object{ofNginx},
		httpRoutes.objects(c, 1),
		routeTo(c, toTLSBackend, tlsPort, "https"),
		routeTo(c, toSlow, slowPort, ""),
		routeTo(c, grpcCall, grpcPort, "kubernetes.io/h2c"),
	)
	return c, secure, errors.Join(c.create(ctx, objects...), b.startOtherBackends(ctx, c))
}

func (b *bench) prepareTraffic(ctx context.Context) ([]comparison, error) {
	c, secure, err := b.newTrafficCluster(ctx)
	if err != nil {
		return nil, err
	}
	withGateway, err := prepareGateway(ctx, b, c)
	if err != nil {
		return nil, err
	}
	// Only one process may open the Gateway's port.
	deployed := withFlags(b.deployed, "--suites=ingress", "--ingress-class="+className+",nginx")
	proxies, err := serving(ctx, c, routeRequest(1), deployed, b.nginx, withFlags(deployed, "--access-log"), b.loggingNginx, withFlags(withGateway, deployedFlags...))
	if err != nil {
		return nil, err
	}
	ours, nginx, logging, loggingNginx, gateway := proxies[0], proxies[1], proxies[2], proxies[3], proxies[4]

	script, call := filepath.Join(b.dir, "upload.lua"), filepath.Join(b.dir, "call")
	const emptyMessage = "\x00\x00\x00\x00\x00"
	err = errors.Join(
		checkCall(ctx, ours, grpcCall),
		checkCall(ctx, nginx, grpcCall),
		os.WriteFile(script, fmt.Appendf(nil, "wrk.method = 'POST'\nwrk.body = string.rep('x', %d)\n", largeSize), 0o600),
		os.WriteFile(call, []byte(emptyMessage), 0o600),
	)
	usual := routeRequest(1).fromBrowser()
	download, upload := usual, usual
	download.path, upload.path = "/large", "/upload"
	secureCall := grpcCall
	secureCall.roots = secure.roots

	all := []comparison{
		{title: "HTTP/1.1", profile: "plain", load: wrk, request: usual, target: 0.95},
		{title: "HTTP/1.1 over TLS", profile: "tls", load: wrk, request: secure, target: 0.95},
		{title: "In ingress-nginx's class", profile: "class", load: wrk, request: inNginxClass.fromBrowser(), target: 0.85},
		{title: "With an access log", profile: "log", load: wrk, request: usual, ours: logging, theirs: loggingNginx, target: 0.85},
		{title: "An HTTPRoute", profile: "httproute", load: wrk, request: usual, ours: gateway},
		{title: "A TLS backend", profile: "tls-backend", load: wrk, request: toTLSBackend.fromBrowser(), target: 0.85},
		{title: "A 50 ms backend, 2,000 in flight", profile: "slow", load: wrkFor("3s", "--connections=2000"), request: toSlow.fromBrowser(), target: 0.85, byCPU: true},
		{title: "100 KiB answers", profile: "download", load: wrk, request: download, target: 0.85},
		{title: "100 KiB uploads", profile: "upload", load: wrkWith("--script=" + script), request: upload, target: 0.85},
		{title: "HTTP/2 over TLS", profile: "h2", load: h2loadWith(), request: secure, target: 0.7},
		{title: "A gRPC call over TLS", profile: "grpc", load: h2loadWith("--data=" + call), request: secureCall},
		{title: "Each on a new TLS connection", profile: "handshakes", load: handshakes, request: secure},
	}
	for i := range all {
		all[i].ours = cmp.Or(all[i].ours, ours)
		all[i].theirs = cmp.Or(all[i].theirs, nginx)
	}
	return all, err
}

// handshakes makes a full handshake for each request, where wrk might resume a session.
func handshakes(ctx context.Context, p *process, r request) (round, error) {
	const clients = 8
	var (
		done  atomic.Int64
		group errgroup.Group
	)
	began := time.Now()
	for range clients {
		group.Go(func() (err error) {
			var c connection
			defer c.close()
			for ; err == nil && time.Since(began) < time.Second; done.Add(1) {
				_, err = c.get(p, r)
			}
			return err
		})
	}
	err := errors.Join(group.Wait(), ctx.Err())
	return round{requests: float64(done.Load()), perSecond: float64(done.Load()) / time.Since(began).Seconds()}, err
}

package knative

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	hashHeader   = "K-Network-Hash"
	overrideHash = "override"

	probeWorkers = 8
	probeTimeout = 2 * time.Second
)

var probeRetry = backoff.Exponential{First: 25 * time.Millisecond, Max: 5 * time.Second}

// probe is a request that one host of an Ingress should answer.
type probe struct {
	scope routing.Scope
	host  string
	match *routing.Match
	tls   bool
}

// target is a probe of one replica.
type target struct {
	probe
	address string
}

// progress is how far the probing of one translation has come.
type progress struct {
	id   report.ID
	hash string

	mu     sync.Mutex
	passed map[target]bool
	wanted []target
	rounds int
	done   bool
}

// Prober finds out whether replicas serve an Ingress, by Knative's probe
// protocol. After each round it has [Probe] and [Status] run
// again, so probing ends by itself when the Ingress changes or goes.
type Prober struct {
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	refresh func(report.ID)
	queue   leader.Queue[*progress]
	running chan struct{}
}

// NewProber returns a Prober that must be Run. A nil dial uses the network.
func NewProber(dial func(ctx context.Context, network, address string) (net.Conn, error), refresh func(report.ID)) *Prober {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	p := &Prober{dial: dial, refresh: refresh, running: make(chan struct{})}
	p.queue.Workers = probeWorkers
	p.queue.Handle = p.try
	p.queue.CatchUp = func() { close(p.running) }
	return p
}

// Run probes until ctx ends. Every replica does, so that a new leader has no catching up to do.
func (p *Prober) Run(ctx context.Context) error {
	p.queue.Run(ctx)
	return nil
}

// ask queues the targets that have not passed, or marks the progress as done if there are none.
func (p *Prober) ask(progress *progress, targets []target) {
	progress.mu.Lock()
	defer progress.mu.Unlock()
	progress.wanted = slices.DeleteFunc(targets, func(t target) bool { return progress.passed[t] })
	progress.done = len(progress.wanted) == 0
	if progress.done {
		progress.passed = nil
		return
	}
	var delay time.Duration
	if progress.rounds > 0 {
		delay = probeRetry.Delay(progress.rounds - 1)
	}
	select {
	case <-p.running:
		p.queue.AddAfter(progress, delay)
	default:
		time.AfterFunc(probeRetry.Max, func() { p.refresh(progress.id) })
	}
}

func (p *progress) isDone() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.done
}

func (p *Prober) try(ctx context.Context, progress *progress) error {
	progress.mu.Lock()
	wanted := progress.wanted
	progress.rounds++
	progress.mu.Unlock()
	for _, t := range wanted {
		if !p.answers(ctx, t, progress.hash) {
			break
		}
		progress.mu.Lock()
		if progress.passed == nil {
			progress.passed = map[target]bool{}
		}
		progress.passed[t] = true
		progress.mu.Unlock()
	}
	p.refresh(progress.id)
	return nil
}

func (p *Prober) answers(ctx context.Context, t target, hash string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, network, _ string) (net.Conn, error) { return p.dial(ctx, network, t.address) },
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // The probe asks about routes, and carries no secret.
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(t.request().WithContext(ctx))
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	switch echoed := response.Header.Get(hashHeader); response.StatusCode {
	case http.StatusOK:
		return echoed == "" || echoed == hash
	case http.StatusNotFound, http.StatusServiceUnavailable, http.StatusBadGateway:
		return false
	default:
		return true
	}
}

func (p *probe) request() *http.Request {
	location := &url.URL{Scheme: "http", Host: strings.Replace(cmp.Or(p.host, "probe.invalid"), "*", "probe", 1), Path: p.match.Path.Value}
	if p.tls {
		location.Scheme = "https"
	}
	if location.Path == "/" {
		location.Path = "/healthz"
	}
	header := http.Header{"User-Agent": {"Knative-Ingress-Probe"}, "K-Network-Probe": {"probe"}, hashHeader: {overrideHash}}
	for _, condition := range p.match.Headers {
		header[condition.Name] = condition.Values
	}
	return &http.Request{Method: http.MethodGet, URL: location, Host: location.Host, Header: header}
}

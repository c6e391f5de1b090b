//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// request is a GET that should be answered with 200.
type request struct {
	host, path string
	// headers are "Name: value" lines.
	headers []string
	// roots, when set, ask for HTTPS with a certificate that they vouch for.
	roots *x509.CertPool
}

// fromBrowser adds the dozen headers of a browser's request.
func (r request) fromBrowser() request {
	r.headers = append([]string{
		`sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"`, "sec-ch-ua-mobile: ?0", `sec-ch-ua-platform: "Linux"`,
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
		"Sec-Fetch-Site: same-origin", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document", "Referer: https://" + r.host + "/",
		"Accept-Encoding: gzip, deflate, br, zstd", "Accept-Language: en-US,en;q=0.9", "Cookie: session=" + strings.Repeat("0123456789abcdef", 4) + "; theme=dark",
	}, r.headers...)
	return r
}

func (r request) text() string {
	return strings.Join(slices.Concat([]string{"GET " + r.path + " HTTP/1.1", "Host: " + r.host}, r.headers, []string{"\r\n"}), "\r\n")
}

// connection is a client that, unlike net/http's, never hides a failure by trying again.
type connection struct {
	conn   net.Conn
	reader *bufio.Reader
}

func (c *connection) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// get returns the body of a 200. Each secure request has a handshake of its own.
func (c *connection) get(p *process, r request) (body []byte, err error) {
	const timeout = 30 * time.Second
	if r.roots != nil {
		c.close()
	}
	if c.conn == nil {
		address := p.http
		if r.roots != nil {
			address = p.https
		}
		c.conn, err = net.DialTimeout("tcp", address, timeout)
		if err != nil {
			return nil, err
		}
		if r.roots != nil {
			c.conn = tls.Client(c.conn, &tls.Config{ServerName: r.host, RootCAs: r.roots})
		}
		c.reader = bufio.NewReader(c.conn)
	}
	_ = c.conn.SetDeadline(time.Now().Add(timeout))
	var response *http.Response
	_, err = io.WriteString(c.conn, r.text())
	if err == nil {
		response, err = http.ReadResponse(c.reader, nil)
		if err == nil {
			body, err = io.ReadAll(response.Body)
		}
	}
	if err != nil || response.Close {
		c.close()
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s%s answered %s", r.host, r.path, response.Status)
	}
	return body, err
}

// await repeats the request until it gets a 200.
func (c *connection) await(ctx context.Context, p *process, r request) error {
	return p.await(ctx, func() error {
		_, err := c.get(p, r)
		return err
	})
}

func (p *process) awaitAnswer(ctx context.Context, r request) error {
	var c connection
	defer c.close()
	return c.await(ctx, p, r)
}

// awaitReady returns how long after its start Signalbox turned ready.
func (p *process) awaitReady(ctx context.Context) (time.Duration, error) {
	probe := *p
	probe.http = p.health
	err := probe.awaitAnswer(ctx, request{host: "localhost", path: "/readyz"})
	return time.Since(p.started), err
}

// awaitRoutes returns how long after the process's start each of the usual routes had answered.
func (p *process) awaitRoutes(ctx context.Context, routes int) (time.Duration, error) {
	err := p.awaitAnswer(ctx, routeRequest(routes-1))
	// Traefik publishes all its routes at once, and asking for each would add seconds of matching to its time.
	if err != nil || p.name == traefikName {
		return time.Since(p.started), err
	}
	const clients = 4
	group, ctx := errgroup.WithContext(ctx)
	for first := range clients {
		group.Go(func() (err error) {
			var c connection
			defer c.close()
			for i := first; i < routes && err == nil; i += clients {
				err = c.await(ctx, p, routeRequest(i))
			}
			return err
		})
	}
	err = group.Wait()
	return time.Since(p.started), err
}

// tally is what became of some requests.
type tally struct{ sent, failed int }

func (t tally) String() string { return count(t.failed) + " of " + count(t.sent) }

// underLoad runs work while clients send requests, each with a pause after it.
func (b *bench) underLoad(p *process, clients int, pause time.Duration, nth func(int) request, work func() error) (tally, error) {
	var (
		sent, failed atomic.Int64
		done         atomic.Bool
		running      sync.WaitGroup
	)
	for range clients {
		running.Go(func() {
			var c connection
			defer c.close()
			for !done.Load() {
				if _, err := c.get(p, nth(int(sent.Add(1)))); err != nil && failed.Add(1) == 1 {
					b.progress("%s failed a request: %v", p.name, err)
				}
				time.Sleep(pause)
			}
		})
	}
	err := work()
	done.Store(true)
	running.Wait()
	return tally{int(sent.Load()), int(failed.Load())}, err
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const loadConnections = 64

// round is one short run of load.
type round struct {
	requests, perSecond float64
	// p99 is in seconds. h2load gives none.
	p99 float64
}

// loader puts one round of load on a proxy. Any failed request is an error.
type loader func(ctx context.Context, p *process, r request) (round, error)

// subject takes part in rounds of load.
type subject struct {
	proxy   *process
	request request
	// cpu is in seconds for each request.
	perSecond, p99, cpu []float64
}

func subjects(r request, proxies ...*process) (all []*subject) {
	for _, p := range proxies {
		all = append(all, &subject{proxy: p, request: r})
	}
	return all
}

// interleave loads the subjects in turn, each round starting with another. The first round only warms up.
func interleave(ctx context.Context, rounds int, load loader, all []*subject) error {
	for n := range rounds + 1 {
		for i := range all {
			c := all[(n+i)%len(all)]
			cpu := c.proxy.cpu()
			result, err := load(ctx, c.proxy, c.request)
			if err != nil {
				return fmt.Errorf("loading %s: %w", c.proxy.name, err)
			}
			if n > 0 {
				c.perSecond, c.p99 = append(c.perSecond, result.perSecond), append(c.p99, result.p99)
				c.cpu = append(c.cpu, (c.proxy.cpu()-cpu).Seconds()/result.requests)
			}
		}
	}
	return nil
}

func (c *subject) rate() string { return count(int(median(c.perSecond))) }

func urlOf(p *process, r request) string {
	if r.roots != nil {
		return "https://" + p.https + r.path
	}
	return "http://" + p.http + r.path
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return string(out), nil
}

var wrk = wrkWith()

// wrkFor has rounds of another length.
func wrkFor(duration string, flags ...string) loader {
	return wrkWith(append(flags, "--duration="+duration)...)
}

// wrkWith takes flags that override the usual ones.
func wrkWith(flags ...string) loader {
	return func(ctx context.Context, p *process, r request) (round, error) {
		duration := "1s"
		if r.roots != nil {
			duration = "3s" // Or the handshakes would take much of the round.
		}
		args := []string{"--threads=1", fmt.Sprint("--connections=", loadConnections), "--duration=" + duration, "--timeout=10s", "--latency", "--header=Host: " + r.host}
		out, err := output(ctx, "wrk", slices.Concat(args, flags, r.headerFlags(), []string{urlOf(p, r)})...)
		if err != nil {
			return round{}, err
		}
		return parseWrk(out)
	}
}

func (r request) headerFlags() (flags []string) {
	for _, header := range r.headers {
		flags = append(flags, "--header="+header)
	}
	return flags
}

var wrkReport = regexp.MustCompile(`(?s)99%\s+(\S+)\s+([1-9]\d*) requests in.*Requests/sec:\s+([\d.]+)`)

func parseWrk(out string) (result round, err error) {
	match := wrkReport.FindStringSubmatch(out)
	if match == nil || strings.Contains(out, "Non-2xx") || strings.Contains(out, "Socket errors") {
		return result, fmt.Errorf("requests failed:\n%s", out)
	}
	p99, err := time.ParseDuration(match[1])
	return round{requests: number(match[2]), perSecond: number(match[3]), p99: p99.Seconds()}, err
}

// h2loadWith has as many requests in flight as wrk, on an eighth of the connections.
func h2loadWith(flags ...string) loader {
	return func(ctx context.Context, p *process, r request) (round, error) {
		usual := []string{"--clients=8", "--max-concurrent-streams=8", "--duration=1", "--header=:authority: " + r.host}
		out, err := output(ctx, "h2load", slices.Concat(r.headerFlags(), usual, flags, []string{urlOf(p, r)})...)
		if err != nil {
			return round{}, err
		}
		return parseH2load(out)
	}
}

var h2loadReport = regexp.MustCompile(`(?s)protocol: h2\n.*finished in \S+ ([\d.]+) req/s.* ([1-9]\d*) succeeded, 0 failed, 0 errored.* 0 3xx, 0 4xx, 0 5xx`)

func parseH2load(out string) (round, error) {
	match := h2loadReport.FindStringSubmatch(out)
	if match == nil {
		return round{}, fmt.Errorf("requests failed:\n%s", out)
	}
	return round{requests: number(match[2]), perSecond: number(match[1])}, nil
}

// number reads what a pattern has found to be digits.
func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

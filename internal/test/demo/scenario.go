package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const (
	checkTimeout = 30 * time.Second
	pollInterval = 50 * time.Millisecond
)

// scenario is one suite's part of the demo. All share one manager.
type scenario struct {
	// order places it in the output, lowest first.
	order int
	title string
	// samples is its folder in config/samples. Objects that name no namespace go into default.
	samples string
	suites  []string
	// crds, if set, returns files and folders to install before the manager starts.
	crds func() ([]string, error)
	// flags are added to the manager's.
	flags []string
	// prepare, if set, runs after the samples are applied and before the manager
	// starts. It may add to d.flags, and start stand-ins that it ends through d.atStop.
	prepare func(ctx context.Context, d *demo) error
	// check calls d.request and d.verify.
	check func(ctx context.Context, d *demo)
}

var scenarios []scenario

func register(s scenario) {
	scenarios = append(scenarios, s)
	slices.SortStableFunc(scenarios, func(a, b scenario) int { return cmp.Compare(a.order, b.order) })
}

// request shows a request and its answer. The label starts with the method, and may say more.
func (d *demo) request(ctx context.Context, label, url string, check traffic.Check, options ...traffic.Option) {
	d.verify(ctx, label+" "+url, func() (string, error) {
		response, err := d.client.Do(ctx, url, options...)
		if err != nil {
			return "", err
		}
		return response.String(), check(response)
	})
}

// verify repeats observe until it has no error, and shows what it then saw.
func (d *demo) verify(ctx context.Context, what string, observe func() (string, error)) {
	d.checked++
	timeout := checkTimeout
	if d.failed > 0 {
		timeout = time.Second
	}
	var seen string
	err := poll(ctx, timeout, func() (err error) {
		seen, err = observe()
		return err
	})
	if err != nil {
		d.failed++
		fmt.Printf("  FAIL  %-52s %v\n", what, err)
		return
	}
	fmt.Printf("  ok    %-52s %s\n", what, seen)
}

func poll(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

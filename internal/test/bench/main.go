//go:build linux

// Command bench measures the image's program beside Traefik and nginx. `make bench` runs it
// in a network namespace, and docs/design/performance.md describes its method.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// section is one table of the report.
type section struct {
	name, group string
	measure     func(*bench, context.Context) (*table, error)
}

func (s section) isOnPage() bool { return s.group == "headline" || s.group == "further" }

var sections = []section{
	{"scale", "headline", (*bench).scale},
	{"throughput", "headline", (*bench).throughput},
	{"traffic", "headline", (*bench).traffic},
	{"isolation", "headline", (*bench).isolation},
	{"objects", "headline", (*bench).costlyObjects},
	{"paths", "detail", growth(pathsOnOneHost)},
	{"certificates", "detail", growth(certificates)},
	{"httproutes", "detail", growth(httpRoutes)},
	{"consumers", "detail", growth(consumers)},
	{"endpoints", "detail", (*bench).rollingEndpoints},
	{"status", "detail", (*bench).pendingStatus},
	{"secrets", "detail", (*bench).unrelatedSecrets},
	{"starts", "further", (*bench).startTimes},
	{"routestatus", "detail", (*bench).routeStatus},
	{"plugins", "detail", (*bench).plugins},
	{"idle", "further", (*bench).idleConnections},
	{"generator", "detail", (*bench).generator},
	{"churn", "churn", (*bench).churn},
	// Last, since it leaves the API server much larger.
	{"routes", "detail", growth(manyRoutes)},
}

// sectionLimit ends a section that is stuck.
const sectionLimit = 20 * time.Minute

// bench is one run.
type bench struct {
	sections             []string
	only                 *regexp.Regexp
	size                 float64
	samples, peerSamples int
	starts, rounds       int
	churnFor             time.Duration
	binary               string
	baselines            []string
	profiles, write      bool

	// dir holds logs, profiles and the chart.
	dir       string
	began     time.Time
	processes int
	shared    *cluster
	// cleanups run, last first, at the end of a section.
	cleanups []func()
}

func main() {
	if len(os.Args) == 4 && os.Args[1] == observerCommand {
		if runObserver(os.Args[2], os.Args[3]) != nil {
			os.Exit(1)
		}
		return
	}
	b := &bench{dir: controlplane.RepoPath("bin/bench"), began: time.Now()}
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	pflag.StringSliceVar(&b.sections, "sections", []string{"headline"}, "headline, further, detail, or any of "+strings.Join(names, ", "))
	only := pflag.String("only", "", "Of the sections traffic, isolation and objects, only the rows whose title matches this expression")
	pflag.Float64Var(&b.size, "size", 1, "Factor for every count of objects and idle connections")
	pflag.IntVar(&b.samples, "samples", 45, "Changes timed for each median")
	pflag.IntVar(&b.peerSamples, "peer-samples", 45, "The same for Traefik, whose changes take seconds")
	pflag.IntVar(&b.starts, "starts", 3, "Cold starts for each median")
	pflag.IntVar(&b.rounds, "rounds", 15, "One-second rounds of load")
	pflag.DurationVar(&b.churnFor, "churn", 10*time.Minute, "Length of the churn")
	pflag.StringVar(&b.binary, "binary", "", "The build to measure, in place of the one in "+imageFile)
	pflag.StringSliceVar(&b.baselines, "baseline", nil, "Other builds, to join the rounds of the section throughput")
	pflag.BoolVar(&b.profiles, "profiles", false, "Save Signalbox's profiles in bin/bench")
	pflag.BoolVar(&b.write, "write", false, "Put the tables and the chart into "+page)
	pflag.Parse()
	var err error
	b.only, err = regexp.Compile(*only)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: --only:", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context) error {
	for _, name := range b.sections {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name || s.group == name }) {
			return fmt.Errorf("no section is called %q; see --help", name)
		}
	}
	if b.size <= 0 || min(b.samples, b.peerSamples, b.starts, b.rounds) < 1 || b.churnFor <= 0 {
		return errors.New("sizes, counts and times must be positive")
	}
	if b.write && b.only.String() != "" {
		return errors.New("--write replaces whole tables; leave out --only")
	}
	if err := errors.Join(claimNetwork(ctx), os.MkdirAll(b.dir, 0o750)); err != nil {
		return err
	}
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "signalbox")
		if err := extractProgram(controlplane.RepoPath(imageFile), b.binary); err != nil {
			return fmt.Errorf("reading %s, which `make image` writes: %w", imageFile, err)
		}
	}
	defer func() {
		if b.shared != nil {
			b.shared.Stop()
		}
	}()
	var errs []error
	for _, s := range sections {
		if ctx.Err() == nil && (slices.Contains(b.sections, s.name) || slices.Contains(b.sections, s.group)) {
			if err := b.runSection(ctx, s); err != nil {
				b.progress("%s failed: %v", s.name, err)
				errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
			}
		}
	}
	return errors.Join(append(errs, ctx.Err())...)
}

func (b *bench) runSection(ctx context.Context, s section) error {
	ctx, cancel := context.WithTimeout(ctx, sectionLimit+b.churnFor)
	defer cancel()
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
		b.cleanups = nil
	}()
	b.progress("section %s", s.name)
	if err := b.startBackend(ctx); err != nil {
		return err
	}
	conditions := b.conditions()
	result, err := s.measure(b, ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s\n%s\n", s.name, result)
	if !b.write || !s.isOnPage() {
		return nil
	}
	return writeBlock(s.name, fmt.Sprintf("%s\n<sub>%s</sub>\n", result, conditions))
}

// claimNetwork refuses any network but an empty namespace's, and makes the pods' range local there.
func claimNetwork(ctx context.Context) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	leadsOut := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }
	if os.Getenv("IN_NETWORK_NAMESPACE") == "" || slices.ContainsFunc(interfaces, leadsOut) {
		return errors.New("this sends load, so it runs only in a network namespace of its own; use make bench")
	}
	if out, err := exec.CommandContext(ctx, "ip", "addr", "replace", podRange, "dev", "lo").CombinedOutput(); err != nil {
		return fmt.Errorf("adding the pods' addresses: %w: %s", err, out)
	}
	return nil
}

func (b *bench) atEnd(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// scaled applies --size, in whole Services' worth of routes.
func (b *bench) scaled(count int) int {
	return max(1, int(float64(count)*b.size)/routesPerService) * routesPerService
}

func (b *bench) progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}

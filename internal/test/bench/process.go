//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is a running proxy.
type process struct {
	name string
	// These are addresses. Only Signalbox has health and pprof.
	http, https, health, pprof string

	// hasWorkers is true if child processes do the work.
	hasWorkers bool

	cmd     *exec.Cmd
	log     string
	started time.Time
	exited  chan struct{}
	stop    func()
}

// newProcess hands out ports that no earlier process has had.
func (b *bench) newProcess(name string) *process {
	b.processes++
	address := func(offset int) string { return fmt.Sprint("127.0.0.1:", 10000+4*b.processes+offset) }
	return &process{
		name: name, http: address(0), https: address(1), health: address(2), pprof: address(3),
		log: filepath.Join(b.dir, fmt.Sprintf("%s-%d.log", strings.ReplaceAll(strings.ToLower(name), " ", "-"), b.processes)),
	}
}

// launch starts the process, which ends with the section at the latest.
func (b *bench) launch(p *process, env []string, program string, args ...string) error {
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = exec.Command(program, args...)
	// The caller's environment could change the settings under test.
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = append([]string{"HOME=" + b.dir}, env...), b.dir, log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	p.started, p.exited = time.Now(), make(chan struct{})
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	p.stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.exited
	})
	b.atEnd(p.stop)
	return nil
}

// await repeats a check until it passes. Its pauses add at most a fiftieth to the wait.
func (p *process) await(ctx context.Context, check func() error) error {
	const limit, shortestPause = 3 * time.Minute, 50 * time.Microsecond
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s has exited; see %s", p.name, p.log)
		default:
		}
		if ctx.Err() != nil || time.Since(began) > limit {
			return fmt.Errorf("gave up on %s (see %s): %w", p.name, p.log, err)
		}
		// time.Sleep can round up to a millisecond.
		pause := unix.NsecToTimespec(int64(max(shortestPause, time.Since(began)/50)))
		_ = unix.Nanosleep(&pause, nil)
	}
}

// cpu is the processor time used so far.
func (p *process) cpu() time.Duration {
	used := cpuOf(p.cmd.Process.Pid)
	if p.hasWorkers {
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range all {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			if group, err := syscall.Getpgid(pid); err == nil && group == p.cmd.Process.Pid && pid != group {
				used += cpuOf(pid)
			}
		}
	}
	return used
}

func cpuOf(pid int) time.Duration {
	const schedulerClock = 2 // As clock_getcpuclockid(3) builds it.
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano())
}

// settle waits, for a few seconds at most, until the process has finished its work.
func (p *process) settle() {
	const window = 10 * time.Millisecond
	for range 500 {
		before := p.cpu()
		time.Sleep(window)
		if p.cpu()-before < window/10 {
			return
		}
	}
}

// memory is in MiB.
type memory struct{ peak, resident, program float64 }

func (p *process) memory() (m memory, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return m, fmt.Errorf("%s has exited; see %s", p.name, p.log)
	}
	for name, into := range map[string]*float64{"VmHWM": &m.peak, "VmRSS": &m.resident, "RssFile": &m.program} {
		kib, err := strconv.ParseFloat(strings.TrimSuffix(field(string(status), name), " kB"), 64)
		if err != nil {
			return m, fmt.Errorf("reading %s of %s: %w", name, p.name, err)
		}
		*into = kib / 1024
	}
	return m, nil
}

// field returns the value of the first "name: value" line.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// saveProfile stores one of Signalbox's profiles, such as "heap", if --profiles asks for them.
func (b *bench) saveProfile(p *process, profile, file string) {
	if !b.profiles {
		return
	}
	data, err := fetch("http://" + p.pprof + "/debug/pprof/" + profile)
	if err == nil {
		err = os.WriteFile(filepath.Join(b.dir, file+".prof"), data, 0o600)
	}
	if err != nil {
		b.progress("no profile %s: %v", file, err)
	}
}

func fetch(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

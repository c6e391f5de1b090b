package controlplane

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// The watchdog waits for its input to close, which happens however this process ends.
const watchdogScript = `cat >/dev/null
for file in "$1"/*.pid; do
	pid=$(cat "$file") && kill -9 "$pid"
done
for attempt in 1 2 3; do
	rm -rf "$1" && exit
	sleep 1
done`

// A launcher notes its process ID for the watchdog, then becomes the program.
const launcherScript = `#!/bin/sh
[ "$1" = --help ] || echo $$ >"$0.pid" || exit
exec "$0.real" "$@"
`

// supervisor makes sure that no program outlives this process, even a killed one.
// envtest cannot: it starts each in a process group of its own.
type supervisor struct {
	assets   string
	dir      string
	log      *os.File
	watchdog *exec.Cmd
	lifeline io.Closer
}

func newSupervisor(assets string) (*supervisor, error) {
	assets, err := filepath.Abs(assets)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "signalbox-control-plane-")
	if err != nil {
		return nil, err
	}
	s := &supervisor{assets: assets, dir: dir, watchdog: exec.Command("sh", "-c", watchdogScript, "watchdog", dir)}
	// Its own group keeps Ctrl-C from reaching it.
	s.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.lifeline, err = s.watchdog.StdinPipe()
	if err == nil {
		err = s.watchdog.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.log, err = os.Create(s.path("log"))
	err = errors.Join(err, s.addLauncher(etcd), s.addLauncher(apiServer), s.addLauncher(controllerManager))
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *supervisor) path(name string) string { return filepath.Join(s.dir, name) }

func (s *supervisor) addLauncher(program string) error {
	// A fork while the file is open would leave it "busy" for exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(
		os.Symlink(filepath.Join(s.assets, program), s.path(program+".real")),
		os.WriteFile(s.path(program), []byte(launcherScript), 0o700),
	)
}

func (s *supervisor) start(program string, args ...string) error {
	if _, err := os.Stat(s.path(program + ".real")); err != nil {
		return fmt.Errorf("%s holds no %s: install micromamba, or set KUBEBUILDER_ASSETS to a folder that has one", s.assets, program)
	}
	cmd := exec.Command(s.path(program), args...)
	cmd.Stdout, cmd.Stderr = s.log, s.log
	if err := cmd.Start(); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // It ends by being killed.
	return nil
}

func (s *supervisor) kill(program string) {
	file := s.path(program + ".pid")
	text, _ := os.ReadFile(file)
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		_ = os.Remove(file)
	}
}

func (s *supervisor) logTail() string {
	text, _ := os.ReadFile(s.path("log"))
	return string(text[max(0, len(text)-2000):])
}

func (s *supervisor) close() {
	_ = s.lifeline.Close()
	_ = s.watchdog.Wait()
	_ = s.log.Close()
}

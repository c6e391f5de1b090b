package harness

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// PublishedAddress is the --publish-address of a manager that is given no other source.
const PublishedAddress = "192.0.2.10"

var forbiddenLine = regexp.MustCompile(`(?im)^.*forbidden.*$`)

// Manager is `signalbox manager`, running in this process until the test ends.
type Manager struct {
	// Client reaches the proxy. Its methods return errors, where the Manager's fail the test.
	traffic.Client
	// Process gives the other addresses.
	Process *manager.Manager

	env *Env
	*managerState
}

type managerState struct {
	log, stdout    buffer
	api            apiRecorder
	allowForbidden atomic.Bool
	cancel         context.CancelFunc
	done           chan struct{}
	err            error
}

// StartManager starts a manager and waits until it is ready. It runs under the generated
// roles that its flags call for, and the test fails if the API server forbids it anything.
//
// Flags are written --name=value. Each replaces the harness's default of that name, and with
// no value drops it: "--watch-namespace=" watches the whole cluster.
func (e *Env) StartManager(flags ...string) *Manager {
	e.T.Helper()
	m := e.LaunchManager(e.Credentials(e.Roles(flags...)...), flags...)
	m.AwaitReady()
	return m
}

// Roles returns the generated roles that a manager with these flags is entitled to.
func (e *Env) Roles(flags ...string) []controlplane.Role {
	e.T.Helper()
	var roles []controlplane.Role
	add := func(name, namespace string) {
		role, err := controlplane.GeneratedRole(name)
		require.NoError(e.T, err)
		role.Namespace = namespace
		roles = append(roles, role)
	}
	_, values := e.arguments(flags)
	for suite := range strings.SplitSeq(values["--suites"], ",") {
		add(suite, "")
	}
	// The owners of hosts are stored in Leases with or without an election.
	add("leader-election", values["--runtime-namespace"])
	if values["--metrics-secure"] == "true" {
		add("metrics-auth", "")
	}
	return roles
}

// Credentials returns those of a new service account with exactly these roles.
func (e *Env) Credentials(roles ...controlplane.Role) *rest.Config {
	e.T.Helper()
	config, err := e.ControlPlane.RoleConfig(e.T.Context(), roles...)
	require.NoError(e.T, err)
	return config
}

// LaunchManager is StartManager with given credentials, and no wait for readiness.
func (e *Env) LaunchManager(config *rest.Config, flags ...string) *Manager {
	e.T.Helper()
	m := &Manager{env: e, managerState: &managerState{done: make(chan struct{})}}
	config = rest.CopyConfig(config)
	config.Wrap(m.api.wrap)
	args, _ := e.arguments(flags)
	var err error
	m.Process, err = manager.New(args, manager.Environment{
		RESTConfig: config, Dial: e.Network.Dial, Resolve: e.Network.Resolve, AWS: e.AWS, Log: &m.log, Stdout: &m.stdout,
	})
	require.NoError(e.T, err)
	m.Client = traffic.Client{HTTP: m.Process.Addresses().HTTP, HTTPS: m.Process.Addresses().HTTPS}

	// The test's context ends before its cleanups, which may still need the manager.
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	go func() {
		defer close(m.done)
		m.err = m.Process.Run(ctx)
	}()
	e.T.Cleanup(m.finish)
	return m
}

// arguments merges flags with the defaults, and also returns the last value of each.
func (e *Env) arguments(flags []string) (args []string, values map[string]string) {
	const anyPort = "127.0.0.1:0"
	defaults := map[string]string{
		"--suites":                    "ingress",
		"--http-address":              anyPort,
		"--https-address":             anyPort,
		"--health-probe-bind-address": anyPort,
		"--cluster-local-address":     anyPort,
		"--metrics-bind-address":      anyPort,
		"--publish-address":           PublishedAddress,
		"--runtime-namespace":         e.Namespace,
		"--watch-namespace":           strings.Join(e.namespaces, ","),
		"--shutdown-delay":            "0s",
		"--shutdown-timeout":          "2s",
	}
	values = maps.Clone(defaults)
	for _, flag := range flags {
		name, value, hasValue := strings.Cut(flag, "=")
		if !hasValue {
			value = "true"
		}
		delete(defaults, name)
		if name == "--publish-service" {
			delete(defaults, "--publish-address")
		}
		values[name] = value
		if value != "" {
			args = append(args, flag)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		args = append(args, name+"="+defaults[name])
	}
	return args, values
}

// For returns the same Manager, reporting to another Env's test, such as a subtest.
func (m *Manager) For(e *Env) *Manager {
	other := *m
	other.env = e
	return &other
}

// Ready returns nil if /readyz answers 200.
func (m *Manager) Ready() error { return m.probe("/readyz") }

// Healthy returns nil if /healthz answers 200.
func (m *Manager) Healthy() error { return m.probe("/healthz") }

func (m *Manager) probe(path string) error {
	response, err := traffic.Client{HTTP: m.Process.Addresses().Health}.Do(context.Background(), "http://manager"+path)
	if err != nil {
		return err
	}
	return traffic.Status(http.StatusOK)(response)
}

// AwaitReady waits for /readyz.
func (m *Manager) AwaitReady() {
	m.env.T.Helper()
	m.env.Await("the manager to be ready", func() error {
		select {
		case <-m.done:
			m.env.T.Fatalf("the manager ended: %v", m.err)
		default:
		}
		return m.Ready()
	})
}

// Terminate begins a shutdown, as SIGTERM does.
func (m *Manager) Terminate() { m.cancel() }

// Stop shuts the manager down and waits for it.
func (m *Manager) Stop() {
	m.env.T.Helper()
	m.Terminate()
	select {
	case <-m.done:
		assert.NoError(m.env.T, m.err, "the manager's exit")
	case <-time.After(Timeout):
		m.env.T.Error("the manager did not stop")
	}
}

// AllowForbidden is for a test that withholds a grant on purpose.
func (m *Manager) AllowForbidden() { m.allowForbidden.Store(true) }

func (m *Manager) finish() {
	m.Stop()
	t := m.env.T
	if !m.allowForbidden.Load() {
		assert.Empty(t, m.api.forbidden.list(), "requests that the manager's role forbids")
		assert.Empty(t, forbiddenLine.FindAllString(m.Log(), 5), "Forbidden in the manager's log")
	}
	if log := m.Log(); t.Failed() {
		t.Logf("the end of the manager's log:\n%s", log[max(0, len(log)-8000):])
	}
}

package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// Log returns all that the manager has logged.
func (m *Manager) Log() string { return m.log.String() }

// Stdout returns the manager's standard output, where the access log goes.
func (m *Manager) Stdout() string { return m.stdout.String() }

// Writes returns each write that the manager has sent to the API server, as "METHOD path",
// whether or not it changed anything. Those for its lease are left out.
func (m *Manager) Writes() []string {
	return slices.DeleteFunc(m.api.writes.list(), isLease)
}

// LeaseWrites counts the writes that Writes leaves out.
func (m *Manager) LeaseWrites() int {
	return len(slices.DeleteFunc(m.api.writes.list(), func(write string) bool { return !isLease(write) }))
}

func isLease(write string) bool { return strings.Contains(write, " /apis/coordination.k8s.io/") }

// Metric returns the sum of a metric's series that have all the labels, each written as
// name="value", and whether there is any such series.
func (m *Manager) Metric(name string, labels ...string) (sum float64, found bool) {
	m.env.T.Helper()
	response, err := traffic.Client{HTTP: m.Process.Addresses().Metrics}.Do(m.env.T.Context(), "http://manager/metrics")
	require.NoError(m.env.T, err)
	require.Equal(m.env.T, http.StatusOK, response.Status)
	for line := range strings.Lines(response.Body) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		if slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		require.NoError(m.env.T, err, line)
		sum, found = sum+value, true
	}
	return sum, found
}

// AwaitMetric waits until Metric gives the value.
func (m *Manager) AwaitMetric(want float64, name string, labels ...string) {
	m.env.T.Helper()
	m.env.Await(fmt.Sprint(name, labels), func() error {
		value, found := m.Metric(name, labels...)
		if !found {
			return fmt.Errorf("there is no such series")
		}
		return Want(value == want, "it is %v, not %v", value, want)
	})
}

type apiRecorder struct{ writes, forbidden lines }

func (a *apiRecorder) wrap(next http.RoundTripper) http.RoundTripper {
	return recordingTransport{recorder: a, next: next}
}

type recordingTransport struct {
	recorder *apiRecorder
	next     http.RoundTripper
}

func (t recordingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	call := request.Method + " " + request.URL.Path
	if request.Method != http.MethodGet {
		t.recorder.writes.add(call)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		t.recorder.forbidden.add(call)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (t recordingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, line)
}

func (l *lines) list() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all)
}

type buffer struct{ lines }

func (b *buffer) Write(p []byte) (int, error) {
	b.add(string(p))
	return len(p), nil
}

func (b *buffer) String() string { return strings.Join(b.list(), "") }

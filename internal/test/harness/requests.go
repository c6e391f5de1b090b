package harness

import (
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// Request sends one request to the proxy, a GET unless an option says otherwise.
func (m *Manager) Request(url string, options ...traffic.Option) *traffic.Response {
	m.env.T.Helper()
	response, err := m.Do(m.env.T.Context(), url, options...)
	require.NoError(m.env.T, err, url)
	return response
}

// Expect sends one request, whose answer must pass the check.
func (m *Manager) Expect(url string, check traffic.Check, options ...traffic.Option) *traffic.Response {
	m.env.T.Helper()
	response := m.Request(url, options...)
	require.NoError(m.env.T, check(response), url)
	return response
}

// Await repeats a request until its answer passes the check.
func (m *Manager) Await(url string, check traffic.Check, options ...traffic.Option) *traffic.Response {
	m.env.T.Helper()
	var response *traffic.Response
	m.env.Await(url, func() (err error) {
		response, err = m.Do(m.env.T.Context(), url, options...)
		if err != nil {
			return err
		}
		return check(response)
	})
	return response
}

// StartLoad keeps requests flowing to an http URL. The test fails if any of them has by its end.
func (m *Manager) StartLoad(url string, check traffic.Check) *traffic.Load {
	m.env.T.Helper()
	return m.env.StartLoad(func() string { return m.HTTP }, url, check)
}

// StartLoad is Manager.StartLoad for a choice of replicas. It returns once requests are being answered.
func (e *Env) StartLoad(address func() string, url string, check traffic.Check) *traffic.Load {
	e.T.Helper()
	load := traffic.StartLoad(address, url, check)
	e.T.Cleanup(func() {
		if err := load.Stop(); err != nil {
			e.T.Errorf("load on %s: %v", url, err)
		}
	})
	e.AwaitRound(load)
	return load
}

// AwaitRound waits until each of the load's connections has had a good answer to a new request.
func (e *Env) AwaitRound(load *traffic.Load) {
	e.T.Helper()
	finished := load.Round()
	e.Await("a round of requests", func() error { return Want(finished(), "not all are answered") })
}

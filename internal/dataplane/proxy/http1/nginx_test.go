//go:build oracle

package http1

import (
	"bufio"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// nginxProxy has nginx fetch a response from a backend that sends given bytes.
type nginxProxy struct {
	client *http.Client
	next   atomic.Pointer[string]
}

func newNginxProxy(t testing.TB) *nginxProxy {
	backend, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = backend.Close() })
	p := &nginxProxy{}
	go func() {
		for conn, err := backend.Accept(); err == nil; conn, err = backend.Accept() {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, *p.next.Load())
			_ = conn.Close()
		}
	}()
	socket := servers.Nginx(t, "location / { proxy_http_version 1.1; proxy_buffer_size 32k; proxy_buffers 4 32k; proxy_pass http://"+backend.Addr().String()+"; }")
	p.client = &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
	}
	return p
}

func (p *nginxProxy) read(sent string) reading {
	p.next.Store(&sent)
	response, err := p.client.Get("http://nginx/")
	if err != nil {
		return reading{}
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil || response.StatusCode == http.StatusBadGateway {
		return reading{}
	}
	return reading{Accepted: true, Status: response.StatusCode, Body: string(body)}
}

// requireAgreement fails if a response is accepted that both peers refuse, or that nginx reads otherwise.
func (p *nginxProxy) requireAgreement(t *testing.T, sent string) (confirmed bool) {
	ours := ourReading(sent, http.MethodGet, 1<<20)
	if !ours.Accepted || ours.Status < http.StatusOK {
		return false
	}
	theirs := p.read(sent)
	if !theirs.Accepted {
		require.True(t, standardReading(sent, http.MethodGet).Accepted, "only we accept %q", sent)
		return false
	}
	ours.Rest = ""
	require.Equal(t, theirs, ours, "%q", sent)
	return true
}

func TestOracleFramesResponsesAlike(t *testing.T) {
	p := newNginxProxy(t)
	random, confirmed := rand.New(rand.NewPCG(3, 4)), 0
	const cases = 6000
	for range cases {
		if p.requireAgreement(t, mutatedResponse(random)) {
			confirmed++
		}
	}
	require.Greater(t, confirmed, cases/4)
}

func FuzzResponsesBesideNginx(f *testing.F) {
	p := newNginxProxy(f)
	for _, sent := range slices.Concat(accepted, refused) {
		f.Add(sent)
	}
	f.Fuzz(func(t *testing.T, sent string) { p.requireAgreement(t, sent) })
}

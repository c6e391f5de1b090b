package ingress

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestRequestArrivesUnchanged(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	m := serve(e)

	for sent, arrived := range map[string]string{
		"/repos/team%2Fapp":    "/repos/team%2Fapp",
		"/100%25/%7euser":      "/100%25/%7euser",
		"/a//b?x=1;y=%zz&x=&z": "/a//b?x=1;y=%zz&x=&z",
		"/a/./b/../c":          "/a/c",
	} {
		m.Expect("http://web.test"+sent, traffic.Target(arrived))
	}
	m.Expect("http://web.test/a/%2e%2e/b", traffic.Status(http.StatusBadRequest))

	echo := m.Expect("http://web.test:8000/", traffic.From("web"), traffic.Header("User-Agent", ""),
		traffic.Header("X-Many", "one"), traffic.Header("X-Many", "two")).Echo
	assert.Equal(t, "web.test:8000", echo.Host)
	assert.Equal(t, []string{"one", "two"}, echo.Header["X-Many"])
	assert.NotContains(t, echo.Header, "User-Agent")
	assert.NotContains(t, echo.Header, "Accept-Encoding")
}

func TestResponseArrivesUnchanged(t *testing.T) {
	e := parallel(t)
	e.BackendFunc("web", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Server", "origin")
		w.WriteHeader(http.StatusTeapot)
		_, _ = io.WriteString(w, "<html>not really gzip")
	})

	response := serve(e).Expect("http://web.test/", traffic.Status(http.StatusTeapot))
	assert.Equal(t, "<html>not really gzip", response.Body)
	response.Header.Del("Date")
	assert.Equal(t, "origin", response.Header.Get("Server"))
	response.Header.Del("Server")
	assert.Equal(t, http.Header{"Set-Cookie": {"a=1", "b=2"}, "Content-Encoding": {"gzip"}, "Content-Length": {"21"}}, response.Header)
}

func TestForwardedHeadersAreBelievedOnlyFromListedPeers(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	claims := []traffic.Option{
		traffic.Header("X-Forwarded-For", "203.0.113.9"), traffic.Header("X-Forwarded-Proto", "https"),
		traffic.Header("X-Forwarded-Host", "public.test"), traffic.Header("X-Real-IP", "203.0.113.9"),
	}
	asReceived := traffic.All(
		traffic.BackendHeader("X-Forwarded-For", "127.0.0.1"), traffic.BackendHeader("X-Real-IP", "127.0.0.1"),
		traffic.BackendHeader("X-Forwarded-Proto", "http"), traffic.BackendHeader("X-Forwarded-Host", "web.test"))

	serve(e).Expect("http://web.test/", asReceived, claims...)
	e.StartManager("--trusted-peers=192.0.2.0/24").Expect("http://web.test/", asReceived, claims...)
	e.StartManager("--trusted-peers=127.0.0.0/8").Expect("http://web.test/", traffic.All(
		traffic.BackendHeader("X-Real-IP", "203.0.113.9"),
		traffic.BackendHeader("X-Forwarded-Proto", "https"), traffic.BackendHeader("X-Forwarded-Host", "public.test")), claims...)
}

func TestPostAfterThePodClosedAnIdleConnection(t *testing.T) {
	e := parallel(t)
	pod := e.Backend("web").Pods[0]
	m := serve(e)

	for range 5 {
		m.Expect("http://web.test/", traffic.From("web"), traffic.Method(http.MethodPost), traffic.Body("order"))
		pod.CloseConnections()
	}
}

func TestBackendRequestEndsWhenTheClientLeaves(t *testing.T) {
	e := parallel(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	cancelled := make(chan struct{})
	e.BackendFunc("web", func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		close(cancelled)
	})

	_, err := serve(e, "--backend-read-timeout=1h").Do(ctx, "http://web.test/")
	assert.ErrorIs(t, err, context.Canceled)
	select {
	case <-cancelled:
	case <-time.After(harness.Timeout):
		t.Fatal("the backend is still working")
	}
}

package backend

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Dialer is for a step that speaks another protocol than HTTP to a server that a user has named.
func (c *Client) Dialer() *upstream.Dialer { return c.opts.Dialer }

// maxAnswer bounds the body that [Client.HTTP] reads.
const maxAnswer = 1 << 20

// HTTP is [Client.Ask] for libraries. It follows no redirect. secure applies to https URLs.
func (c *Client) HTTP(secure *upstream.TLS, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: roundTripper{c, secure}, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type roundTripper struct {
	client *Client
	secure *upstream.TLS
}

func (t roundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	out := &exchange.Request{Method: r.Method, Host: r.URL.Host, Path: cmp.Or(r.URL.EscapedPath(), "/"), Query: r.URL.RawQuery, Header: message.FromMap(r.Header)}
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		if err := errors.Join(err, r.Body.Close()); err != nil {
			return nil, err
		}
		out.Held, out.Length = body, int64(len(body))
	}
	secure, port := t.secure, "443"
	if r.URL.Scheme != "https" {
		secure, port = nil, "80"
	}
	response, err := t.client.Ask(r.Context(), out, net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), port)), secure)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		Request:       r,
		Status:        strconv.Itoa(response.StatusCode) + " " + http.StatusText(response.StatusCode),
		StatusCode:    response.StatusCode,
		Header:        response.Header.Map(),
		ContentLength: response.ContentLength,
		Body:          http.MaxBytesReader(nil, response.Body, maxAnswer),
	}, nil
}

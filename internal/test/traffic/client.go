// Package traffic sends requests to a proxy as its clients would. A URL gives the
// Host, the server name and the target; the connection always goes to the proxy.
package traffic

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/test/pods"
)

const requestTimeout = 30 * time.Second

// Client reaches one proxy, at these addresses.
type Client struct {
	HTTP, HTTPS string
}

// Option changes a request.
type Option func(*request)

type request struct {
	method, body string
	header       http.Header
	http2        bool
	tls          *tls.Config
}

// Method replaces GET.
func Method(method string) Option { return func(r *request) { r.method = method } }

// Body gives the request a body.
func Body(body string) Option { return func(r *request) { r.body = body } }

// Header adds a header. Host replaces the URL's, which stays the server name.
func Header(name, value string) Option { return func(r *request) { r.header.Add(name, value) } }

// HTTP2 replaces HTTP/1.1, with or without TLS.
func HTTP2() Option { return func(r *request) { r.http2 = true } }

// Trust verifies the proxy's certificate, which is otherwise taken as it comes.
func Trust(roots *x509.CertPool) Option {
	return func(r *request) { r.tls.RootCAs, r.tls.InsecureSkipVerify = roots, false }
}

// ClientCertificate presents a certificate, whichever issuers the proxy asks for.
func ClientCertificate(certificate tls.Certificate) Option {
	return func(r *request) {
		r.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
}

func newRequest(options []Option) *request {
	r := &request{method: http.MethodGet, header: http.Header{}, tls: &tls.Config{InsecureSkipVerify: true}}
	for _, option := range options {
		option(r)
	}
	return r
}

// Response is a whole answer.
type Response struct {
	Status int
	Proto  string
	Header http.Header
	Body   string
	TLS    *tls.ConnectionState
	// Echo is zero unless an echo pod answered.
	Echo pods.Echo
}

func (r *Response) String() string {
	if r.Echo.Pod != "" {
		return fmt.Sprintf("%d from %s, which got %s %s", r.Status, r.Echo.Pod, r.Echo.Method, r.Echo.Target)
	}
	status := strconv.Itoa(r.Status)
	return strings.TrimSpace(fmt.Sprintf("%s %.200s", status, strings.TrimPrefix(r.Body, status+" ")))
}

// Do sends a request on a new connection, so that it is never silently retried. Redirects are not followed.
func (c Client) Do(ctx context.Context, url string, options ...Option) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := c.Open(ctx, url, options...)
	if err != nil {
		return nil, err
	}
	return ReadResponse(response)
}

// Open is Do for a streamed answer. The caller closes its body.
func (c Client) Open(ctx context.Context, url string, options ...Option) (*http.Response, error) {
	r := newRequest(options)
	req, err := http.NewRequestWithContext(ctx, r.method, url, strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header = r.header
	if host := r.header.Get("Host"); host != "" {
		req.Host = host
	}
	return c.transport(req.URL.Scheme == "https", r).RoundTrip(req)
}

func (c Client) transport(secure bool, r *request) *http.Transport {
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, secure) },
		TLSClientConfig:    r.tls,
		DisableCompression: true,
		DisableKeepAlives:  true,
		Protocols:          new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(!r.http2)
	transport.Protocols.SetHTTP2(r.http2)
	transport.Protocols.SetUnencryptedHTTP2(r.http2)
	return transport
}

func (c Client) dial(ctx context.Context, secure bool) (net.Conn, error) {
	address := c.HTTP
	if secure {
		address = c.HTTPS
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// ReadResponse reads an answer to its end, and closes it.
func ReadResponse(response *http.Response) (*Response, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	r := &Response{Status: response.StatusCode, Proto: response.Proto, Header: response.Header, Body: string(body), TLS: response.TLS}
	if json.Unmarshal(body, &r.Echo) != nil || r.Echo.Pod == "" {
		r.Echo = pods.Echo{}
	}
	return r, nil
}

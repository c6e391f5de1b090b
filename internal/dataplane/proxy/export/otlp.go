package export

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// OTLPCollector is an OpenTelemetry collector.
type OTLPCollector struct {
	// URL has no path for gRPC.
	URL        string
	GRPC, Gzip bool
	Header     http.Header
	// TLS is nil for the system's authorities.
	TLS     *tls.Config
	Timeout time.Duration
}

const traceMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

// otlp makes its one gRPC call over net/http, since gRPC's library would add megabytes to every replica.
type otlp struct {
	*OTLPCollector
	client *http.Client
}

// NewOTLP returns a sink for export requests of traces.
func NewOTLP(to *OTLPCollector, dial func(ctx context.Context, network, address string) (net.Conn, error)) Sink {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!to.GRPC)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(to.GRPC)
	return &otlp{to, &http.Client{
		Transport: &http.Transport{
			DialContext: dial, TLSClientConfig: to.TLS.Clone(), Protocols: protocols, IdleConnTimeout: time.Minute, HTTP2: &http.HTTP2Config{SendPingTimeout: to.Timeout},
		},
		Timeout: to.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Send implements [Sink].
func (o *otlp) Send(ctx context.Context, batch [][]byte) error {
	message, header := join(filterspec.Concatenated, batch), http.Header{}
	for name, values := range o.Header {
		header[name] = values
	}
	if o.Gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(message) // A Buffer takes every write.
		_ = packer.Close()
		message = packed.Bytes()
	}
	if o.GRPC {
		return o.call(ctx, message, header)
	}
	header.Set("Content-Type", "application/x-protobuf")
	if o.Gzip {
		header.Set("Content-Encoding", "gzip")
	}
	return (&HTTP{Client: o.client, Method: http.MethodPost, URL: o.URL, Header: header, Retried: retriedStatuses}).Send(ctx, [][]byte{message})
}

// These are the statuses, of HTTP and of gRPC, after which OTLP has a client try again.
var (
	retriedStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	retriedCodes    = []string{"1", "4", "10", "11", "14", "15"}
)

func (o *otlp) call(ctx context.Context, message []byte, header http.Header) error {
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))) //nolint:gosec // A queue holds a few MiB.
	header.Set("Content-Type", "application/grpc")
	header.Set("Te", "trailers")
	if o.Gzip {
		prefix[0], header["Grpc-Encoding"] = 1, []string{"gzip"}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.URL+traceMethod, bytes.NewReader(append(prefix, message...)))
	if err != nil {
		return errRefused
	}
	request.Header = header
	response, err := o.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err))
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
	outcome := response.Trailer
	if outcome.Get("Grpc-Status") == "" {
		outcome = response.Header
	}
	switch code := outcome.Get("Grpc-Status"); {
	case code == "0":
		return nil
	case code == "":
		return fmt.Errorf("%s answered %d with no gRPC status", request.URL.Host, response.StatusCode)
	case slices.Contains(retriedCodes, code):
		return fmt.Errorf("%s answered with gRPC status %s %q", request.URL.Host, code, outcome.Get("Grpc-Message"))
	default:
		return fmt.Errorf("%s answered with gRPC status %s %q: %w", request.URL.Host, code, outcome.Get("Grpc-Message"), errRefused)
	}
}

// Close implements [Sink].
func (o *otlp) Close() error {
	o.client.CloseIdleConnections()
	return nil
}

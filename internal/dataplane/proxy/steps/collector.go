package steps

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
)

// Collector is where a step sends its entries. Steps with equal ones share a queue.
type Collector struct {
	// Exporter labels the entries that are dropped.
	Exporter string
	Limits   export.Limits
	Timeout  time.Duration
	Via      Transport

	// Address is a URL for HTTP, and otherwise a host and port.
	Address string
	// Header is the lines of an HTTP header.
	Method, Header string
	Framing        export.Framing
	ServerName     string
	PacketSize     int
}

// Transport is how a collector is reached.
type Transport uint8

// The transports.
const (
	ViaHTTP Transport = iota
	ViaTCP
	ViaTLS
	ViaUDP
	ViaStdout
	ViaStderr
	// ViaSyslog is the server that the administrator names.
	ViaSyslog
)

// outbox is a step's way to its collector's queue.
type outbox struct{ queue *ref[*export.Queue] }

func (c Collector) open(site *Site) (outbox, error) {
	if c.Via == ViaSyslog && site.Syslog == nil {
		return outbox{}, errors.New("it needs a server, which an administrator names with --syslog-address")
	}
	services := site.Services
	return outbox{share(site, c, func(ctx context.Context) (*export.Queue, error) {
		return services.Queues.Start(ctx, c.Exporter, c.Limits, c.sink(services)), nil
	})}, nil
}

// add does not borrow the queue, since its last user would then have to wait for it to close.
func (o outbox) add(x *exchange.Exchange, entry []byte) {
	if queue, err := o.queue.held.Load().Get(); err == nil && len(entry) > 0 {
		queue.Add(x.Namespace(), entry)
	}
}

func (c Collector) sink(s *Services) export.Sink {
	socket := &export.Socket{Timeout: c.Timeout, PacketSize: c.PacketSize}
	switch c.Via {
	case ViaHTTP:
		header, _ := textproto.NewReader(bufio.NewReader(strings.NewReader(c.Header + "\r\n"))).ReadMIMEHeader() // It was written by http.Header.
		return &export.HTTP{Client: s.Backends.HTTP(s.AuthTLS, c.Timeout), Method: c.Method, URL: c.Address, Header: http.Header(header), Framing: c.Framing}
	case ViaStdout:
		return export.Stream{To: s.Stdout}
	case ViaStderr:
		return export.Stream{To: s.Stderr}
	case ViaTCP:
		socket.Dial = s.dialer("tcp", c.Address, nil, false)
	case ViaTLS:
		socket.Dial = s.dialer("tcp", c.Address, unverifiedTLS.WithServerName(c.ServerName), false)
	case ViaUDP:
		socket.Dial, socket.Datagrams = s.dialer("udp", c.Address, nil, false), true
	case ViaSyslog:
		socket.Dial, socket.Datagrams = s.dialer(s.Syslog.Scheme, cmp.Or(s.Syslog.Host, s.Syslog.Path), nil, true), s.Syslog.Scheme != "tcp"
	}
	return socket
}

// afterResponse is a step that calls record when the response has been sent, with that response's header.
func afterResponse(record func(x *exchange.Exchange, responseHeader http.Header)) Func {
	return func(x *exchange.Exchange) *http.Response {
		sent := &http.Response{}
		x.OnResponse(func(response *http.Response) { sent = response })
		x.OnSent(func() { record(x, sent.Header) })
		return nil
	}
}

// Package telemetry has the steps that send logs, metrics and traces to collectors.
package telemetry

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// outbox is a step's way to its collector's queue.
type outbox struct{ queue *steps.Ref[*export.Queue] }

func openOutbox(c filterspec.Collector, site *steps.Site) (outbox, error) {
	if c.Via == filterspec.ViaSyslog && site.Syslog == nil {
		return outbox{}, errors.New("it needs a server, which an administrator names with --syslog-address")
	}
	services := site.Services
	return outbox{steps.Share(site, c, func(ctx context.Context) (*export.Queue, error) {
		return services.Queues.Start(ctx, c.Exporter, c.Limits, sinkOf(c, services)), nil
	})}, nil
}

// add does not borrow the queue, since its last user would then have to wait for it to close.
func (o outbox) add(x *exchange.Exchange, entry []byte) {
	if queue, err := o.queue.Peek(); err == nil && len(entry) > 0 {
		queue.Add(x.Namespace(), entry)
	}
}

func sinkOf(c filterspec.Collector, s *steps.Services) export.Sink {
	socket := &export.Socket{Timeout: c.Timeout, PacketSize: c.PacketSize}
	switch c.Via {
	case filterspec.ViaHTTP:
		header, _ := textproto.NewReader(bufio.NewReader(strings.NewReader(c.Header + "\r\n"))).ReadMIMEHeader() // It was written by http.Header.
		return &export.HTTP{Client: s.Backends.HTTP(s.AuthTLS, c.Timeout), Method: c.Method, URL: c.Address, Header: http.Header(header), Framing: c.Framing}
	case filterspec.ViaStdout:
		return export.Stream{To: s.Stdout}
	case filterspec.ViaStderr:
		return export.Stream{To: s.Stderr}
	case filterspec.ViaTCP:
		socket.Dial = s.Dialer("tcp", c.Address, nil, false)
	case filterspec.ViaTLS:
		socket.Dial = s.Dialer("tcp", c.Address, steps.UnverifiedTLS.WithServerName(c.ServerName), false)
	case filterspec.ViaUDP:
		socket.Dial, socket.Datagrams = s.Dialer("udp", c.Address, nil, false), true
	case filterspec.ViaSyslog:
		socket.Dial, socket.Datagrams = s.Dialer(s.Syslog.Scheme, cmp.Or(s.Syslog.Host, s.Syslog.Path), nil, true), s.Syslog.Scheme != "tcp"
	}
	return socket
}

// afterResponse is a step that calls record when the response has been sent, with that response's header.
func afterResponse(record func(x *exchange.Exchange, responseHeader *message.Header)) pipeline.Func {
	recordSent := func(x *exchange.Exchange) { record(x, x.SentHeader()) }
	return func(x *exchange.Exchange) exchange.Result {
		x.OnSent(recordSent)
		return exchange.Continue()
	}
}

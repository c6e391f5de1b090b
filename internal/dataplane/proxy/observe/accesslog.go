// Package observe has the server-wide steps that only watch: request metrics and the access log.
package observe

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// AccessLog writes one JSON line for each request and stream. A nil one writes nothing for a stream.
type AccessLog struct {
	handler slog.Handler
	lines   *log.Logger
	server  func() *routing.Server
}

// NewAccessLog returns the log as a step.
func NewAccessLog(to io.Writer, server func() *routing.Server) *AccessLog {
	return &AccessLog{slog.NewJSONHandler(to, nil), log.New(to, "", 0), server}
}

// Run leaves out the query, which may hold a credential, unless the administrator's own format has it.
func (l *AccessLog) Run(x *exchange.Exchange) exchange.Result {
	x.OnSent(func() {
		settings := &l.server().AccessLog
		if settings.Off || x.Route != nil && x.Route.Policy.NoAccessLog || slices.Contains(settings.Skip, x.RequestURI) {
			return
		}
		if settings.Format != nil {
			l.lines.Print(format(x, settings))
			return
		}
		path, _, _ := strings.Cut(x.RequestURI, "?")
		l.write("request", x,
			slog.String("protocol", x.Proto), slog.String("scheme", x.Scheme), slog.String("method", x.Method),
			slog.String("host", x.Authority), slog.String("path", path), slog.Int("status", x.Status),
			slog.Float64("backend_seconds", x.Waited.Seconds()), slog.String("request_id", x.RequestID),
			slog.String("consumer", x.ConsumerID), slog.String("user_agent", exchange.First(x.Header, "User-Agent")))
	})
	return exchange.Continue()
}

// Stream logs a TCP connection or a UDP session that has ended.
func (l *AccessLog) Stream(x *exchange.Exchange, protocol string) {
	if l != nil && !l.server().AccessLog.StreamsOff {
		l.write("stream", x, slog.String("protocol", protocol), slog.String("host", x.SNI))
	}
}

func (l *AccessLog) write(message string, x *exchange.Exchange, details ...slog.Attr) {
	record := slog.NewRecord(x.Started, slog.LevelInfo, message, 0)
	record.AddAttrs(slog.String("client", x.Client.String()))
	record.AddAttrs(details...)
	record.AddAttrs(slog.Int64("received", x.Received), slog.Int64("sent", x.Sent), slog.Float64("seconds", time.Since(x.Started).Seconds()))
	if x.Owner != nil {
		record.AddAttrs(slog.String("object", x.Owner.String()), slog.String("endpoint", x.Endpoint))
	}
	if x.TraceID != "" {
		record.AddAttrs(slog.String("trace_id", x.TraceID))
	}
	_ = l.handler.Handle(context.Background(), record) // A full disk must not fail requests.
}

// format writes the line as nginx would. No value can end it.
func format(x *exchange.Exchange, settings *routing.AccessLog) string {
	var line strings.Builder
	x.Details = x
	for i, part := range settings.Format {
		value := settings.Format[i : i+1].Raw(&x.Values)
		if part.Variable == routing.Literal {
			line.WriteString(value)
			continue
		}
		if value == "" && settings.Escape == routing.EscapeHex {
			value = "-"
		}
		for _, c := range []byte(value) {
			switch quoting := c == '"' || c == '\\'; {
			case settings.Escape == routing.EscapeJSON && quoting:
				line.Write([]byte{'\\', c})
			case settings.Escape == routing.EscapeJSON && c < ' ':
				fmt.Fprintf(&line, `\u%04X`, c)
			case c < ' ' || settings.Escape == routing.EscapeHex && (quoting || c >= 0x7f):
				fmt.Fprintf(&line, `\x%02X`, c)
			default:
				line.WriteByte(c)
			}
		}
	}
	return line.String()
}

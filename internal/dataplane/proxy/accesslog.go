package proxy

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

func newAccessLog(to io.Writer) slog.Handler {
	if to == nil {
		return nil
	}
	return slog.NewJSONHandler(to, nil)
}

// logRequest leaves out the query, which may hold a credential.
func (p *Proxy) logRequest(x *request, took time.Duration) {
	if p.accessLog == nil {
		return
	}
	path, _, _ := strings.Cut(originForm(x.in.RequestURI), "?")
	p.logAccess("request", &x.Flow, took,
		slog.String("protocol", x.in.Proto), slog.String("scheme", x.Scheme), slog.String("method", x.Method),
		slog.String("host", x.Authority), slog.String("path", path), slog.Int("status", x.Status),
		slog.Float64("backend_seconds", x.Waited.Seconds()), slog.String("request_id", x.RequestID),
		slog.String("consumer", x.ConsumerID), slog.String("user_agent", flow.First(x.Header, "User-Agent")))
}

func (p *Proxy) logStream(f *flow.Flow, protocol string) {
	if p.accessLog != nil {
		p.logAccess("stream", f, time.Since(f.Started), slog.String("protocol", protocol), slog.String("host", f.SNI))
	}
}

func (p *Proxy) logAccess(message string, f *flow.Flow, took time.Duration, details ...slog.Attr) {
	record := slog.NewRecord(f.Started, slog.LevelInfo, message, 0)
	record.AddAttrs(slog.String("client", f.Client.String()))
	record.AddAttrs(details...)
	record.AddAttrs(slog.Int64("received", f.Received), slog.Int64("sent", f.Sent), slog.Float64("seconds", took.Seconds()))
	if f.Owner != nil {
		record.AddAttrs(slog.String("object", f.Owner.String()), slog.String("endpoint", f.Endpoint))
	}
	_ = p.accessLog.Handle(context.Background(), record) // A full disk must not fail requests.
}

// Package observe has the server-wide steps that only watch: request metrics, the access log and `signalbox tail`.
package observe

import (
	"bytes"
	"io"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// usualLine is the room that a line is first given, on the stack.
const usualLine = 1 << 10

// AccessLog writes one JSON line for each request and stream. A nil one writes nothing for a stream.
type AccessLog struct {
	out    batchWriter
	server func() *routing.Server
	// onSent is made once, to spare each request the allocation.
	onSent func(*exchange.Exchange)
}

// NewAccessLog returns the log as a step.
func NewAccessLog(to io.Writer, server func() *routing.Server) *AccessLog {
	l := &AccessLog{out: batchWriter{to: to}, server: server}
	l.onSent = l.request
	return l
}

// Run implements [pipeline.Step].
func (l *AccessLog) Run(x *exchange.Exchange) exchange.Result {
	x.OnSent(l.onSent)
	return exchange.Continue()
}

func (l *AccessLog) request(x *exchange.Exchange) {
	settings := &l.server().AccessLog
	offForRoute := x.Route != nil && x.Route.Policy.NoAccessLog
	if settings.Off || offForRoute || slices.Contains(settings.Skip, x.RequestURI) {
		return
	}
	l.Write(x, settings)
}

// Write logs a request in the format of the settings.
func (l *AccessLog) Write(x *exchange.Exchange, settings *routing.AccessLog) {
	line := make([]byte, 0, usualLine)
	if settings.Format != nil {
		l.out.add(appendFormatted(line, x, settings))
	} else {
		l.out.add(appendRequest(line, x))
	}
}

// Stream logs a TCP connection or a UDP session that has ended.
func (l *AccessLog) Stream(x *exchange.Exchange, protocol string) {
	if l != nil && !l.server().AccessLog.StreamsOff {
		l.out.add(appendStream(nil, x, protocol))
	}
}

// Flush writes the lines that are waiting. l may be nil.
func (l *AccessLog) Flush() {
	if l != nil {
		l.out.flush()
	}
}

// appendFormatted appends the line in the administrator's own format, as nginx would. No value can end it.
func appendFormatted(line []byte, x *exchange.Exchange, settings *routing.AccessLog) []byte {
	x.Details = x
	for i, part := range settings.Format {
		value := settings.Format[i : i+1].Raw(&x.Values)
		switch {
		case part.Variable == routing.Literal:
			line = append(line, value...)
		case value == "" && settings.Escape == routing.EscapeHex:
			line = append(line, '-')
		default:
			line = appendEscaped(line, value, settings)
		}
	}
	return append(bytes.TrimSuffix(line, []byte("\n")), '\n')
}

func appendEscaped(line []byte, value string, settings *routing.AccessLog) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(value) {
		c := value[i]
		quoting := c == '"' || c == '\\'
		switch {
		case settings.Escape == routing.EscapeJSON && quoting:
			line = append(line, '\\', c)
		case settings.Escape == routing.EscapeJSON && c < ' ':
			line = append(line, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		case c < ' ' || settings.Escape == routing.EscapeHex && (quoting || c >= 0x7f):
			line = append(line, '\\', 'x', digits[c>>4], digits[c&0xf])
		default:
			line = append(line, c)
		}
	}
	return line
}

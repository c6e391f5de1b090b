package observe

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// entry is a JSON object that is being written. log/slog takes a tenth of a request's time for the same.
type entry []byte

func (e entry) key(name string) entry {
	e = append(e, `,"`...)
	e = append(e, name...)
	return append(e, `":`...)
}

func (e entry) text(name, value string) entry {
	e = append(e.key(name), '"')
	return append(e.escaped(value), '"')
}

// escaped leaves all but plain ASCII to the library.
func (e entry) escaped(text string) entry {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // Every string can be encoded.
			return append(e, quoted[1:len(quoted)-1]...)
		}
	}
	return append(e, text...)
}

func (e entry) textIfAny(name, value string) entry {
	if value == "" {
		return e
	}
	return e.text(name, value)
}

func (e entry) number(name string, value int64) entry {
	return strconv.AppendInt(e.key(name), value, 10)
}

// seconds has six decimals.
func (e entry) seconds(name string, value time.Duration) entry {
	const million = 1_000_000
	micros := max(value.Microseconds(), 0)
	e = e.number(name, micros/million)
	point := len(e)
	e = strconv.AppendInt(e, million+micros%million, 10)
	e[point] = '.' // It takes the place of the million's digit, which has kept the zeros.
	return e
}

func (e entry) begin(kind string, x *exchange.Exchange) entry {
	e = append(e, `{"time":"`...)
	e = x.Started.AppendFormat(e, time.RFC3339Nano)
	e = append(e, `","level":"INFO"`...)
	e = e.text("msg", kind)
	return e.text("client", x.ClientText)
}

func (e entry) end(x *exchange.Exchange) entry {
	e = e.number("received", x.Received)
	e = e.number("sent", x.Sent)
	e = e.seconds("seconds", time.Since(x.Started))
	e = e.textIfAny("cause", x.Cause.String())
	e = e.textIfAny("step", x.Step)
	if x.Owner != nil {
		e = e.object(x.Owner.ID).text("endpoint", x.Endpoint)
	}
	if x.Backend != nil && x.Backend.Service.Name != "" {
		e = e.service(x.Backend.Service)
	}
	e = e.textIfAny("pod", x.Pod)
	if x.Tries > 0 {
		e = e.number("tries", int64(x.Tries))
	}
	e = e.textIfAny("trace_id", x.TraceID)
	return append(e, "}\n"...)
}

// object and service write what their String methods would, without the allocation.
func (e entry) object(id report.ID) entry {
	e = append(e.key("object"), '"')
	e = append(e.escaped(id.Kind), ' ')
	if id.Namespace != "" {
		e = append(e.escaped(id.Namespace), '/')
	}
	return append(e.escaped(id.Name), '"')
}

func (e entry) service(service routing.ServicePort) entry {
	e = append(e.key("service"), '"')
	e = append(e.escaped(service.Namespace), '/')
	e = append(e.escaped(service.Name), ':')
	return append(strconv.AppendInt(e, int64(service.Port), 10), '"')
}

// appendRequest appends a finished request's line. It leaves out the query, which may hold a credential.
func appendRequest(line []byte, x *exchange.Exchange) []byte {
	path, _, _ := strings.Cut(x.RequestURI, "?")
	e := entry(line).begin("request", x)
	e = e.text("protocol", x.Proto)
	e = e.text("scheme", x.Scheme)
	e = e.text("method", x.Method)
	e = e.text("host", x.Authority)
	e = e.text("path", path)
	e = e.number("status", int64(x.Status))
	if x.BackendStatus != 0 {
		e = e.number("backend_status", int64(x.BackendStatus))
	}
	if !x.Forwarded.IsZero() {
		e = e.seconds("steps_seconds", x.Forwarded.Sub(x.Started))
		e = e.seconds("connect_seconds", x.Out.Connecting)
	}
	e = e.seconds("backend_seconds", x.Waited)
	e = e.text("request_id", x.RequestID)
	e = e.text("consumer", x.ConsumerID)
	e = e.text("user_agent", x.Header.Get("User-Agent"))
	return e.end(x)
}

// appendStream appends the line of a TCP connection or a UDP session that has ended.
func appendStream(line []byte, x *exchange.Exchange, protocol string) []byte {
	e := entry(line).begin("stream", x)
	e = e.text("protocol", protocol)
	e = e.text("host", x.SNI)
	return e.end(x)
}

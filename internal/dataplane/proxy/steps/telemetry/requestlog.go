package telemetry

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.RequestLog, site *steps.Site) (pipeline.Step, error) {
	out, err := openOutbox(spec.To, site)
	return afterResponse(func(x *exchange.Exchange, header *message.Header) { out.add(x, logLine(spec, x, header)) }), err
})

func logLine(l *filterspec.RequestLog, x *exchange.Exchange, responseHeader *message.Header) (line []byte) {
	if l.Syslog != nil {
		priority := l.Syslog[min(max(x.Status/100-3, 0), 2)]
		if priority < 0 {
			return nil
		}
		line = fmt.Appendf(nil, "<%d>%s %s kong: ", priority, x.Started.Format(time.Stamp), steps.Hostname())
	}
	entry := logEntry(x, responseHeader)
	for _, field := range l.Fields {
		entry.Set(field.Path, field.Value)
	}
	line = append(line, payload.Marshal(entry)...)
	if l.To.Via != filterspec.ViaHTTP {
		line = append(line, '\n')
	}
	return line
}

const redacted = "REDACTED"

// apiKeyOf is what a log must not show, or "".
func apiKeyOf(x *exchange.Exchange) string {
	if x.Credential != nil && x.Credential.Type == routing.KeyAuthCredential {
		return x.Credential.Key
	}
	return ""
}

// loggedTarget hides the request's API key in a target's query.
func loggedTarget(x *exchange.Exchange, target string) string {
	path, query, found := strings.Cut(target, "?")
	key := apiKeyOf(x)
	if !found || key == "" {
		return target
	}
	form := payload.ParseForm(query)
	form.Edit(func(pair string) string {
		if name, value, _ := strings.Cut(pair, "="); payload.Unescape(value) == key {
			return name + "=" + redacted
		}
		return pair
	})
	return path + "?" + form.String()
}

func loggedRequest(x *exchange.Exchange) payload.Object {
	sent := x.Header.Map()
	headers, key := payload.Flatten(sent, strings.ToLower), apiKeyOf(x)
	for name, values := range sent {
		if name == "Authorization" || name == "Proxy-Authorization" || key != "" && slices.Contains(values, key) {
			headers[strings.ToLower(name)] = redacted
		}
	}
	headers["host"] = x.Authority
	target := loggedTarget(x, x.RequestURI)
	_, rawQuery, _ := strings.Cut(target, "?")
	query, _ := url.ParseQuery(rawQuery) // The well-formed pairs are still shown.
	request := payload.Object{
		"id": x.RequestID, "uri": target, "url": x.Scheme + "://" + x.Host + ":" + x.Port + target, "method": x.Method,
		"querystring": payload.Flatten(query, strings.Clone), "headers": headers, "size": x.RequestSize(),
	}
	if x.Conn != nil && x.Conn.TLS != nil {
		state := x.Conn.TLS.ConnectionState()
		request["tls"] = payload.Object{
			"version": strings.Replace(tls.VersionName(state.Version), " ", "v", 1), "cipher": tls.CipherSuiteName(state.CipherSuite),
			"client_verify": cmp.Or(x.Header.Get("Ssl-Client-Verify"), "NONE"),
		}
	}
	return request
}

func logEntry(x *exchange.Exchange, responseHeader *message.Header) payload.Object {
	total, own := time.Since(x.Started), steps.OwnLatency(x)
	latencies := payload.Object{"kong": own.Milliseconds(), "proxy": -1, "receive": 0, "request": total.Milliseconds()}
	entry := payload.Object{
		"request": loggedRequest(x), "latencies": latencies, "client_ip": x.ClientText, "started_at": x.Started.UnixMilli(),
		"response": payload.Object{"status": x.Status, "headers": payload.Flatten(responseHeader.Map(), strings.ToLower), "size": x.ResponseSize(responseHeader)},
		"source":   "kong", "upstream_status": "", "upstream_uri": "", "tries": []payload.Object{}, "workspace_name": "default",
	}
	if name := steps.RouteName(x); name != "" {
		entry["route"] = payload.Object{"id": routing.KongID("routes", name), "name": name}
	}
	if name := steps.ServiceName(x); name != "" {
		entry["service"] = payload.Object{"id": routing.KongID("services", name), "name": name, "host": steps.ServiceHost(x), "port": x.Backend.Service.Port}
	}
	if endpoint, port, err := net.SplitHostPort(x.Endpoint); err == nil {
		entry["tries"] = []payload.Object{{"ip": endpoint, "port": json.Number(port), "balancer_start": x.Forwarded.UnixMilli()}}
		entry["upstream_uri"] = loggedTarget(x, steps.WithQuery(x.Out.Path, x.Out.Query))
	}
	if x.Proxied {
		entry["source"], entry["upstream_status"] = "upstream", strconv.Itoa(x.Status)
		latencies["proxy"], latencies["receive"] = x.Waited.Milliseconds(), (total - own - x.Waited).Milliseconds()
	}
	if x.CorrelationID != "" {
		entry["correlation_id"] = x.CorrelationID
	}
	if x.TraceID != "" {
		entry["trace_id"] = payload.Object{x.TraceFormat: x.TraceID}
	}
	if x.Credential != nil {
		entry["authenticated_entity"] = payload.Object{"id": x.Credential.ID}
	}
	if x.Consumer != nil {
		consumer := payload.Object{"id": x.ConsumerID, "username": x.Consumer.Spec().Username, "custom_id": x.Consumer.Spec().CustomID}
		maps.DeleteFunc(consumer, func(_ string, value any) bool { return value == "" })
		entry["consumer"] = consumer
	}
	return entry
}

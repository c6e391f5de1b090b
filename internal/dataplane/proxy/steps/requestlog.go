package steps

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// RequestLog sends a collector one JSON object for each request, in the form of Kong's logging plugins.
type RequestLog struct {
	To Collector
	// Fields are set, or with no Value removed, before the entry is sent.
	Fields []LogField
	// Syslog, when set, puts a syslog header in front.
	Syslog *SyslogPriorities
}

// LogField is a value at a path such as request, headers, cookie.
type LogField struct {
	Path  []string
	Value json.RawMessage
}

// SyslogPriorities are for statuses below 400, below 500, and the rest. A negative one is not logged.
type SyslogPriorities [3]int

// FilterName implements [routing.Filter].
func (l *RequestLog) FilterName() string { return l.To.Exporter }

var _ = define(func(spec *RequestLog, site *Site) (Step, error) {
	out, err := spec.To.open(site)
	return afterResponse(func(x *exchange.Exchange, header http.Header) { out.add(x, spec.line(x, header)) }), err
})

func (l *RequestLog) line(x *exchange.Exchange, responseHeader http.Header) (line []byte) {
	if l.Syslog != nil {
		priority := l.Syslog[min(max(x.Status/100-3, 0), 2)]
		if priority < 0 {
			return nil
		}
		line = fmt.Appendf(nil, "<%d>%s %s kong: ", priority, x.Started.Format(time.Stamp), hostname())
	}
	entry := logEntry(x, responseHeader)
	for _, field := range l.Fields {
		entry.set(field.Path, field.Value)
	}
	if line = append(line, marshal(entry)...); l.To.Via != ViaHTTP {
		line = append(line, '\n')
	}
	return line
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "signalbox")
})

// object is a JSON object whose fields users may name.
type object map[string]any

func (o object) set(path []string, value json.RawMessage) {
	inner, isObject := o[path[0]].(object)
	switch {
	case len(path) == 1 && value == nil:
		delete(o, path[0])
	case len(path) == 1:
		o[path[0]] = value
	case isObject:
		inner.set(path[1:], value)
	case value != nil:
		inner = object{}
		inner.set(path[1:], value)
		o[path[0]] = inner
	}
}

// flatten makes a name with one value a string, and one with more a list.
func flatten(values map[string][]string, name func(string) string) object {
	flat := make(object, len(values))
	for key, list := range values {
		if flat[name(key)] = list; len(list) == 1 {
			flat[name(key)] = list[0]
		}
	}
	return flat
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
	form := parseForm(query)
	form.edit(func(pair string) string {
		if name, value, _ := strings.Cut(pair, "="); unescape(value) == key {
			return name + "=" + redacted
		}
		return pair
	})
	return path + "?" + form.String()
}

func loggedRequest(x *exchange.Exchange) object {
	headers, key := flatten(x.Header, strings.ToLower), apiKeyOf(x)
	for name, values := range x.Header {
		if name == "Authorization" || name == "Proxy-Authorization" || key != "" && slices.Contains(values, key) {
			headers[strings.ToLower(name)] = redacted
		}
	}
	headers["host"] = x.Authority
	target := loggedTarget(x, x.RequestURI)
	_, rawQuery, _ := strings.Cut(target, "?")
	query, _ := url.ParseQuery(rawQuery) // The well-formed pairs are still shown.
	request := object{
		"id": x.RequestID, "uri": target, "url": x.Scheme + "://" + x.Host + ":" + x.Port + target, "method": x.Method,
		"querystring": flatten(query, strings.Clone), "headers": headers, "size": x.RequestSize(),
	}
	if x.Conn != nil && x.Conn.TLS != nil {
		state := x.Conn.TLS.ConnectionState()
		request["tls"] = object{
			"version": strings.Replace(tls.VersionName(state.Version), " ", "v", 1), "cipher": tls.CipherSuiteName(state.CipherSuite),
			"client_verify": cmp.Or(exchange.First(x.Header, "Ssl-Client-Verify"), "NONE"),
		}
	}
	return request
}

func logEntry(x *exchange.Exchange, responseHeader http.Header) object {
	total, own := time.Since(x.Started), ownLatency(x)
	latencies := object{"kong": own.Milliseconds(), "proxy": -1, "receive": 0, "request": total.Milliseconds()}
	entry := object{
		"request": loggedRequest(x), "latencies": latencies, "client_ip": x.ClientText, "started_at": x.Started.UnixMilli(),
		"response": object{"status": x.Status, "headers": flatten(responseHeader, strings.ToLower), "size": x.ResponseSize(responseHeader)},
		"source":   "kong", "upstream_status": "", "upstream_uri": "", "tries": []object{}, "workspace_name": "default",
	}
	if name := routeName(x); name != "" {
		entry["route"] = object{"id": routing.KongID("routes", name), "name": name}
	}
	if name := serviceName(x); name != "" {
		entry["service"] = object{"id": routing.KongID("services", name), "name": name, "host": serviceHost(x), "port": x.Backend.Service.Port}
	}
	if endpoint, port, err := net.SplitHostPort(x.Endpoint); err == nil {
		entry["tries"] = []object{{"ip": endpoint, "port": json.Number(port), "balancer_start": x.Forwarded.UnixMilli()}}
		entry["upstream_uri"] = loggedTarget(x, withQuery(x.Out.Path, x.Out.Query))
	}
	if x.Proxied {
		entry["source"], entry["upstream_status"] = "upstream", strconv.Itoa(x.Status)
		latencies["proxy"], latencies["receive"] = x.Waited.Milliseconds(), (total - own - x.Waited).Milliseconds()
	}
	if x.CorrelationID != "" {
		entry["correlation_id"] = x.CorrelationID
	}
	if x.TraceID != "" {
		entry["trace_id"] = object{x.TraceFormat: x.TraceID}
	}
	if x.Credential != nil {
		entry["authenticated_entity"] = object{"id": x.Credential.ID}
	}
	if x.Consumer != nil {
		consumer := object{"id": x.ConsumerID, "username": x.Consumer.Spec().Username, "custom_id": x.Consumer.Spec().CustomID}
		maps.DeleteFunc(consumer, func(_ string, value any) bool { return value == "" })
		entry["consumer"] = consumer
	}
	return entry
}

package plugin

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = define(httpLog, routing.PluginKind{Name: "http-log", Priority: 12, Always: true})
	_ = define(fileLog, routing.PluginKind{Name: "file-log", Priority: 9, Always: true})
	_ = define(udpLog, routing.PluginKind{Name: "udp-log", Priority: 8, Always: true})
	_ = define(tcpLog, routing.PluginKind{Name: "tcp-log", Priority: 7, Always: true})
	_ = define(syslog, routing.PluginKind{Name: "syslog", Priority: 4, Always: true})
)

func httpLog(s *settings) routing.Filter {
	contentType := s.oneOf("content_type", "application/json", "application/json; charset=utf-8")
	to := httpCollector(s, "http-log", "http_endpoint", s.referable("http_endpoint", "", anyURL), contentType, collectorHeaders(s))
	to.Method = s.oneOf("method", http.MethodPost, http.MethodPut, http.MethodPatch)
	to.Timeout = s.timeout("timeout", 10_000)
	to.Limits = queue(s, 1, "queue_size", "flush_timeout")
	if to.Limits.BatchSize > 1 {
		to.Framing = filterspec.JSONArray
	}
	s.timeout("keepalive", 60_000)
	return requestLog(s, to)
}

func fileLog(s *settings) routing.Filter {
	to := filterspec.Collector{Exporter: "file-log", Limits: plainQueue, Via: filterspec.ViaStdout}
	s.flag("reopen", false)
	switch s.text("path", "") {
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/proc/1/fd/1":
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "/proc/1/fd/2":
		to.Via = filterspec.ViaStderr
	default:
		s.fault("path", "must be /dev/stdout or /dev/stderr, since a plugin may not write the proxy's files")
	}
	return requestLog(s, to)
}

func socketCollector(s *settings, exporter string, via filterspec.CollectorTransport) filterspec.Collector {
	return filterspec.Collector{Exporter: exporter, Limits: plainQueue, Via: via, Address: s.address("host", s.text("host", ""), "port", 0), Timeout: s.timeout("timeout", 10_000)}
}

func udpLog(s *settings) routing.Filter {
	return requestLog(s, socketCollector(s, "udp-log", filterspec.ViaUDP))
}

func tcpLog(s *settings) routing.Filter {
	to := socketCollector(s, "tcp-log", filterspec.ViaTCP)
	to.ServerName = s.text("tls_sni", "")
	if s.flag("tls", false) {
		to.Via = filterspec.ViaTLS
	}
	s.timeout("keepalive", 60_000)
	return requestLog(s, to)
}

// These stand in the order of their numbers. The four facilities without a name cannot be chosen.
var (
	severities = []string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
	facilities = []string{
		"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "", "", "", "",
		"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
)

func syslog(s *settings) routing.Filter {
	number := func(name, standard string, names []string) int {
		others := slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == "" || other == standard })
		return slices.Index(names, s.oneOf(name, append([]string{standard}, others...)...))
	}
	f := requestLog(s, filterspec.Collector{Exporter: "syslog", Limits: plainQueue, Via: filterspec.ViaSyslog, Timeout: 10 * time.Second})
	f.Syslog = &filterspec.SyslogPriorities{-1, -1, -1}
	level := number("log_level", "info", severities)
	facility := number("facility", "user", facilities)
	for i, name := range []string{"successful_severity", "client_errors_severity", "server_errors_severity"} {
		if severity := number(name, "info", severities); severity <= level {
			f.Syslog[i] = facility*len(severities) + severity
		}
	}
	return f
}

// luaConstant matches the Lua that needs no interpreter.
var luaConstant = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*return\s+(?:nil|(true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?)|"([^"\\]+)"|'([^'\\]+)')\s*;?\s*$`)
})

// requestLog removes a field whose Lua it cannot run, since that may have been there to mask it.
func requestLog(s *settings, to filterspec.Collector) *filterspec.RequestLog {
	f := &filterspec.RequestLog{To: to}
	custom := read[map[string]string](s, "custom_fields_by_lua", nil, "an object of strings")
	skipped := 0
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		var field filterspec.LogField
		for part := range strings.SplitSeq(strings.ReplaceAll(name, `\.`, "\x00"), ".") {
			field.Path = append(field.Path, strings.ReplaceAll(part, "\x00", "."))
		}
		switch m := luaConstant().FindStringSubmatch(custom[name]); {
		case m == nil:
			skipped++
		case m[1] != "":
			field.Value = json.RawMessage(m[1])
		case m[2]+m[3] != "":
			field.Value, _ = json.Marshal(m[2] + m[3]) // A string.
		}
		f.Fields = append(f.Fields, field)
	}
	if skipped > 0 {
		s.warn("custom_fields_by_lua", "has Lua that returns something other than a constant or nil, and those fields are left out")
	}
	return f
}

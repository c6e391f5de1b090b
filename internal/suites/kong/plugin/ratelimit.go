package plugin

import (
	"math"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(rateLimit, routing.PluginKind{Name: "rate-limiting", Priority: 910, Guard: true})

var callers = map[string]filterspec.Caller{
	"consumer": filterspec.ByConsumer, "credential": filterspec.ByCredential, "ip": filterspec.ByAddress,
	"service": filterspec.ByService, "header": filterspec.ByHeader, "path": filterspec.ByPath, "consumer-group": filterspec.ByConsumerGroup,
}

func rateLimit(s *settings) routing.Filter {
	f := limitScope(s, "consumer", "credential", "ip", "service", "header", "path", "consumer-group")
	f.Quota = quota(s)
	f.Status = s.status("error_code", http.StatusTooManyRequests)
	f.Message = routing.Text(s.text("error_message", "API rate limit exceeded"))
	switch header, path := s.text("header_name", ""), s.text("path", ""); f.By {
	case filterspec.ByHeader:
		f.Name = header
		if !httpguts.ValidHeaderFieldName(header) {
			s.fault("header_name", "must be a header's name when limit_by is header")
		}
	case filterspec.ByPath:
		f.Name = path
		if !strings.HasPrefix(path, "/") {
			s.fault("path", "must start with a slash when limit_by is path")
		}
	}
	switch rate := s.fraction("sync_rate", -1, -1, 24*60*60); {
	case rate != -1 && rate < 0.02:
		s.fault("sync_rate", "must be -1, or at least 0.02")
	case rate > 0 && f.Sharing != nil:
		f.Sharing.SyncEvery = time.Duration(rate * float64(time.Second))
	}
	return &f
}

// limitScope reads what both rate-limiting plugins have: whose requests are counted, and where.
func limitScope(s *settings, limitBy ...string) filterspec.RateLimit {
	f := filterspec.RateLimit{
		ID: s.ref, PerAttachment: true,
		By: callers[s.oneOf("limit_by", limitBy...)], ReportQuota: !s.flag("hide_client_headers", false),
	}
	policy := s.oneOf("policy", "local", "redis", "cluster")
	sharing := &filterspec.Sharing{FaultTolerant: s.flag("fault_tolerant", true)}
	s.ignore("redis")
	for _, name := range redisFields {
		s.ignore("redis_" + name)
	}
	if policy == "redis" {
		sharing.Redis = redisServer(s)
	}
	if policy != "local" {
		f.Sharing = sharing
	}
	return f
}

var redisFields = []string{"host", "port", "username", "password", "database", "timeout", "ssl", "ssl_verify", "server_name"}

func redisServer(outer *settings) *filterspec.Redis {
	s := outer.object("redis")
	for _, name := range redisFields {
		s.inherit(name, outer, "redis_"+name)
	}
	return &filterspec.Redis{
		Address:  s.address("host", s.referable("host", "", anyText), "port", 6379),
		Username: s.referable("username", "", anyText), Password: s.referable("password", "", anyText),
		Database: int(s.number("database", 0, 0, math.MaxInt32)), Timeout: s.timeout("timeout", 2000),
		TLS: s.flag("ssl", false), Verify: s.flag("ssl_verify", false), ServerName: s.text("server_name", ""),
	}
}

func quota(s *settings) *filterspec.Quota {
	var (
		q       filterspec.Quota
		shorter int64
	)
	for period, name := range [len(q)]string{"second", "minute", "hour", "day", "month", "year"} {
		q[period] = s.number(name, 0, 1, 1<<53)
		if q[period] > 0 && q[period] < shorter {
			s.fault(name, "cannot allow fewer requests than a shorter period")
		}
		shorter = max(shorter, q[period])
	}
	if shorter == 0 {
		s.fault("second", "or minute, hour, day, month or year must be set")
	}
	return &q
}

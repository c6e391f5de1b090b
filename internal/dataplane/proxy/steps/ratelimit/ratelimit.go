// Package ratelimit has the guards that count each caller's requests.
package ratelimit

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(newRateLimit)

func newRateLimit(spec *filterspec.RateLimit, site *steps.Site) (pipeline.Guard, error) {
	switch {
	case spec.Quota != nil && slices.Max(spec.Quota[:]) > 0:
		counts, err := newCounter(spec.Sharing, site)
		return &quotaLimit{RateLimit: spec, attachment: site.Attachment, counts: counts}, errors.Join(err, steps.CheckStatus(spec.Status))
	case spec.Quota == nil && spec.Requests > 0 && spec.Per > 0:
		l := &bucketLimit{RateLimit: spec, attachment: site.Attachment, services: site.Services, own: steps.ShareZero[limit.Buckets](site)}
		if site.LimitStore != nil {
			l.shared = shareRedis(site, redisKey{Redis: *site.LimitStore, administrators: true, hasFallback: true})
		}
		return l, steps.CheckStatus(spec.Status)
	default:
		return nil, errors.New("the rate must be positive")
	}
}

func tooMany(x *exchange.Exchange, l *filterspec.RateLimit) *message.Response {
	return steps.Refuse(x, cmp.Or(l.Status, http.StatusTooManyRequests), l.Message)
}

type bucketLimit struct {
	*filterspec.RateLimit
	attachment steps.Attachment
	services   *steps.Services
	own        *steps.Ref[*limit.Buckets]
	// shared is nil unless the administrator has named a store.
	shared *steps.Ref[*limit.Redis]
}

func (l *bucketLimit) Check(x *exchange.Exchange) *message.Response {
	if cidr.Covers(l.Exempt, x.Client) || l.take(x) {
		return nil
	}
	return tooMany(x, l.RateLimit)
}

// take falls back to this replica's own bucket, so that an outage of the store neither lifts the limit nor stops traffic.
func (l *bucketLimit) take(x *exchange.Exchange) bool {
	caller, interval := callerOf(l.RateLimit, l.attachment, x), l.Per/time.Duration(l.Requests)
	if l.shared != nil {
		ok, err := l.shared.MustGet(x).TakeToken(&caller, interval, l.Burst)
		if err == nil {
			return ok
		}
		storeFailed(l.services, x, err)
	}
	return l.own.MustGet(x).Take(x.Namespace(), limit.KeyOf(caller), time.Now(), interval, l.Burst)
}

type quotaLimit struct {
	*filterspec.RateLimit
	attachment steps.Attachment
	counts     *counter
}

func (l *quotaLimit) Check(x *exchange.Exchange) *message.Response {
	if cidr.Covers(l.Exempt, x.Client) {
		return nil
	}
	now := time.Now()
	usage := limit.Usage{Caller: callerOf(l.RateLimit, l.attachment, x), Namespace: x.Namespace(), Now: now, Limits: (*limit.Counts)(l.Quota), Amount: 1}
	left, ok, err := l.counts.take(x, usage)
	if err != nil {
		return cannotCount(x)
	}
	if l.ReportQuota {
		x.OnResponse(func(response *message.Response) { l.report(response.Header, left, ok, now) })
	}
	if ok {
		return nil
	}
	return tooMany(x, l.RateLimit)
}

var periodNames = [...]string{
	limit.Second: "Second", limit.Minute: "Minute", limit.Hour: "Hour", limit.Day: "Day", limit.Month: "Month", limit.Year: "Year",
}

var limitHeaders, remainingHeaders = periodHeaders("X-Ratelimit-Limit-"), periodHeaders("X-Ratelimit-Remaining-")

func periodHeaders(prefix string) (names [len(periodNames)]string) {
	for period, name := range periodNames {
		names[period] = prefix + name
	}
	return names
}

func (l *quotaLimit) report(header *message.Header, left limit.Counts, admitted bool, now time.Time) {
	tightest := -1
	set := func(name string, value int64) { header.Set(name, strconv.FormatInt(value, 10)) }
	for period, allowed := range l.Quota {
		if allowed == 0 {
			continue
		}
		set(limitHeaders[period], allowed)
		set(remainingHeaders[period], left[period])
		if tightest < 0 || left[period] <= left[tightest] {
			tightest = period
		}
	}
	reset := max(limit.Period(tightest).End(now).Unix()-now.Unix(), 1)
	header.Set("Ratelimit-Limit", header.Get(limitHeaders[tightest]))
	header.Set("Ratelimit-Remaining", header.Get(remainingHeaders[tightest]))
	set("Ratelimit-Reset", reset)
	if !admitted {
		set("Retry-After", reset)
	}
}

package ratelimit

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.ResponseLimit, site *steps.Site) (pipeline.Guard, error) {
	counts, err := newCounter(spec.Sharing, site)
	return &responseLimit{ResponseLimit: spec, attachment: site.Attachment, counts: counts}, err
})

type responseLimit struct {
	*filterspec.ResponseLimit
	attachment steps.Attachment
	counts     *counter
}

// allowance is a quota as a request found it.
type allowance struct {
	usage limit.Usage
	left  limit.Counts
	least int64
}

func (l *responseLimit) Check(x *exchange.Exchange) *message.Response {
	allowances := make([]allowance, 0, len(l.Quotas))
	x.OnResponse(func(response *message.Response) { l.charge(x, response, allowances) })
	for _, q := range l.Quotas {
		remaining := "X-Ratelimit-Remaining-" + q.Name
		x.Header.DelAlike(remaining)
		a := allowance{usage: limit.Usage{Caller: callerOf(&l.RateLimit, l.attachment, x), Now: x.Started, Limits: (*limit.Counts)(q.Quota), Force: true}, least: math.MaxInt64}
		a.usage.ID += " " + q.Name
		a.usage.Namespace = x.Namespace()
		var err error
		a.left, _, err = l.counts.take(x, a.usage)
		if err != nil {
			allowances = nil
			return cannotCount(x)
		}
		for period, allowed := range q.Quota {
			if allowed > 0 {
				a.least = min(a.least, a.left[period])
			}
		}
		if l.BlockOnAny && a.least == 0 {
			allowances = nil
			return answer.Message(x, http.StatusTooManyRequests, "API rate limit exceeded for '"+q.Name+"'")
		}
		x.Header.Set(remaining, strconv.FormatInt(a.least, 10))
		allowances = append(allowances, a)
	}
	return nil
}

func (l *responseLimit) charge(x *exchange.Exchange, response *message.Response, allowances []allowance) {
	costs := map[string]int64{}
	for entry := range strings.SplitSeq(strings.Join(response.Header.Values(l.Header), ","), ",") {
		name, text, _ := strings.Cut(entry, "=")
		if cost, err := strconv.ParseInt(strings.TrimSpace(text), 10, 48); err == nil {
			costs[strings.TrimSpace(name)] = cost
		}
	}
	response.Header.Del(l.Header)
	for i, a := range allowances {
		if costs[l.Quotas[i].Name] > 0 && a.least == 0 {
			_ = response.Body.Close()
			*response = *answer.New(http.StatusTooManyRequests, "", nil)
			x.ReplaceCause(exchange.GuardRefused, l.FilterName())
			clear(costs)
		}
	}
	for i, a := range allowances {
		q := l.Quotas[i]
		a.usage.Amount = costs[q.Name]
		if a.usage.Amount != 0 {
			_, _, _ = l.counts.take(x, a.usage) // A failure has been logged, and the backend has done its work.
		}
		for period, allowed := range q.Quota {
			if suffix := q.Name + "-" + periodNames[period]; allowed > 0 && l.ReportQuota {
				response.Header.Set("X-Ratelimit-Limit-"+suffix, strconv.FormatInt(allowed, 10))
				response.Header.Set("X-Ratelimit-Remaining-"+suffix, strconv.FormatInt(max(a.left[period]-a.usage.Amount, 0), 10))
			}
		}
	}
}

package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// counter is a step's way to the counts of its quotas, wherever they are kept.
type counter struct {
	services *steps.Services
	get      func(*exchange.Exchange) limit.Counter
	// fallback counts while Redis fails. It is nil if requests are to be refused then.
	fallback *steps.Ref[*limit.Windows]
}

// redisKey is all that connections depend on.
type redisKey struct {
	filterspec.Redis
	administrators bool
	hasFallback    bool
	syncEvery      time.Duration
}

func connectRedis(s *steps.Services, key redisKey) *limit.Redis {
	var secure *upstream.TLS
	if key.TLS {
		secure = s.ClientTLS(key.Verify).WithServerName(key.ServerName)
	}
	server := limit.NewRedis(&key.Redis, func(ctx context.Context, address string) (net.Conn, error) {
		return s.Dialer("tcp", address, secure, key.administrators)(ctx)
	})
	if key.hasFallback {
		server.GiveUpEarly()
	}
	return server
}

func shareRedis(site *steps.Site, key redisKey) *steps.Ref[*limit.Redis] {
	services := site.Services
	return steps.Share(site, key, func(context.Context) (*limit.Redis, error) { return connectRedis(services, key), nil })
}

func counterOf[C limit.Counter](r *steps.Ref[C]) func(*exchange.Exchange) limit.Counter {
	return func(x *exchange.Exchange) limit.Counter { return r.MustGet(x) }
}

// newCounter counts on this replica if sharing is nil.
func newCounter(sharing *filterspec.Sharing, site *steps.Site) (*counter, error) {
	services := site.Services
	if sharing == nil {
		return &counter{services: services, get: counterOf(steps.ShareZero[limit.Windows](site))}, nil
	}
	server := cmp.Or(sharing.Redis, site.LimitStore)
	if server == nil {
		return nil, errors.New("the cluster policy needs a store; set policy to redis, or have an administrator set --rate-limit-store")
	}
	c := &counter{services: services}
	if sharing.FaultTolerant {
		c.fallback = steps.ShareZero[limit.Windows](site)
	}
	key := redisKey{Redis: *server, administrators: sharing.Redis == nil, hasFallback: sharing.FaultTolerant, syncEvery: sharing.SyncEvery}
	if key.syncEvery == 0 {
		c.get = counterOf(shareRedis(site, key))
		return c, nil
	}
	c.get = counterOf(steps.Share(site, key, func(ctx context.Context) (*limit.Synced, error) {
		return limit.NewSynced(ctx, connectRedis(services, key), key.syncEvery, func(err error) { storeFailed(services, &exchange.Exchange{}, err) }), nil
	}))
	return c, nil
}

func storeFailed(s *steps.Services, x *exchange.Exchange, err error) {
	s.LimitStoreErrors.Inc()
	s.Backends.LogDependencyFailure(x, "the rate limit's Redis", err)
}

// take counts on this replica while Redis fails, if it may, so that an outage neither lifts the limit nor stops traffic.
func (c *counter) take(x *exchange.Exchange, usage limit.Usage) (left limit.Counts, ok bool, err error) {
	left, ok, err = c.get(x).Take(usage)
	if err == nil {
		return left, ok, nil
	}
	storeFailed(c.services, x, err)
	if c.fallback == nil {
		return left, false, err
	}
	return c.fallback.MustGet(x).Take(usage)
}

func cannotCount(x *exchange.Exchange) *message.Response {
	x.NoteCause(exchange.DependencyFailed)
	return answer.Message(x, http.StatusInternalServerError, "An unexpected error occurred")
}

// callerOf says whose count a request adds to.
func callerOf(l *filterspec.RateLimit, attachment steps.Attachment, x *exchange.Exchange) limit.Caller {
	caller := limit.Caller{ID: l.ID, Per: l.Per}
	if l.PerAttachment && attachment == steps.OnRoute {
		caller.Route = steps.RouteName(x)
	}
	if l.PerAttachment && attachment == steps.OnService {
		caller.Service = steps.ServiceName(x)
	}
	switch {
	case l.By == filterspec.ByConsumer && x.Consumer != nil:
		caller.Realm, caller.Name = x.Consumer.Realm(), x.ConsumerID
	case (l.By == filterspec.ByConsumer || l.By == filterspec.ByCredential) && x.Credential != nil:
		caller.Realm, caller.Name = x.Namespace(), x.Credential.Type+" "+x.Credential.Key
		if x.Consumer != nil {
			caller.Realm = x.Consumer.Realm()
		}
	case l.By == filterspec.ByService:
		caller.Name = steps.ServiceName(x)
	case l.By == filterspec.ByHeader:
		if values := payload.SentValues(x, l.Name); len(values) > 0 {
			caller.Name = values[0]
		}
	case l.By == filterspec.ByPath && x.Path == l.Name:
		caller.Name = l.Name
	case l.By == filterspec.ByConsumerGroup && x.Consumer != nil:
		plugins := x.Consumer.Spec().Plugins
		if at := slices.IndexFunc(plugins, func(p routing.Plugin) bool { return p.Ref == l.ID }); at >= 0 {
			caller.Realm, caller.Name = x.Consumer.Realm(), plugins[at].Group
		}
	}
	if caller.Name == "" {
		caller.Address = x.Client
	}
	return caller
}

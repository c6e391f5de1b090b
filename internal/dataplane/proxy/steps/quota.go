package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// counter is a step's way to the counts of its quotas, wherever they are kept.
type counter struct {
	services *Services
	get      func(*exchange.Exchange) limit.Counter
	// fallback counts while Redis fails. It is nil if requests are to be refused then.
	fallback *ref[*limit.Windows]
}

// redisKey is all that connections depend on.
type redisKey struct {
	routing.Redis
	administrators bool
	hasFallback    bool
	syncEvery      time.Duration
}

func (s *Services) connect(key redisKey) *limit.Redis {
	var secure *upstream.TLS
	if key.TLS {
		secure = s.clientTLS(key.Verify).WithServerName(key.ServerName)
	}
	server := limit.NewRedis(&key.Redis, s.dialer("tcp", key.Address, secure, key.administrators))
	if key.hasFallback {
		server.GiveUpEarly()
	}
	return server
}

func shareRedis(site *Site, key redisKey) *ref[*limit.Redis] {
	services := site.Services
	return share(site, key, func(context.Context) (*limit.Redis, error) { return services.connect(key), nil })
}

func counterOf[C limit.Counter](r *ref[C]) func(*exchange.Exchange) limit.Counter {
	return func(x *exchange.Exchange) limit.Counter { return r.must(x) }
}

// newCounter counts on this replica if sharing is nil.
func newCounter(sharing *routing.Sharing, site *Site) (*counter, error) {
	services := site.Services
	if sharing == nil {
		return &counter{services: services, get: counterOf(shareZero[limit.Windows](site))}, nil
	}
	server := cmp.Or(sharing.Redis, site.LimitStore)
	if server == nil {
		return nil, errors.New("the cluster policy needs a store; set policy to redis, or have an administrator set --rate-limit-store")
	}
	c := &counter{services: services}
	if sharing.FaultTolerant {
		c.fallback = shareZero[limit.Windows](site)
	}
	key := redisKey{Redis: *server, administrators: sharing.Redis == nil, hasFallback: sharing.FaultTolerant, syncEvery: sharing.SyncEvery}
	if key.syncEvery == 0 {
		c.get = counterOf(shareRedis(site, key))
		return c, nil
	}
	c.get = counterOf(share(site, key, func(ctx context.Context) (*limit.Synced, error) {
		return limit.NewSynced(ctx, services.connect(key), key.syncEvery, func(err error) { services.storeFailed(&exchange.Exchange{}, err) }), nil
	}))
	return c, nil
}

func (s *Services) storeFailed(x *exchange.Exchange, err error) {
	s.LimitStoreErrors.Inc()
	s.Backends.LogFailure(x, fmt.Errorf("the rate limit's Redis: %w", err))
}

// take counts on this replica while Redis fails, if it may, so that an outage neither lifts the limit nor stops traffic.
func (c *counter) take(x *exchange.Exchange, usage limit.Usage) (left limit.Counts, ok bool, err error) {
	left, ok, err = c.get(x).Take(usage)
	if err == nil {
		return left, ok, nil
	}
	c.services.storeFailed(x, err)
	if c.fallback == nil {
		return left, false, err
	}
	return c.fallback.must(x).Take(usage)
}

func cannotCount(x *exchange.Exchange) *http.Response {
	return answer.Message(x, http.StatusInternalServerError, "An unexpected error occurred")
}

// callerOf says whose count a request adds to.
func callerOf(l *routing.RateLimit, x *exchange.Exchange) limit.Caller {
	caller := limit.Caller{ID: l.ID, Per: l.Per}
	if l.PerRoute {
		caller.Route = routeName(x)
	}
	if l.PerService {
		caller.Service = serviceName(x)
	}
	switch {
	case l.By == routing.ByConsumer && x.Consumer != nil:
		caller.Realm, caller.Name = x.Consumer.Realm(), x.ConsumerID
	case (l.By == routing.ByConsumer || l.By == routing.ByCredential) && x.Credential != nil:
		if caller.Realm, caller.Name = x.Namespace(), x.Credential.Type+" "+x.Credential.Key; x.Consumer != nil {
			caller.Realm = x.Consumer.Realm()
		}
	case l.By == routing.ByService:
		caller.Name = serviceName(x)
	case l.By == routing.ByHeader:
		if values := sentValues(x, l.Name); len(values) > 0 {
			caller.Name = values[0]
		}
	case l.By == routing.ByPath && x.Path == l.Name:
		caller.Name = l.Name
	case l.By == routing.ByConsumerGroup && x.Consumer != nil:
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

package limit

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// redisConnections is the most for one server.
const redisConnections = 32

// The library would write each failure to standard error. Callers log and count them.
var silenceLibrary = sync.OnceFunc(logging.Disable)

// Redis keeps counters that replicas share.
type Redis struct {
	client    redis.UniversalClient
	isCluster bool
	timeout   time.Duration
	breaker   breaker
}

// NewRedis connects when it is first used. dial also starts any TLS.
func NewRedis(spec *filterspec.Redis, dial func(ctx context.Context, address string) (net.Conn, error)) *Redis {
	silenceLibrary()
	// Only an administrator can name these, whose replies list servers.
	hasTopology := spec.Cluster || spec.SentinelMaster != ""
	options := &redis.UniversalOptions{
		Addrs:            append([]string{spec.Address}, strings.Fields(spec.OtherAddresses)...),
		IsClusterMode:    spec.Cluster,
		MasterName:       spec.SentinelMaster,
		SentinelPassword: spec.SentinelPassword,
		Username:         spec.Username,
		Password:         spec.Password,
		DB:               spec.Database,
		Dialer: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			if err != nil || hasTopology {
				return conn, err
			}
			return &shortReplies{Conn: conn}, nil
		},

		DialTimeout:           spec.Timeout,
		ReadTimeout:           spec.Timeout,
		WriteTimeout:          spec.Timeout,
		ContextTimeoutEnabled: true,
		DialerRetries:         1,
		MaxRetries:            -1,
		PoolSize:              redisConnections,
		MaxActiveConns:        redisConnections,
		ConnMaxIdleTime:       time.Minute,
		ReadBufferSize:        4 << 10,
		WriteBufferSize:       4 << 10,

		// Any server that speaks Redis 5's commands will do.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	return &Redis{
		client:    redis.NewUniversalClient(options),
		isCluster: spec.Cluster,
		timeout:   spec.Timeout,
		breaker:   breaker{patience: spec.Timeout},
	}
}

// GiveUpEarly has requests stop joining those that already wait for a silent server. It is for callers that can count elsewhere.
func (r *Redis) GiveUpEarly() { r.breaker.patience = r.timeout / 4 }

// Close implements io.Closer.
func (r *Redis) Close() error { return r.client.Close() }

// with sends again for as long as it meets connections that are of no more use, since a new one may reach the server's successor.
func (r *Redis) with(send func(context.Context) error) error {
	if !r.breaker.begin() {
		return errSilent
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	err := send(ctx)
	for tries := 0; tries < redisConnections && endsConnection(err); tries++ {
		err = send(ctx)
	}
	timedOut := err != nil && time.Since(began) >= r.timeout
	r.breaker.end(timedOut)
	return err
}

// endsConnection is true for a server that has restarted, or is no longer the primary. The library has then closed the connection.
func endsConnection(err error) bool {
	if err == nil {
		return false
	}
	return redis.IsReadOnlyError(err) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// keyOf starts the names of a caller's counters. In a cluster, the braces keep them on one node, as a script needs.
func (r *Redis) keyOf(caller *Caller) string {
	const prefix = "signalbox:limit:"
	if r.isCluster {
		return prefix + "{" + caller.digest() + "}"
	}
	return prefix + caller.digest()
}

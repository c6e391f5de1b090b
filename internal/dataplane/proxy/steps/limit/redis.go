package limit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

const redisConnections = 32

// Redis keeps counters that replicas share.
type Redis struct {
	pool    *redis.Pool
	timeout time.Duration
	breaker breaker
	// refusedAt is when the server last refused a command, in Unix nanoseconds. Connections that were idle then are not used again.
	refusedAt atomic.Int64
}

// NewRedis connects when it is first used. dial also starts any TLS.
func NewRedis(spec *filterspec.Redis, dial func(context.Context) (net.Conn, error)) *Redis {
	options := []redis.DialOption{
		redis.DialUsername(spec.Username), redis.DialPassword(spec.Password), redis.DialDatabase(spec.Database),
		redis.DialReadTimeout(spec.Timeout), redis.DialWriteTimeout(spec.Timeout),
		redis.DialContextFunc(func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if err != nil {
				return nil, err
			}
			return &shortReplies{Conn: conn}, nil
		}),
	}
	r := &Redis{timeout: spec.Timeout, breaker: breaker{patience: spec.Timeout}}
	r.pool = &redis.Pool{
		MaxIdle: redisConnections, MaxActive: redisConnections, Wait: true, IdleTimeout: time.Minute,
		DialContext: func(ctx context.Context) (redis.Conn, error) {
			return redis.DialContext(ctx, "tcp", spec.Address, options...)
		},
		TestOnBorrow: r.checkIdle,
	}
	return r
}

// GiveUpEarly has requests stop joining those that already wait for a silent server. It is for callers that can count elsewhere.
func (r *Redis) GiveUpEarly() { r.breaker.patience = r.timeout / 4 }

var errRefusedEarlier = errors.New("the server has refused a command since this connection was last used")

func (r *Redis) checkIdle(conn redis.Conn, idleSince time.Time) error {
	if idleSince.UnixNano() <= r.refusedAt.Load() {
		return errRefusedEarlier
	}
	if time.Since(idleSince) < time.Second {
		return nil
	}
	_, err := conn.Do("PING")
	return err
}

// Close implements io.Closer.
func (r *Redis) Close() error { return r.pool.Close() }

// with tries once more after a refusal, such as a demoted primary's, since a new connection may reach its successor.
func (r *Redis) with(use func(redis.Conn) error) error {
	if !r.breaker.begin() {
		return errSilent
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	err := r.try(ctx, use)
	if isRefusal(err) {
		err = r.try(ctx, use)
	}
	timedOut := err != nil && ctx.Err() != nil
	r.breaker.end(timedOut)
	return err
}

func (r *Redis) try(ctx context.Context, use func(redis.Conn) error) error {
	conn, err := r.pool.GetContext(ctx)
	if err != nil {
		return err
	}
	err = use(conn)
	_ = conn.Close()
	if isRefusal(err) {
		r.refusedAt.Store(time.Now().UnixNano())
	}
	return err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	return refused
}

// window is a caller's counter for one period.
type window struct {
	period Period
	name   string
	end    int64
}

// lifetime is in seconds. It leaves room for replicas whose clocks differ.
func (w window) lifetime(now time.Time) int64 { return max(w.end-now.Unix(), 0) + 10 }

func (u *Usage) windows() (list []window) {
	name := u.storedName()
	for period, limit := range u.Limits {
		if limit > 0 {
			end := Period(period).End(u.Now).Unix()
			list = append(list, window{Period(period), fmt.Sprintf("%s:%d:%d", name, period, end), end})
		}
	}
	return list
}

// takeScript checks and counts in one step, which makes a limit exact. It returns the counts as it found them.
var takeScript = redis.NewScript(-1, `
local amount, used, fits = tonumber(ARGV[1]), {}, true
for i, key in ipairs(KEYS) do
  used[i] = tonumber(redis.call('GET', key) or 0)
  fits = fits and (ARGV[2] == '1' or used[i] + amount <= tonumber(ARGV[2*i + 1]))
end
if fits and amount ~= 0 then
  for i, key in ipairs(KEYS) do
    redis.call('INCRBY', key, ARGV[1])
    redis.call('EXPIRE', key, ARGV[2*i + 2])
  end
end
return used`)

// Take implements [Counter].
func (r *Redis) Take(u Usage) (left Counts, ok bool, err error) {
	used, err := r.take(&u, u.windows(), u.Amount)
	left, ok = u.settle(&used)
	return left, ok, err
}

func (r *Redis) take(u *Usage, windows []window, amount int64) (before Counts, err error) {
	args := redis.Args{len(windows)}
	for _, w := range windows {
		args = append(args, w.name)
	}
	args = append(args, amount, u.Force)
	for _, w := range windows {
		args = append(args, u.Limits[w.period], w.lifetime(u.Now))
	}
	err = r.with(func(conn redis.Conn) error {
		counts, err := redis.Int64s(takeScript.Do(conn, args...))
		if err == nil && len(counts) != len(windows) {
			return errLongReply
		}
		for i, count := range counts {
			before[windows[i].period] = count
		}
		return err
	})
	return before, err
}

// bucketScript is [Buckets.Take] in microseconds, by the server's clock.
var bucketScript = redis.NewScript(1, `
local time = redis.call('TIME')
local now, interval = time[1] * 1e6 + time[2], tonumber(ARGV[1])
local full = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now)
if full - now > interval * tonumber(ARGV[2]) then return 0 end
full = full + interval
redis.call('SET', KEYS[1], string.format('%.0f', full), 'PX', math.ceil((full - now) / 1000) + 1)
return 1`)

// TakeToken is [Buckets.Take] for a bucket that replicas share.
func (r *Redis) TakeToken(caller *Caller, interval time.Duration, burst int) (ok bool, err error) {
	err = r.with(func(conn redis.Conn) (err error) {
		ok, err = redis.Bool(bucketScript.Do(conn, caller.storedName(), interval.Microseconds(), burst))
		return err
	})
	return ok, err
}

var errLongReply = errors.New("the reply is not one that Redis gives to this command")

// shortReplies keeps a server that a tenant names from using up the proxy's memory: the
// client allocates whatever length a reply announces. Real replies here are a few numbers.
type shortReplies struct {
	net.Conn
	// left is what the server may still send before the next command.
	left int
	// digits counts those of a length, and is zero outside one.
	digits int
}

func (c *shortReplies) Write(p []byte) (int, error) {
	c.left = 8 << 10
	return c.Conn.Write(p)
}

func (c *shortReplies) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for _, b := range p[:n] {
		switch {
		case b == '*' || b == '$':
			c.digits = 1
		case c.digits > 0 && b >= '0' && b <= '9':
			c.digits++
		default:
			c.digits = 0
		}
		if c.left--; c.left < 0 || c.digits > 3 {
			return 0, errLongReply
		}
	}
	return n, err
}

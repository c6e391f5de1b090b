package limit

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// window is a caller's counter for one period.
type window struct {
	period Period
	name   string
	end    int64
}

// lifetime is in seconds. It leaves room for replicas whose clocks differ.
func (w window) lifetime(now time.Time) int64 { return max(w.end-now.Unix(), 0) + 10 }

func (r *Redis) windowsOf(u *Usage) (list []window) {
	key := r.keyOf(&u.Caller)
	for period, limit := range u.Limits {
		if limit > 0 {
			end := Period(period).End(u.Now).Unix()
			list = append(list, window{period: Period(period), name: fmt.Sprintf("%s:%d:%d", key, period, end), end: end})
		}
	}
	return list
}

// takeScript checks and counts in one step, which makes a limit exact. It returns the counts as it found them.
var takeScript = redis.NewScript(`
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
	used, err := r.take(&u, r.windowsOf(&u), u.Amount)
	left, ok = u.settle(&used)
	return left, ok, err
}

func (r *Redis) take(u *Usage, windows []window, amount int64) (before Counts, err error) {
	var keys []string
	args := []any{amount, u.Force}
	for _, w := range windows {
		keys = append(keys, w.name)
		args = append(args, u.Limits[w.period], w.lifetime(u.Now))
	}
	err = r.with(func(ctx context.Context) error {
		counts, err := takeScript.Run(ctx, r.client, keys, args...).Int64Slice()
		if err != nil {
			return err
		}
		if len(counts) != len(windows) {
			return errLongReply
		}
		for i, count := range counts {
			before[windows[i].period] = count
		}
		return nil
	})
	return before, err
}

// bucketScript is [Buckets.Take] in microseconds, by the server's clock.
var bucketScript = redis.NewScript(`
local time = redis.call('TIME')
local now, interval = time[1] * 1e6 + time[2], tonumber(ARGV[1])
local full = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now)
if full - now > interval * tonumber(ARGV[2]) then return 0 end
full = full + interval
redis.call('SET', KEYS[1], string.format('%.0f', full), 'PX', math.ceil((full - now) / 1000) + 1)
return 1`)

// TakeToken is [Buckets.Take] for a bucket that replicas share.
func (r *Redis) TakeToken(caller *Caller, interval time.Duration, burst int) (ok bool, err error) {
	err = r.with(func(ctx context.Context) (err error) {
		ok, err = bucketScript.Run(ctx, r.client, []string{r.keyOf(caller)}, interval.Microseconds(), burst).Bool()
		return err
	})
	return ok, err
}

package limit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
)

const (
	// maxSynced bounds the counters that are kept between syncs. Further callers ask the server each time.
	maxSynced = 20_000
	syncBatch = 200
)

// Synced counts on this replica, and settles with Redis at intervals. Replicas together may pass a limit by what they admit in one interval.
type Synced struct {
	redis  *Redis
	failed func(error)
	stop   context.CancelFunc
	done   chan struct{}

	mu     sync.Mutex
	counts map[window]*syncedCount
}

// syncedCount is what the server last said, and what it has not been told.
type syncedCount struct{ stored, pending int64 }

// NewSynced takes over the connections. failed is told of each sync that fails.
func NewSynced(ctx context.Context, server *Redis, every time.Duration, failed func(error)) *Synced {
	s := &Synced{redis: server, failed: failed, done: make(chan struct{}), counts: map[window]*syncedCount{}}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		for running := true; running; s.sync() {
			running = shared.Pause(ctx, every)
		}
	}()
	return s
}

// Close settles once more.
func (s *Synced) Close() error {
	s.stop()
	<-s.done
	return s.redis.Close()
}

// Take implements [Counter].
func (s *Synced) Take(u Usage) (left Counts, ok bool, err error) {
	windows := s.redis.windowsOf(&u)
	s.mu.Lock()
	var stored Counts
	if slices.ContainsFunc(windows, func(w window) bool { return s.counts[w] == nil }) {
		full := len(s.counts) >= maxSynced
		s.mu.Unlock()
		if full {
			return s.redis.Take(u)
		}
		stored, err = s.redis.take(&u, windows, 0)
		if err != nil {
			return left, false, err
		}
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	var used Counts
	for _, w := range windows {
		if s.counts[w] == nil {
			s.counts[w] = &syncedCount{stored: stored[w.period]}
		}
		used[w.period] = s.counts[w].stored + s.counts[w].pending
	}
	left, ok = u.settle(&used)
	if ok {
		for _, w := range windows {
			s.counts[w].pending += u.Amount
		}
	}
	return left, ok, nil
}

type increment struct {
	window
	amount int64
}

// sync forgets idle counters, so that their next request reads what other replicas have added.
func (s *Synced) sync() {
	var increments []increment
	now := time.Now()
	s.mu.Lock()
	for w, count := range s.counts {
		if count.pending == 0 || w.end < now.Unix() {
			delete(s.counts, w)
		} else {
			increments = append(increments, increment{w, count.pending})
		}
	}
	s.mu.Unlock()
	for batch := range slices.Chunk(increments, syncBatch) {
		if err := s.redis.with(func(ctx context.Context) error { return s.send(ctx, batch, now) }); err != nil {
			s.failed(err)
			return
		}
	}
}

func (s *Synced) send(ctx context.Context, batch []increment, now time.Time) error {
	commands := s.redis.client.Pipeline()
	totals := make([]*redis.IntCmd, len(batch))
	for at, i := range batch {
		totals[at] = commands.IncrBy(ctx, i.name, i.amount)
		commands.Expire(ctx, i.name, time.Duration(i.lifetime(now))*time.Second)
	}
	if _, err := commands.Exec(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, i := range batch {
		count := s.counts[i.window]
		count.stored = totals[at].Val()
		count.pending -= i.amount
	}
	return nil
}

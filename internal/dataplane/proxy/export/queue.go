// Package export carries logs, metrics and spans to collectors, without ever holding up a request.
package export

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

const (
	// totalBytes bounds all queues together, and queueBytes each.
	totalBytes, queueBytes = 32 << 20, 8 << 20
	// A queue that holds less than shortQueue still finds room when dead collectors have taken their share.
	shortQueue = 256 << 10
	// entryCost is what an entry takes beyond its bytes.
	entryCost = 48
	// closingTime is how long a queue that is closed has to send what it holds.
	closingTime = 2 * time.Second
)

// Queues is what all queues of a process share. It is a prometheus.Collector of their drops.
type Queues struct {
	*prometheus.CounterVec
	memory *budget.Bytes
	log    logr.Logger
}

// NewQueues starts no goroutine.
func NewQueues(log logr.Logger) *Queues {
	dropped := prometheus.CounterOpts{Name: "signalbox_proxy_export_dropped_total", Help: "Log entries, metrics and spans that never reached their collector."}
	return &Queues{prometheus.NewCounterVec(dropped, []string{"exporter", "reason"}), budget.NewBytes(totalBytes), log}
}

// Sink is a collector. One goroutine uses it.
type Sink interface {
	Send(ctx context.Context, batch [][]byte) error
	io.Closer
}

// Queue sends entries in the background, and drops the oldest when it is full.
type Queue struct {
	all      *Queues
	exporter string
	limits   filterspec.QueueLimits
	sink     Sink
	failures rate.Sometimes

	wake, done chan struct{}
	closing    <-chan struct{}
	close      context.CancelFunc

	mu      sync.Mutex
	entries []entry
	bytes   int
}

// entry is one log entry, metric or span, with the namespace whose share of the memory it takes.
type entry struct {
	data  []byte
	owner budget.Owner
}

func (e entry) cost() int64 { return int64(len(e.data) + entryCost) }

// Start returns a queue, which the caller must close. It stops taking entries when proxy ends. exporter labels its drops.
func (all *Queues) Start(proxy context.Context, exporter string, limits filterspec.QueueLimits, sink Sink) *Queue {
	limits.MaxBytes = min(cmp.Or(limits.MaxBytes, queueBytes), queueBytes)
	q := &Queue{
		all: all, exporter: exporter, limits: limits, sink: sink, failures: rate.Sometimes{Interval: time.Minute},
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	sending, abandon := context.WithCancel(context.WithoutCancel(proxy))
	var open context.Context
	open, q.close = context.WithCancel(proxy)
	q.closing = open.Done()
	context.AfterFunc(open, func() { time.AfterFunc(closingTime, abandon) })
	go q.run(sending)
	return q
}

// Add never waits. The queue keeps the entry.
func (q *Queue) Add(namespace string, data []byte) {
	added := entry{data: data, owner: budget.OwnerOf(namespace, netip.Addr{})}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-q.closing:
		q.drop("closed", 1)
		return
	default:
	}
	for len(q.entries) >= q.limits.MaxEntries || q.bytes+len(data) > q.limits.MaxBytes || !q.all.memory.Take(added.owner, added.cost(), q.priority()) {
		q.drop("full", 1)
		if len(q.entries) == 0 || len(data) > q.limits.MaxBytes {
			return
		}
		q.release(q.remove(1))
	}
	q.entries, q.bytes = append(q.entries, added), q.bytes+len(data)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *Queue) priority() budget.Priority {
	if q.bytes < shortQueue {
		return budget.High
	}
	return budget.Low
}

func (q *Queue) drop(reason string, entries int) {
	q.all.WithLabelValues(q.exporter, reason).Add(float64(entries))
}

// remove takes up to count of the oldest entries. The caller holds the lock.
func (q *Queue) remove(count int) []entry {
	count = min(count, len(q.entries))
	batch := slices.Clone(q.entries[:count])
	clear(q.entries[:count])
	q.entries = q.entries[count:]
	for _, removed := range batch {
		q.bytes -= len(removed.data)
	}
	return batch
}

func (q *Queue) release(batch []entry) {
	for _, sent := range batch {
		q.all.memory.Return(sent.owner, sent.cost())
	}
}

// Close sends what it can in a short time.
func (q *Queue) Close() error {
	q.close()
	<-q.done
	return q.sink.Close()
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.done)
	for q.await(1, nil) {
		if q.length() < q.limits.BatchSize && q.limits.BatchDelay > 0 {
			q.await(q.limits.BatchSize, time.After(q.limits.BatchDelay))
		}
		q.mu.Lock()
		batch := q.remove(q.limits.BatchSize)
		q.mu.Unlock()
		if err := q.send(ctx, batch); err != nil {
			q.drop("failed", len(batch))
		}
		q.release(batch)
	}
}

func (q *Queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries)
}

// await reports whether the queue has that many entries. It stops waiting at the deadline, and when the queue closes.
func (q *Queue) await(entries int, deadline <-chan time.Time) bool {
	for q.length() < entries {
		select {
		case <-q.wake:
		case <-deadline:
			return false
		case <-q.closing:
			return q.length() >= entries
		}
	}
	return true
}

func (q *Queue) send(ctx context.Context, entries []entry) error {
	batch := make([][]byte, len(entries))
	for i := range entries {
		batch[i] = entries[i].data
	}
	giveUp := time.Now().Add(q.limits.RetryFor)
	for pause := q.limits.FirstPause; ctx.Err() == nil; pause = min(2*pause, q.limits.MaxPause) {
		err := q.sink.Send(ctx, batch)
		if err == nil {
			return nil
		}
		q.failures.Do(func() { q.all.log.Info("A collector failed", "exporter", q.exporter, "error", err.Error()) })
		wait := pause
		if busy, ok := errors.AsType[*busyError](err); ok {
			wait = max(wait, busy.wait)
		}
		if errors.Is(err, errRefused) || !time.Now().Add(wait).Before(giveUp) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-q.closing:
			return err
		}
	}
	return ctx.Err()
}

package observe

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

var durationBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// counters are those of one route, or of one backend of an object.
type counters struct {
	classes        [5]atomic.Uint64
	buckets        [len(durationBounds) + 1]atomic.Uint64
	micros         atomic.Int64
	received, sent atomic.Int64

	// causes has an entry for each that has occurred. Both of its parts come from short lists.
	mu     sync.Mutex
	causes map[causeKey]uint64
}

type causeKey struct {
	cause exchange.Cause
	step  string
}

// Record implements [exchange.Meter].
func (c *counters) Record(x *exchange.Exchange) {
	c.classes[min(max(x.Status/100, 1), len(c.classes))-1].Add(1)
	bucket := 0
	for bucket < len(durationBounds) && x.Took > durationBounds[bucket] {
		bucket++
	}
	c.buckets[bucket].Add(1)
	c.micros.Add(x.Took.Microseconds())
	if x.Received > 0 {
		c.received.Add(x.Received)
	}
	c.sent.Add(x.Sent)
	if x.Cause != exchange.NoCause {
		c.countCause(causeKey{x.Cause, x.Step})
	}
}

func (c *counters) countCause(key causeKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.causes == nil {
		c.causes = map[causeKey]uint64{}
	}
	c.causes[key]++
}

// counterDescs describe the series of counters. Those that are nil are left out.
type counterDescs struct{ requests, duration, bytes, causes *prometheus.Desc }

func (c *counters) collect(out chan<- prometheus.Metric, descs *counterDescs, labels []string) {
	counter := func(desc *prometheus.Desc, value float64, more ...string) {
		if desc != nil {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, slices.Concat(labels, more)...)
		}
	}
	for class := range c.classes {
		if count := c.classes[class].Load(); count > 0 || class > 0 {
			counter(descs.requests, float64(count), strconv.Itoa(class+1)+"xx")
		}
	}
	counter(descs.bytes, float64(c.received.Load()), "received")
	counter(descs.bytes, float64(c.sent.Load()), "sent")

	c.mu.Lock()
	causes := maps.Clone(c.causes)
	c.mu.Unlock()
	for key, count := range causes {
		counter(descs.causes, float64(count), key.cause.String(), strings.ToValidUTF8(key.step, "?"))
	}

	var total uint64
	buckets := make(map[float64]uint64, len(durationBounds))
	for i, bound := range durationBounds {
		total += c.buckets[i].Load()
		buckets[bound.Seconds()] = total
	}
	total += c.buckets[len(durationBounds)].Load()
	out <- prometheus.MustNewConstHistogram(descs.duration, total, float64(c.micros.Load())/1e6, buckets, labels...)
}

package plugin

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// plainQueue is for the plugins that have no settings for theirs. Kong tries their entries once.
var plainQueue = filterspec.QueueLimits{MaxEntries: 10_000, BatchSize: 100, RetryFor: time.Second, FirstPause: 10 * time.Millisecond, MaxPause: time.Second}

// queue reads config.queue, and the older fields for the size and delay of a batch.
func queue(outer *settings, batchSize int64, olderSize, olderDelay string) filterspec.QueueLimits {
	s := outer.object("queue")
	s.inherit("max_batch_size", outer, olderSize)
	s.inherit("max_coalescing_delay", outer, olderDelay)
	s.number("concurrency_limit", 1, -1, 1)
	outer.ignore("retry_count")
	return filterspec.QueueLimits{
		MaxEntries: int(s.number("max_entries", 10_000, 1, 1_000_000)), MaxBytes: int(s.number("max_bytes", 0, 1, math.MaxInt32)),
		BatchSize: int(s.number("max_batch_size", batchSize, 1, 1_000_000)), BatchDelay: s.seconds("max_coalescing_delay", 1),
		RetryFor:   s.seconds("max_retry_time", 60),
		FirstPause: max(s.seconds("initial_retry_delay", 0.01), time.Millisecond), MaxPause: max(s.seconds("max_retry_delay", 60), time.Millisecond),
	}
}

// httpCollector takes a user and password in the URL for basic authentication.
func httpCollector(s *settings, exporter, field, endpoint, contentType string, header http.Header) filterspec.Collector {
	address := s.serverURL(field, endpoint)
	if address.User != nil {
		if header.Get("Authorization") != "" {
			s.fault("headers", "cannot have Authorization beside a user in config.%s", field)
		}
		password, _ := address.User.Password()
		(&http.Request{Header: header}).SetBasicAuth(address.User.Username(), password)
		address.User = nil
	}
	header.Set("Content-Type", contentType)
	var lines strings.Builder
	_ = header.Write(&lines) // A Builder takes every write.
	return filterspec.Collector{Exporter: exporter, Via: filterspec.ViaHTTP, Address: address.String(), Method: http.MethodPost, Header: lines.String()}
}

func collectorHeaders(s *settings) http.Header {
	header := http.Header{}
	written := read[map[string]string](s, "headers", nil, "an object of strings")
	for _, name := range slices.Sorted(maps.Keys(written)) {
		value := strings.TrimSpace(s.resolve("headers", written[name], anyText))
		name = http.CanonicalHeaderKey(name)
		switch {
		case name == "Host" || name == "Content-Type" || routing.IsFraming(name) || routing.IsHopByHop(name):
			s.fault("headers", "cannot have %s", name)
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			s.fault("headers", "has an entry that is not a header")
		default:
			header.Set(name, value)
		}
	}
	return header
}

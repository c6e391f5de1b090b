// Package gcpace fits the garbage collector to a proxy, whose heap is a lasting
// routing table plus short-lived requests. Go's default, to let the heap double,
// collects a small table too often and lets a large one take too much room.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The heap may grow between collections by leastPercent, or by leastRoom if that is more.
	leastPercent = 50
	leastRoom    = 12 << 20
	// The runtime scales its smallest heap of 4 MiB by the percentage too.
	mostPercent = 100 * leastRoom / (4 << 20)
)

// Start adjusts the collector after each cycle from now on. It does nothing,
// and reports false, if the user has set GOGC or GOMEMLIMIT.
func Start() bool {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return false
	}
	adjust([]metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}})
	return true
}

// adjust takes the sizes whose sum the runtime applies the percentage to.
func adjust(sizes []metrics.Sample) {
	metrics.Read(sizes)
	var base uint64
	for _, size := range sizes {
		base += size.Value.Uint64()
	}
	debug.SetGCPercent(percentFor(base))
	// The next cycle frees this object. One without pointers might be batched with others that live on.
	runtime.AddCleanup(new(*byte), adjust, sizes)
}

func percentFor(base uint64) int {
	return int(min(max(100*leastRoom/max(base, 1), leastPercent), mostPercent))
}

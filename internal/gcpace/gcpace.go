// Package gcpace fits the garbage collector to a proxy, whose heap is a lasting
// routing table plus short-lived requests. Room for garbage saves CPU time only
// while garbage comes fast, so the heap gets little until it does.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// pace lets the heap grow between collections by a percentage, or by some bytes if that is more.
type pace struct{ percent, bytes uint64 }

var (
	quiet = pace{15, 3 << 20}
	busy  = pace{50, 32 << 20}
)

const (
	// The pace turns busy with busyCycles collections within a window, and quiet after a window without any.
	busyCycles = 16
	window     = time.Minute
	// smallestHeap is the runtime's, which it scales by the percentage too.
	smallestHeap = 4 << 20
)

// percentFor takes the size that the runtime applies the percentage to.
func (p pace) percentFor(base uint64) int {
	return int(max(p.percent, 100*p.bytes/max(base, smallestHeap)))
}

// pacer chooses the pace from the times of collections.
type pacer struct {
	pace   pace
	cycles [busyCycles]time.Time
}

func (p *pacer) collected(now time.Time) {
	last := p.cycles[busyCycles-1]
	copy(p.cycles[:], p.cycles[1:])
	p.cycles[busyCycles-1] = now
	switch {
	case now.Sub(last) > window:
		p.pace = quiet
	case now.Sub(p.cycles[0]) <= window:
		p.pace = busy
	}
}

// Start adjusts the collector after each cycle from now on. Cycles count once ready reports
// true, since a start's burst says nothing about traffic. Start does nothing, and reports
// false, if the user has set GOGC or GOMEMLIMIT.
func Start(ready func() bool) bool {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return false
	}
	p := &pacer{pace: quiet}
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	afterEachCycle(func() {
		if ready() {
			p.collected(time.Now())
		}
		metrics.Read(sizes)
		var base uint64
		for _, size := range sizes {
			base += size.Value.Uint64()
		}
		debug.SetGCPercent(p.pace.percentFor(base))
	})
	return true
}

// afterEachCycle also calls the function at once.
func afterEachCycle(call func()) {
	call()
	// The next cycle frees this object. One without pointers might be batched with others that live on.
	runtime.AddCleanup(new(*byte), afterEachCycle, call)
}

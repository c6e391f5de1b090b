package listen

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
)

const (
	// One idle connection stays open for each idleShare bytes of the memory limit. With its garbage, it takes about a third of that.
	idleShare = 80 << 10
	// Memory is short above shortPercent of the limit. The rest is for the program's text and the kernel's socket buffers.
	shortPercent = 80
	// A load of fewer connections and requests than minShedLoad is not what fills the memory, and is left alone.
	minShedLoad = 128

	memoryCheckInterval = 50 * time.Millisecond
)

var (
	errMemoryShort = errors.New("memory is short; add replicas, or raise the memory limit")

	epoch = time.Now()
)

// now is monotonic, and fits an atomic.
func now() int64 { return int64(time.Since(epoch)) }

// makeRoom reports whether a new connection may stay. It closes an idle one if there are too many. The lock is held.
func (s *connSet) makeRoom() bool {
	if s.memoryLimit == 0 {
		return true
	}
	if s.memoryShort.Load() || int64(len(s.open))-s.busy.Load() >= s.memoryLimit/idleShare {
		if c := s.longIdle(); c != nil {
			s.drop(c)
			return true
		}
	}
	return !s.memoryShort.Load()
}

// longIdle returns the longest idle of a sample, which spares requests the upkeep of an ordered list.
func (s *connSet) longIdle() (oldest *conn) {
	sampled, visited := 0, 0
	for c := range s.open {
		if c.busy.Load() == 0 {
			sampled++
			if oldest == nil || c.idleSince.Load() < oldest.idleSince.Load() {
				oldest = c
			}
		}
		visited++
		if sampled == 16 || visited == 256 {
			break
		}
	}
	return oldest
}

func (s *connSet) drop(c *conn) {
	delete(s.open, c)
	s.shed.Add(1)
	_ = c.closeSocket()
}

// watchMemory sheds connections for as long as memory is short, until ctx ends. inUse may be nil.
func (s *connSet) watchMemory(ctx context.Context, inUse func(collect bool) int64, log logr.Logger) {
	if inUse == nil {
		inUse = runtimeMemory
	}
	threshold := s.memoryLimit / 100 * shortPercent
	for shared.Pause(ctx, memoryCheckInterval) {
		short := inUse(false) > threshold && s.load() > minShedLoad && inUse(true) > threshold
		if s.memoryShort.Swap(short) != short && short {
			log.Error(errMemoryShort, "Closing connections")
		}
		if short {
			s.shedSome()
		}
	}
}

func runtimeMemory(collect bool) int64 {
	if collect {
		debug.FreeOSMemory()
	}
	samples := []runtimemetrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	runtimemetrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func (c *conn) load() int { return max(1, int(c.busy.Load())) }

func (s *connSet) load() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		total += c.load()
	}
	return total
}

// shedSome closes an eighth of the load, starting with the address that has the most. Of an address's
// connections, those with the most requests go first, then the idle ones, and last those with one request.
func (s *connSet) shedSome() {
	type candidate struct {
		*conn
		source netip.Addr
		busy   int32
		since  int64
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	candidates, loads, total := make([]candidate, 0, len(s.open)), map[netip.Addr]int{}, 0
	for c := range s.open {
		entry := candidate{conn: c, busy: c.busy.Load(), since: c.idleSince.Load()}
		if source := c.source.Load(); source != nil {
			entry.source = *source
		}
		candidates, total = append(candidates, entry), total+c.load()
		loads[entry.source] += c.load()
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(loads[b.source]-loads[a.source], int(max(b.busy, 1)-max(a.busy, 1)), int(a.busy-b.busy), cmp.Compare(a.since, b.since))
	})
	for closed := 0; closed < total/8 && len(candidates) > 0; candidates = candidates[1:] {
		closed += candidates[0].load()
		s.drop(candidates[0].conn)
	}
}

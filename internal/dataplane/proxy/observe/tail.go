package observe

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

const (
	// maxFollowers bounds what following can cost a replica.
	maxFollowers = 16
	// followerQueue is how many lines wait for a slow follower. Further ones are counted and dropped.
	followerQueue = 1000
	// maxFollowedLine keeps long paths and user agents from making that queue large.
	maxFollowedLine = 16 << 10
)

// Tail streams the lines of requests to whoever follows them. While nobody does, it costs a request one load.
type Tail struct {
	// followers is nil without any. It is replaced under mu.
	followers atomic.Pointer[[]*follower]
	mu        sync.Mutex
}

type follower struct {
	filter  TailFilter
	lines   chan []byte
	dropped atomic.Int64
}

// Run implements [pipeline.Step].
func (t *Tail) Run(x *exchange.Exchange) exchange.Result {
	if t.followers.Load() != nil {
		x.OnSent(t.send)
	}
	return exchange.Continue()
}

func (t *Tail) current() []*follower {
	if all := t.followers.Load(); all != nil {
		return *all
	}
	return nil
}

func (t *Tail) send(x *exchange.Exchange) {
	var line []byte
	for _, f := range t.current() {
		if !f.filter.matches(x) {
			continue
		}
		if line == nil {
			line = appendRequest(nil, x)
		}
		f.offer(line)
	}
}

func (f *follower) offer(line []byte) {
	if len(line) > maxFollowedLine {
		f.dropped.Add(1)
		return
	}
	select {
	case f.lines <- line:
	default:
		f.dropped.Add(1)
	}
}

func (t *Tail) add(f *follower) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.current()) >= maxFollowers {
		return false
	}
	t.followers.Store(new(append(slices.Clip(t.current()), f)))
	return true
}

func (t *Tail) remove(f *follower) {
	t.mu.Lock()
	defer t.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(t.current()), func(other *follower) bool { return other == f })
	if len(others) == 0 {
		t.followers.Store(nil)
	} else {
		t.followers.Store(&others)
	}
}

// ServeHTTP sends JSON lines until the caller leaves. The query is a [TailFilter]. It checks no permission, and so is served only on loopback.
func (t *Tail) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	filter, err := ParseTailFilter(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	f := &follower{filter: filter, lines: make(chan []byte, followerQueue)}
	if !t.add(f) {
		http.Error(w, fmt.Sprintf("%d others are following this replica; end one of them", maxFollowers), http.StatusTooManyRequests)
		return
	}
	defer t.remove(f)
	w.Header().Set("Content-Type", "application/x-ndjson")
	control := http.NewResponseController(w)
	for control.Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case line := <-f.lines:
			_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
			w.Write(line)
		}
		for len(f.lines) > 0 {
			w.Write(<-f.lines)
		}
		if dropped := f.dropped.Swap(0); dropped > 0 {
			w.Write(fmt.Appendf(nil, `{"msg":"dropped","count":%d}`+"\n", dropped))
		}
	}
}

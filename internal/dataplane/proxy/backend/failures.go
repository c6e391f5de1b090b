package backend

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

const (
	// failureWindow is how long further failures of one sort are only counted.
	failureWindow = 10 * time.Second
	// maxFailureSorts bounds the lines of one window. Further sorts are told apart only by their cause.
	maxFailureSorts = 200
)

// failureLog is throttled, since a dead backend fails as often as it is asked.
type failureLog struct {
	log logr.Logger

	mu sync.Mutex
	// leftOut has an entry for each sort that has been logged in this window.
	leftOut map[failureSort]int
	// timer is nil outside a window.
	timer  *time.Timer
	closed bool
}

// failureSort is one cause at one backend.
type failureSort struct {
	backend string
	cause   exchange.Cause
}

// admit reports whether the failure is the first of its sort in this window. Otherwise it is counted.
func (f *failureLog) admit(sort failureSort) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return false
	}
	if f.timer == nil {
		f.leftOut = map[failureSort]int{}
		f.timer = time.AfterFunc(failureWindow, f.endWindow)
	}
	if _, known := f.leftOut[sort]; !known && len(f.leftOut) >= maxFailureSorts {
		sort.backend = "others"
	}
	count, known := f.leftOut[sort]
	if known {
		count++
	}
	sort.backend = strings.Clone(sort.backend)
	f.leftOut[sort] = count
	return !known
}

func (f *failureLog) endWindow() {
	f.mu.Lock()
	leftOut := f.leftOut
	if f.timer != nil {
		f.timer.Stop()
	}
	f.leftOut, f.timer = nil, nil
	f.mu.Unlock()
	for sort, count := range leftOut {
		if count > 0 {
			f.log.Info("More failures were not logged", "backend", sort.backend, "cause", sort.cause.String(), "count", count)
		}
	}
}

func (f *failureLog) close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.endWindow()
}

func (c *Client) logBackendFailure(x *exchange.Exchange, cause exchange.Cause, err error) {
	backend := cmp.Or(x.ServiceName(), x.Endpoint)
	if c.failures.admit(failureSort{backend, cause}) {
		c.opts.Log.Info("A backend failed", "object", x.ObjectName(), "backend", backend, "endpoint", x.Endpoint, "pod", x.Pod,
			"cause", cause.String(), "error", err.Error())
	}
}

// LogDependencyFailure is for a server that a step asks, such as an authentication server. what names its kind.
func (c *Client) LogDependencyFailure(x *exchange.Exchange, what string, err error) {
	if c.failures.admit(failureSort{strings.TrimSuffix(what+" of "+x.ObjectName(), " of "), exchange.DependencyFailed}) {
		c.opts.Log.Info("A server that a step depends on failed", "object", x.ObjectName(), "server", what,
			"cause", exchange.DependencyFailed.String(), "error", err.Error())
	}
}

package proxy

import (
	"context"
	"sync"
)

// tasks are the goroutines that Shutdown ends and waits for.
type tasks struct {
	ctx     context.Context
	end     context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
	// waiting start at open, so that a proxy that only prepares routes runs nothing.
	waiting []func(context.Context)
	opened  bool
}

func newTasks() *tasks {
	t := &tasks{}
	t.ctx, t.end = context.WithCancel(context.Background())
	return t
}

// start reports false, and does nothing, after cancel.
func (t *tasks) start(task func(context.Context)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Go(func() { task(t.ctx) })
	return true
}

func (t *tasks) startWhenOpen(task func(context.Context)) {
	t.mu.Lock()
	opened := t.opened
	if !opened {
		t.waiting = append(t.waiting, task)
	}
	t.mu.Unlock()
	if opened {
		t.start(task)
	}
}

func (t *tasks) open() {
	t.mu.Lock()
	waiting := t.waiting
	t.waiting, t.opened = nil, true
	t.mu.Unlock()
	for _, task := range waiting {
		t.start(task)
	}
}

func (t *tasks) cancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end()
}

func (t *tasks) wait() { t.running.Wait() }

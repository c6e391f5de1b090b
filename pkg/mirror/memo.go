package mirror

import (
	"reflect"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
)

// memo is a result that several translations share.
type memo struct {
	compute func() any
	value   any
	// failure is a panic of compute's, which every reader then gets.
	failure error
	lacks   store.Reads
	topic   sharedTopic
	tracker store.Tracker
	refresh job
}

// Remember implements read.Memo.
func (e *Engine) Remember(key any, compute func() any) any {
	m := e.memos[key]
	if m == nil {
		m = e.newMemo(key, compute)
	} else {
		e.perform(&m.refresh)
	}
	m.topic.read(e, m.lacks)
	if m.failure != nil {
		panic(m.failure)
	}
	return m.value
}

func (e *Engine) newMemo(key any, compute func() any) *memo {
	m := &memo{compute: compute}
	m.tracker.Wake = func() { e.schedule(&m.refresh) }
	m.refresh.run = func() {
		if m.topic.dropped {
			return
		}
		previous, lacked, failed := m.value, m.lacks, m.failure != nil
		e.evaluate(m)
		if failed || m.failure != nil || lacked != m.lacks || !reflect.DeepEqual(previous, m.value) {
			e.rt.Store.Changed(&m.topic.Topic)
		}
	}
	m.topic.init(e, func() {
		delete(e.memos, key)
		e.rt.Store.Forget(&m.tracker)
	})
	e.evaluate(m)
	e.memos[key] = m
	return m
}

func (e *Engine) evaluate(m *memo) {
	m.lacks = e.injector.Track(&m.tracker, func() { m.failure = e.rt.Recover(func() { m.value = m.compute() }) })
}

package store

// Tracker records what one piece of work has read.
type Tracker struct {
	// Wake is called when any of it changes. It runs under the store's lock, so
	// it may only queue work.
	Wake func()

	edges []*edge
}

// ReadContext is where readers find the Tracker that records their reads. One goroutine uses it at a time.
type ReadContext struct {
	Store *Store
	// Serving hides objects whose deletionTimestamp has passed, and overlooks
	// changes to a status that this process writes.
	Serving bool

	run *run
}

type run struct {
	tracker *Tracker
	outcome Reads
}

// Reads says whether any read of a run lacked an answer.
type Reads struct {
	// Pending is true after a read.ErrPending. The tracker is woken when the answer arrives.
	Pending bool
	// Unavailable is true after a read.ErrUnavailable.
	Unavailable bool
}

// Track runs work and replaces the tracker's record with what it read. Calls may nest.
func (s *ReadContext) Track(tracker *Tracker, work func()) Reads {
	outer, current := s.run, &run{tracker: tracker}
	s.run = current
	// The old edges stay until the end, so that nothing still needed is evicted meanwhile.
	previous := tracker.edges
	tracker.edges = make([]*edge, 0, len(previous))
	defer func() {
		s.run = outer
		s.Store.cut(previous)
	}()
	work()
	return current.outcome
}

// Forget drops the tracker's record.
func (s *Store) Forget(tracker *Tracker) {
	s.cut(tracker.edges)
	tracker.edges = nil
}

func (s *Store) cut(edges []*edge) {
	if len(edges) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range edges {
		e.cut()
	}
}

// Topic is a dependency, such as an object or an index key, with the trackers that have read it.
type Topic struct {
	// Unread is called, under the store's lock, when the last reader has gone.
	Unread func()

	edges []*edge
}

type edge struct {
	topic   *Topic
	run     *run
	at      int
	serving bool
}

// Read records that the running tracker depends on a topic of the caller's own, and which answers its value lacked.
func (s *ReadContext) Read(topic *Topic, lacks Reads) {
	s.Store.mu.Lock()
	defer s.Store.mu.Unlock()
	s.record(topic)
	s.lack(lacks)
}

// Changed wakes the readers of a topic of the caller's own.
func (s *Store) Changed(topic *Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic.wake(false)
}

func (s *ReadContext) lack(lacks Reads) {
	s.run.outcome.Pending = s.run.outcome.Pending || lacks.Pending
	s.run.outcome.Unavailable = s.run.outcome.Unavailable || lacks.Unavailable
}

func (s *ReadContext) record(topic *Topic) {
	if last := len(topic.edges) - 1; last >= 0 && topic.edges[last].run == s.run {
		return
	}
	e := &edge{topic: topic, run: s.run, at: len(topic.edges), serving: s.Serving}
	topic.edges = append(topic.edges, e)
	s.run.tracker.edges = append(s.run.tracker.edges, e)
}

func (e *edge) cut() {
	topic := e.topic
	last := len(topic.edges) - 1
	topic.edges[e.at] = topic.edges[last]
	topic.edges[e.at].at = e.at
	topic.edges[last] = nil
	topic.edges = topic.edges[:last]
	if last == 0 && topic.Unread != nil {
		topic.Unread()
	}
}

func (t *Topic) wake(onlyOwnStatus bool) {
	if t == nil {
		return
	}
	for _, e := range t.edges {
		if !onlyOwnStatus || !e.serving {
			e.run.tracker.Wake()
		}
	}
}

// topics holds a topic for each key that has a reader.
type topics[K comparable] struct {
	byKey  map[K]*Topic
	unread func(K)
}

func (t *topics[K]) open(key K) *Topic {
	if topic := t.byKey[key]; topic != nil {
		return topic
	}
	if t.byKey == nil {
		t.byKey = map[K]*Topic{}
	}
	topic := &Topic{Unread: func() {
		delete(t.byKey, key)
		if t.unread != nil {
			t.unread(key)
		}
	}}
	t.byKey[key] = topic
	return topic
}

func (t *topics[K]) wakeAll() {
	for _, topic := range t.byKey {
		topic.wake(false)
	}
}

package mirror

// fairQueue gives out one job of each namespace in turn, so that one with many delays another by one job.
type fairQueue struct {
	waiting map[string][]*job
	// turns lists the namespaces that have jobs, the next first.
	turns []string
}

func (q *fairQueue) isEmpty() bool { return len(q.turns) == 0 }

func (q *fairQueue) push(j *job) {
	if q.waiting == nil {
		q.waiting = map[string][]*job{}
	}
	if len(q.waiting[j.namespace]) == 0 {
		q.turns = append(q.turns, j.namespace)
	}
	q.waiting[j.namespace] = append(q.waiting[j.namespace], j)
}

// pop returns nil if the queue is empty.
func (q *fairQueue) pop() *job {
	if q.isEmpty() {
		return nil
	}
	namespace := q.turns[0]
	q.turns = q.turns[1:]
	jobs := q.waiting[namespace]
	next := jobs[0]
	jobs[0] = nil
	if len(jobs) == 1 {
		delete(q.waiting, namespace)
	} else {
		q.waiting[namespace] = jobs[1:]
		q.turns = append(q.turns, namespace)
	}
	return next
}

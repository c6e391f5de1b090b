package budget

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// CPU runs slow work on a share of the processors. Tenants take turns, and so do the clients
// of each, so that one with many requests waiting delays another by about one turn.
type CPU struct {
	workers int64
	// rest is how long a worker pauses for each second of work, where the share is less than one processor.
	rest float64
	all  *semaphore.Weighted

	mu     sync.Mutex
	queues map[Owner]*queue
}

// queue admits as many of one owner's requests as there are workers.
type queue struct {
	*semaphore.Weighted
	users int
}

// NewCPU takes a positive number of processors, which may be a fraction.
func NewCPU(processors float64) *CPU {
	workers := max(int64(processors), 1)
	return &CPU{
		workers: workers,
		rest:    max(1/processors-1, 0),
		all:     semaphore.NewWeighted(workers),
		queues:  map[Owner]*queue{},
	}
}

// Await waits for the owner's turn, or returns ctx's error if that ends first.
func (c *CPU) Await(ctx context.Context, owner Owner) (endTurn func(), err error) {
	if err := c.enterQueues(ctx, owner); err != nil {
		return nil, err
	}
	if err := c.all.Acquire(ctx, 1); err != nil {
		c.leaveQueues(owner)
		return nil, err
	}
	began := time.Now()
	return func() {
		c.leaveQueues(owner)
		c.releaseWorker(time.Since(began))
	}, nil
}

func (c *CPU) releaseWorker(worked time.Duration) {
	if c.rest == 0 {
		c.all.Release(1)
		return
	}
	time.AfterFunc(time.Duration(c.rest*float64(worked)), func() { c.all.Release(1) })
}

// enterQueues passes the client's queue, and then its tenant's.
func (c *CPU) enterQueues(ctx context.Context, owner Owner) error {
	if err := c.enter(ctx, owner); err != nil {
		return err
	}
	if owner.tenant() == owner {
		return nil
	}
	err := c.enter(ctx, owner.tenant())
	if err != nil {
		c.leave(owner)
	}
	return err
}

func (c *CPU) leaveQueues(owner Owner) {
	if owner.tenant() != owner {
		c.leave(owner.tenant())
	}
	c.leave(owner)
}

func (c *CPU) enter(ctx context.Context, owner Owner) error {
	err := c.countUsers(owner, 1).Acquire(ctx, 1)
	if err != nil {
		c.countUsers(owner, -1)
	}
	return err
}

func (c *CPU) leave(owner Owner) { c.countUsers(owner, -1).Release(1) }

// countUsers returns the owner's queue, which exists only while it has users.
func (c *CPU) countUsers(owner Owner, change int) *queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.queues[owner]
	if q == nil {
		q = &queue{Weighted: semaphore.NewWeighted(c.workers)}
		c.queues[owner] = q
	}
	q.users += change
	if q.users == 0 {
		delete(c.queues, owner)
	}
	return q
}

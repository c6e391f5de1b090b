package budget

import (
	"context"
	"sync"
)

// Priority is how much a tenant may hold, in eighths of what the other tenants leave.
// Whoever fills its share at one priority leaves room for those above.
type Priority int64

const (
	// Low is for what a request can do without, such as reading ahead.
	Low Priority = 3
	// Normal is for what a request fails without.
	Normal Priority = 5
	// High is for small claims. Only they can use the last eighth of a budget.
	High Priority = 6
)

// clientShare is how much one client may hold, in eighths of what its tenant's other clients leave.
const clientShare = 7

func eighths(amount, count int64) int64 { return amount * count / 8 }

// Bytes is a number of bytes that all requests share.
type Bytes struct {
	limit int64

	mu   sync.Mutex
	used int64
	// held has an entry for each tenant, and one for each of its clients.
	held map[Owner]int64
	// returned is closed when bytes come back. It is nil while nobody waits.
	returned chan struct{}
}

// NewBytes returns a budget of that size.
func NewBytes(limit int64) *Bytes {
	return &Bytes{limit: limit, held: map[Owner]int64{}}
}

// Used returns how much has been taken.
func (b *Bytes) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Most is what one client can hold while nobody else holds anything.
func (b *Bytes) Most(priority Priority) int64 {
	return eighths(eighths(b.limit, int64(priority)), clientShare)
}

// Take reports whether there was room. If so, the caller must Return the bytes.
func (b *Bytes) Take(owner Owner, n int64, priority Priority) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.fits(owner, n, priority) {
		return false
	}
	b.add(owner, n)
	return true
}

// Return follows a successful Take.
func (b *Bytes) Return(owner Owner, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(owner, -n)
	if b.returned != nil {
		close(b.returned)
		b.returned = nil
	}
}

// nextReturn is closed by the next Return.
func (b *Bytes) nextReturn() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.returned == nil {
		b.returned = make(chan struct{})
	}
	return b.returned
}

func (b *Bytes) fits(owner Owner, n int64, priority Priority) bool {
	if priority != High && b.used+n > eighths(b.limit, 7) {
		return false
	}
	tenant := owner.tenant()
	byTenant := b.held[tenant]
	byOtherTenants := b.used - byTenant
	forTenant := eighths(b.limit-byOtherTenants, int64(priority))
	if owner == tenant {
		return byTenant+n <= forTenant
	}
	byClient := b.held[owner]
	byOtherClients := byTenant - byClient
	return byClient+n <= eighths(forTenant-byOtherClients, clientShare)
}

func (b *Bytes) add(owner Owner, n int64) {
	b.used += n
	b.addTo(owner, n)
	if tenant := owner.tenant(); tenant != owner {
		b.addTo(tenant, n)
	}
}

func (b *Bytes) addTo(owner Owner, n int64) {
	if total := b.held[owner] + n; total == 0 {
		delete(b.held, owner)
	} else {
		b.held[owner] = total
	}
}

// Account is what one request has taken from a budget. It is safe for concurrent use.
type Account struct {
	From *Bytes
	// Owner must not change while anything is taken.
	Owner Owner

	mu     sync.Mutex
	taken  int64
	closed bool
}

// Take reports whether there was room. After Close there is none.
func (a *Account) Take(n int64, priority Priority) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || !a.From.Take(a.Owner, n, priority) {
		return false
	}
	a.taken += n
	return true
}

// Await is Take for a claim that waits for room, until ctx ends.
func (a *Account) Await(ctx context.Context, n int64, priority Priority) error {
	for {
		returned := a.From.nextReturn()
		if a.Take(n, priority) {
			return nil
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Taken is how much the account holds.
func (a *Account) Taken() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.taken
}

// Return gives back some of what was taken. After Close it does nothing.
func (a *Account) Return(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	n = min(n, a.taken)
	if n > 0 {
		a.taken -= n
		a.From.Return(a.Owner, n)
	}
}

// Close returns all that was taken.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.taken > 0 {
		a.From.Return(a.Owner, a.taken)
	}
	a.taken, a.closed = 0, true
}

package limit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"time"
)

// Caller is a limit's own scope, and whose requests it counts.
type Caller struct {
	ID, Route, Service, Realm, Name string
	Address                         netip.Addr
	// Per keeps apart two limits of one ID.
	Per time.Duration
}

// digest is the same on every replica. It is a hash, since a caller's name may be an API key.
func (c *Caller) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q%q%s %d", c.ID, c.Route, c.Service, c.Realm, c.Name, c.Address, c.Per))
	return hex.EncodeToString(sum[:16])
}

// Usage is one use of a caller's quota.
type Usage struct {
	Caller
	// Namespace is the route's, whose share of the memory a new counter takes.
	Namespace string
	Now       time.Time
	// Limits has zero for a period without one.
	Limits *Counts
	Amount int64
	// Force counts the amount even if it does not fit.
	Force bool
}

// Counter counts in the fixed periods of the calendar.
type Counter interface {
	// Take counts the amount unless that would pass a limit, and returns what is left of each.
	Take(u Usage) (left Counts, ok bool, err error)
}

// settle is Take on counts that the caller has locked.
func (u *Usage) settle(used *Counts) (left Counts, ok bool) {
	ok = true
	for period, limit := range u.Limits {
		ok = ok && (limit == 0 || u.Force || used[period]+u.Amount <= limit)
	}
	for period, limit := range u.Limits {
		if limit == 0 {
			continue
		}
		if ok {
			used[period] += u.Amount
		}
		left[period] = max(limit-used[period], 0)
	}
	return left, ok
}

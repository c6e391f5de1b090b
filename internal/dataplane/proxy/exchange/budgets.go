package exchange

import (
	"context"
	"errors"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ErrNoRoom means that the request's owner has used up its share of a budget.
var ErrNoRoom = errors.New("no room is left in the budget for buffered bodies")

// ErrNoTurn means that the request's owner has kept a share of the processors busy for too long.
var ErrNoTurn = errors.New("no turn on a processor came in time")

// BudgetWait is the longest that a request waits for a turn on a processor, or for memory.
const BudgetWait = 10 * time.Second

// smallClaim is the most memory that is still granted when large claims have filled the budget.
const smallClaim = 32 << 10

// Spender is who the request's costs fall on.
func (x *Exchange) Spender() budget.Owner { return budget.OwnerOf(x.Namespace(), x.Client) }

// Open charges a request that has been matched for its stream and head. It reports whether there was room.
func (x *Exchange) Open() bool {
	if x.HeadBytes == 0 {
		return true
	}
	x.open.Owner = x.Spender()
	x.Overloaded = !x.open.Take(x.HeadBytes, budget.High)
	return !x.Overloaded
}

// memoryAccount keeps the owner of its first claim, even if the request is routed anew.
func (x *Exchange) memoryAccount() *budget.Account {
	if x.memory.Taken() == 0 {
		x.memory.Owner = x.Spender()
	}
	return &x.memory
}

// Reserve takes memory, until the exchange is done, for something that it cannot do without.
func (x *Exchange) Reserve(n int) bool {
	priority := budget.Normal
	if n <= smallClaim {
		priority = budget.High
	}
	return x.memoryAccount().Take(int64(n), priority)
}

// ReserveIfSpare is Reserve for something that the exchange can do without.
func (x *Exchange) ReserveIfSpare(n int) bool { return x.memoryAccount().Take(int64(n), budget.Low) }

// AwaitMemory is Reserve for a large claim, which waits for the owner's other requests to end.
// It fails with [ErrBodyTooLarge] if no wait could help, and otherwise with [ErrNoRoom].
func (x *Exchange) AwaitMemory(n int64) error {
	account := x.memoryAccount()
	if account.Taken()+n > account.From.Most(budget.Normal) {
		return ErrBodyTooLarge
	}
	ctx, cancel := context.WithTimeout(x.Context, BudgetWait)
	defer cancel()
	if account.Await(ctx, n, budget.Normal) != nil {
		return ErrNoRoom
	}
	return nil
}

// ReturnMemory gives back some of what was reserved, before the exchange is done.
func (x *Exchange) ReturnMemory(n int64) { x.memory.Return(n) }

// AwaitTurn waits for the owner's turn on a share of the processors. It fails when the client leaves, or after [BudgetWait].
func (x *Exchange) AwaitTurn(cpu *budget.CPU) (endTurn func(), err error) {
	ctx, cancel := context.WithTimeout(x.Context, BudgetWait)
	defer cancel()
	endTurn, err = cpu.Await(ctx, x.Spender())
	if err != nil && x.Context.Err() == nil {
		return nil, ErrNoTurn
	}
	return endTurn, err
}

// Backtrack implements [routing.Backtracker].
func (x *Exchange) Backtrack(match func() (finished bool)) bool {
	// The clock runs on while the process is paused, so a match that runs out of time is tried again with what is left.
	for x.backtracked < routing.BacktrackingPerRequest {
		endTurn, err := x.AwaitTurn(x.Budgets.Backtracking)
		if err != nil {
			x.NoteCause(CauseOfBodyError(err))
			return false
		}
		began := time.Now()
		finished := match()
		x.backtracked += min(time.Since(began), routing.BacktrackingPerMatch)
		endTurn()
		if finished {
			return true
		}
	}
	return false
}

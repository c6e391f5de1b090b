package block

import (
	"slices"
)

// Inherited is a list that a block takes from the one around it, unless it has entries of its own.
type Inherited[T any] struct {
	Entries []T
	owner   *Block
}

// Add drops the entries of outer blocks first. With no entries, that is all it does.
func (l *Inherited[T]) Add(b *Block, entries ...T) {
	if l.owner != b {
		l.Entries = nil
		l.owner = b
	}
	l.Entries = append(slices.Clip(l.Entries), entries...)
}

// Reset leaves the block with no entries.
func (l *Inherited[T]) Reset(b *Block) { *l = Inherited[T]{owner: b} }

// OwnedBy is true if the block does not inherit the list.
func (l *Inherited[T]) OwnedBy(b *Block) bool { return l.owner == b }

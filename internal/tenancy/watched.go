package tenancy

import "slices"

// Watched is the value of --watch-namespace. Empty watches all.
type Watched []string

// All reports whether every namespace is watched.
func (w Watched) All() bool { return len(w) == 0 }

// Has is false for a namespace whose objects may exist though no read finds them.
func (w Watched) Has(namespace string) bool { return w.All() || slices.Contains(w, namespace) }

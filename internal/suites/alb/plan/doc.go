// Package plan decides what a stack should be, from what its members want and what AWS has.
// [Make] is a pure function, and its [Plan] is data for package apply.
package plan

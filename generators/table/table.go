// Package table is the vocabulary of a type table. Its functions do nothing:
// the compiler checks their arguments, and the generator reads the calls.
//
// A row's functions must be exported and declared at package level, and may be generic. Each takes
// an inputs struct, whose exported fields are filled by type: read.Reader,
// read.Optional, read.Memo, another such struct, or else a setting given to
// suite.Provide. Watches and RBAC grants follow from the rows alone.
package table

import "github.com/signalbox-dev/signalbox/pkg/mirror"

// Suites lists the rows of each suite. A suite runs as a unit, under one role.
type Suites map[string][]Row

// Rows is a group that several suites can include. Declare it in a variable of the table's package.
type Rows []Row

// Include stands for the rows of a group. It takes When, which then applies to each of them.
func Include(Rows, ...Option) Row { return Row{} }

// When has a row run only if the function returns true at the start. S is the type
// of a setting given to suite.Provide. Every shape takes it. The role keeps the row's grants.
func When[S any](func(S) bool) Option { return Option{} }

// Row is one line of the table.
type Row struct{}

// Option adjusts a row.
type Option struct{}

// Mirror keeps the objects of kind T in the store, for the suite's functions to read.
func Mirror[T any](...Option) Row { return Row{} }

// Route mirrors kind T, and gives each object's translation to the data plane.
func Route[T, I, R any](_ func(*T, I) R, _ ...Option) Row { return Row{} }

// Global gives the data plane a translation that belongs to no object.
func Global[I, R any](_ func(I) R, _ ...Option) Row { return Row{} }

// Fallback watches kind From, converted, where the cluster does not serve kind To.
func Fallback[From, To any](_ func(*From) []*To, _ ...Option) Row { return Row{} }

// Access is a use of a kind that no function's signature shows.
type Access struct{}

var (
	// Record is for Events: create them, and refresh them. A suite with a Route, Derive or Provision row has it already.
	Record Access
	// Hold is for a Lease: read it, take it and renew it, in the service account's own namespace.
	Hold Access
	// Review is for kinds that ask the API server a question, such as TokenReview.
	Review Access
)

// Verbs is any other Access, such as "bind" or "escalate".
func Verbs(string, ...string) Access { return Access{} }

// Subresource makes a Grant row one for a subresource of its kind, such as "exec".
func Subresource(string) Option { return Option{} }

// Grant adds to the suite's role and does nothing else. The reason is published in the docs.
func Grant[T any](_ Access, _ string, _ ...Option) Row { return Row{} }

var (
	// OnlyReferenced watches just metadata, and fetches the objects that are read by name.
	OnlyReferenced Option
	// Required keeps the process unready while the kind is forbidden.
	Required Option
)

// Trim drops fields that the suite does not read, before objects are stored.
// Objects stay whole if another running row has the kind without the same function.
func Trim[T any](func(*T)) Option { return Option{} }

// Class limits a row to the objects that the function says are ours.
func Class[T, I any](func(*T, I) bool) Option { return Option{} }

// Status has the leader write what the function returns, unless it returns false.
func Status[T, R, I, S any](func(*T, mirror.Outcome[R], I) (S, bool)) Option { return Option{} }

// OnServed has a Route row call the function on every replica once the data plane serves an object, and
// again when the outcome or anything that it read changes. It may start work, such as a probe, but must not block.
func OnServed[T, R, I any](func(*T, mirror.Outcome[R], I)) Option { return Option{} }

// Merge combines the stored status with the computed one, to keep other
// controllers' entries and transition times.
func Merge[S any](func(current, desired S) S) Option { return Option{} }

// These override what is inferred from the type, in every row that names it.
var (
	// ClusterScoped says that the kind has no namespace.
	ClusterScoped Option
	// Namespaced says that it has.
	Namespaced Option
	// WithStatusSubresource says that the kind has a status subresource.
	WithStatusSubresource Option
	// WithoutStatusSubresource says that it has none.
	WithoutStatusSubresource Option
)

// Group overrides the kind's API group.
func Group(string) Option { return Option{} }

// Version overrides the kind's API version.
func Version(string) Option { return Option{} }

// Plural overrides the kind's resource name.
func Plural(string) Option { return Option{} }

// Package provision is the runtime of Provision rows, which turn objects into
// remote resources. It owns finalizers, status, retries and the sweep of
// orphans; a suite only talks to its service. See docs/reference/provisioning.md.
package provision

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// None stands for the status, the children or the conditions of a row that has none.
type None = struct{}

// Request is one pass over one key, for objects of kind T whose status is S.
type Request[T, S any] struct {
	Key string
	// Members want the remote resources, oldest first. Delete gets none.
	Members []*Member[T, S]
	// Leaving are being deleted, are no longer ours, or want another key. They
	// lose their finalizer once the function returns nil.
	Leaving []*Member[T, S]
	// Orphans is set only when the sweep calls Delete, and then there is no object.
	Orphans []Remote
	// DryRun forbids changing anything remote. Log what would change.
	DryRun bool
	// First is true until Ensure has run for the key in this term. Another
	// replica may have changed anything that the suite remembers from before.
	First bool
	Log   logr.Logger

	recheck time.Duration
	kept    []string
	origins map[string]Origin
	save    func(context.Context) error
}

// Member is one object of a key.
type Member[T, S any] struct {
	// Object is shared: never change it.
	Object *T
	// Status starts as a copy of the object's. It is written if it differs
	// afterwards, whatever the function returned.
	Status S
	// Findings become Events, and replace those of the last pass.
	Findings report.Findings

	// Note starts as the text that the last pass left for this object, and is written as Status is.
	// It goes when the object leaves its key. Whoever can edit the object can edit it.
	Note string

	// stored is the object as last read or written.
	stored *T
}

// Everyone returns the members and then those leaving.
func (r *Request[T, S]) Everyone() []*Member[T, S] { return slices.Concat(r.Members, r.Leaving) }

// Only returns the object of a row without table.Key, or nil in a sweep.
func (r *Request[T, S]) Only() *Member[T, S] {
	if everyone := r.Everyone(); len(everyone) > 0 {
		return everyone[0]
	}
	return nil
}

// RecheckAfter asks for another pass sooner than the drift period, though this one succeeds.
func (r *Request[T, S]) RecheckAfter(delay time.Duration) {
	if r.recheck == 0 || delay < r.recheck {
		r.recheck = delay
	}
}

// Recheck returns the shortest delay given to RecheckAfter, or zero.
func (r *Request[T, S]) Recheck() time.Duration { return r.recheck }

// Keep names existing children that stay as they are, although this pass does not return them.
func (r *Request[T, S]) Keep(names ...string) { r.kept = append(r.kept, names...) }

// Save writes statuses and origins now, for a step that must not start until
// they are safe. It fails if an object has changed; return that error.
func (r *Request[T, S]) Save(ctx context.Context) error {
	if r.save == nil {
		return nil
	}
	return r.save(ctx)
}

// Origin says who made a remote resource that can carry no mark of its own.
type Origin string

const (
	// Unknown means that nothing is recorded.
	Unknown Origin = ""
	// Created means that we made it, or were about to.
	Created Origin = "created"
	// Adopted means that it was there before, and must never be deleted.
	Adopted Origin = "adopted"
)

// Whole names all of a key's resources at once. If it is Adopted, Delete is never called.
const Whole = "*"

// Origin returns what is recorded about a resource, under a name of the suite's choosing.
func (r *Request[T, S]) Origin(resource string) Origin { return r.origins[resource] }

// WillCreate records, before the create call, that the resource is ours. A
// pass that finds it after a crash then does not take it for someone else's.
func (r *Request[T, S]) WillCreate(ctx context.Context, resource string) error {
	r.setOrigin(resource, Created)
	return r.Save(ctx)
}

// Found records that an existing resource is adopted, unless WillCreate came first.
func (r *Request[T, S]) Found(resource string) {
	if r.origins[resource] != Created {
		r.setOrigin(resource, Adopted)
	}
}

// Created lists what follows the prefix in the names of the resources recorded as ours.
func (r *Request[T, S]) Created(prefix string) (rests []string) {
	for resource, origin := range r.origins {
		if rest, ok := strings.CutPrefix(resource, prefix); ok && origin == Created {
			rests = append(rests, rest)
		}
	}
	slices.Sort(rests)
	return rests
}

// Forget drops a resource's origin, once it is deleted or its create call was refused.
func (r *Request[T, S]) Forget(resource string) { delete(r.origins, resource) }

func (r *Request[T, S]) setOrigin(resource string, origin Origin) {
	if r.origins == nil {
		r.origins = map[string]Origin{}
	}
	r.origins[resource] = origin
}

// Waiting is the error of a pass that is unfinished through nobody's fault.
type Waiting struct {
	After time.Duration
	For   string
}

func (w *Waiting) Error() string { return "waiting for " + w.For }

// Wait ends a pass without an Event or back-off. The next comes when anything
// read changes, and at the latest after the delay; zero is the drift period.
func Wait(after time.Duration, format string, args ...any) error {
	return &Waiting{After: after, For: fmt.Sprintf(format, args...)}
}

// Refused is the error of a pass that a user's mistake has stopped.
type Refused struct{ report.Finding }

func (r *Refused) Error() string { return r.String() }

// Terminal ends a pass with a finding on every object of the key. There is no
// retry until an input changes or the drift period has passed.
func Terminal(finding report.Finding) error { return &Refused{finding} }

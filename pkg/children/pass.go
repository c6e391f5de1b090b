package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// pass is one call of [Syncer.Sync].
type pass struct {
	*row
	parent  metav1.Object
	pruning Pruning

	children []*child
	wanted   map[report.ID]bool
	joined   []sharedObject
	out      Outcome
}

// child is one wanted object, and what is known of it so far.
type child struct {
	kind   *ownedKind
	policy Policy
	// object is a copy of what the function returned.
	object   kind.Object
	manifest *unstructured.Unstructured
	digest   string

	// writable is true if the object is missing or the parent's, and may differ from the manifest.
	writable bool
	// live is nil unless it is writable and exists.
	live *unstructured.Unstructured
	// inPlace is the cluster's object, once that is known to be as wanted.
	inPlace kind.Object
	ready   bool
}

func (c *child) id() report.ID { return c.kind.ID(c.object.GetNamespace(), c.object.GetName()) }

// want adds a field's children, in the parent's namespace unless they name another.
func (p *pass) want(of *ownedKind, policy Policy, objects []kind.Object) {
	for _, returned := range objects {
		object, _ := returned.DeepCopyObject().(kind.Object)
		if !of.Namespaced {
			object.SetNamespace("")
		} else if object.GetNamespace() == "" {
			object.SetNamespace(p.parent.GetNamespace())
		}
		p.children = append(p.children, &child{kind: of, policy: policy, object: object})
	}
}

// run looks at every child before it applies any, since one that the function
// did not see, such as a password, may change what it returns for the others.
func (p *pass) run(ctx context.Context) error {
	errs := []error{p.markKept(ctx)}
	p.wanted = map[report.ID]bool{}
	p.linkSiblings()
	for _, c := range p.children {
		if p.accept(c) {
			errs = append(errs, p.classify(p.inspect(ctx, c), c.id()))
		}
	}
	// Access that is to be revoked must not wait for an unrelated child.
	unsure := errors.Join(errs...) != nil && !p.grantsAccess
	if unsure || p.out.RunAgain {
		return errors.Join(errs...)
	}

	for _, shared := range p.joined {
		errs = append(errs, p.classify(p.join(ctx, shared), shared.id()))
	}
	for _, c := range p.children {
		if c.writable && p.isDue(c) {
			errs = append(errs, p.classify(p.apply(ctx, c), c.id()))
		} else if c.writable {
			p.out.Incomplete = true
		}
		errs = append(errs, p.checkReady(c))
	}
	if err := errors.Join(errs...); err != nil || !p.mayPrune() {
		return err
	}
	return errors.Join(p.prune(ctx), p.leaveShared(ctx))
}

// accept reports whether a child can be looked for in the cluster.
func (p *pass) accept(c *child) bool {
	id := c.id()
	repeated := p.wanted[id]
	p.wanted[id] = true
	switch state := c.kind.table.State(); {
	case !p.hasAddress(c.kind.Info, c.object):
	case state == store.Waiting:
		p.out.Incomplete = true
	case state == store.Absent:
		p.out.refuse(report.Refusef(ReasonNotServed, "", "%s cannot be made, since the cluster does not serve that kind", id).
			Fix("install the CustomResourceDefinition %s", c.kind.GroupVersionResource().GroupResource()))
	case repeated:
		p.out.refuse(report.Refusef(ReasonConflict, "", "%s is wanted twice, and the first is used", id).Fix("give the two different names"))
	default:
		return true
	}
	return false
}

// hasAddress refuses an object that no request could name.
func (p *pass) hasAddress(info kind.Info, object metav1.Object) bool {
	name := object.GetName()
	switch {
	case name == "":
		p.out.refuse(report.Refusef(ReasonRejected, "", "a child of kind %s has no name", info.Kind).
			Fix("have the controller set its metadata.name; generateName would make another on every run"))
	case !isPathSegment(name) || !isPathSegment(object.GetNamespace()):
		p.out.refuse(report.Refusef(ReasonRejected, "", "%s cannot be made, since its name is not valid", info.ID(object.GetNamespace(), name)).
			Fix("correct what it is made from"))
	case info.Namespaced && object.GetNamespace() == "":
		p.out.refuse(report.Refusef(ReasonRejected, "", "%s has no namespace, and nor has its parent", info.ID("", name)).
			Fix("have the controller set its metadata.namespace"))
	default:
		return true
	}
	return false
}

func isPathSegment(name string) bool {
	return name != "." && name != ".." && !strings.ContainsAny(name, "/%")
}

// isDue reports whether all that a child waits for is ready. A preview shows the children that would follow.
func (p *pass) isDue(c *child) bool {
	return p.rt.Preview || !p.waits(c)
}

func (p *pass) waits(c *child) bool {
	if len(c.policy.After) == 0 {
		return false
	}
	return slices.ContainsFunc(p.children, func(other *child) bool {
		return !other.ready && slices.Contains(c.policy.After, other.policy.Field)
	})
}

func (p *pass) checkReady(c *child) error {
	if !p.checksReadiness {
		return nil
	}
	state := progressing("it has yet to be written")
	if c.inPlace != nil {
		var err error
		state, err = readinessOf(c.kind.Info, c.inPlace)
		if err != nil {
			return fmt.Errorf("reading the status of %s: %w", c.id(), err)
		}
	}
	// A child that is unchanged still passes on the wait to those after it.
	c.ready = state.ready && !p.waits(c)
	if state.failed {
		p.out.Findings.Add(report.Refusef(ReasonFailed, "", "%s has failed: %s", c.id(), state.detail).
			Fix("correct what it is made from, or delete it to try again"))
	}
	if !state.ready && p.out.WaitingFor == "" {
		p.out.WaitingFor = fmt.Sprintf("%s: %s", c.id(), state.detail)
	}
	return nil
}

// mayPrune is false after a refusal, since what is missing from the result may be missing only for that.
// A child that is not in place may be the successor of one that would go. Access is revoked regardless.
func (p *pass) mayPrune() bool {
	if p.pruning.Off {
		return false
	}
	return p.grantsAccess || !p.pruning.Refused && !p.out.Incomplete
}

func (p *pass) prune(ctx context.Context) error {
	var errs []error
	for _, o := range p.owned {
		for _, existing := range o.childrenOf(keyOf(p.parent)) {
			if p.isUnwanted(o, existing) {
				p.out.Wrote = true
				errs = append(errs, o.remove(ctx, existing, metav1.DeletePropagationBackground))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *pass) isUnwanted(o *ownedKind, existing kind.Object) bool {
	if !OwnedBy(existing, p.parent) || !o.mayDelete(existing) {
		return false
	}
	if p.wanted[o.ID(existing.GetNamespace(), existing.GetName())] || slices.Contains(p.pruning.Keep, existing.GetName()) {
		return false
	}
	return !o.arrivedSince(p.pruning.AsOf, keyOf(existing))
}

// classify turns the API server's refusals into findings, and returns the errors that are worth a retry.
func (p *pass) classify(err error, id report.ID) error {
	switch {
	case err == nil:
		return nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		p.out.Incomplete = true
		return nil
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		p.out.refuse(report.Refusef(ReasonRejected, "", "the API server rejects %s: %v", id, err).Fix("correct what it is made from"))
		return nil
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		// A quota, an admission policy or a missing namespace, any of which may pass.
		p.out.Blocked = true
		p.out.refuse(report.Refusef(ReasonRejected, "", "the API server rejects %s: %v", id, err).Fix("remove that obstacle"))
		return nil
	default:
		return fmt.Errorf("writing %s: %w", id, err)
	}
}

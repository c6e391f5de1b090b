package children

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// createOnly is a resource version that no object has. An apply with it can
// create, but cannot take over an object that appeared since it was looked for.
const createOnly = "1"

func (o *ownedKind[C, K]) applyOne(ctx context.Context, parent metav1.Object, child kind.Object, out *Outcome) error {
	key := keyOf(child)
	mark(child, parent, o.parent, o.maker)
	wanted, digest, err := manifest(child, o.kind.Info)
	if err != nil {
		return err
	}
	if stored := o.table.Peek(key); stored != nil {
		o.mu.Lock()
		last := o.verified[key]
		o.mu.Unlock()
		if last.digest == digest && notBefore(last.version, o.kind.Object(stored).GetResourceVersion()) {
			return nil
		}
	}

	// The store has neither other people's objects nor the record of who set which field.
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(o.kind.GroupVersionKind())
	switch err := o.rt.Client.Get(ctx, key, live); {
	case apierrors.IsNotFound(err):
		live.SetResourceVersion(createOnly)
	case err != nil:
		return err
	case live.GetDeletionTimestamp() != nil:
		out.Incomplete, out.Blocked = true, true
		return nil
	case !OwnedBy(live, parent):
		out.Blocked = true
		out.refuse(report.Refusef(ReasonConflict, "", "%s exists and does not belong to this object, so it is left alone", o.kind.ID(key.Namespace, key.Name)).
			Fix("delete it, or rename one of the two"))
		return nil
	default:
		reclaimed := false
		if o.grantsAccess {
			reclaimed, err = o.reclaim(ctx, live)
			if err != nil {
				return err
			}
		}
		if !reclaimed && contains(live.Object, wanted.Object) && isApplied(live, wanted, o.rt.Name) {
			o.markVerified(live, digest)
			return nil
		}
		wanted.SetUID(live.GetUID())
	}

	wanted.SetResourceVersion(live.GetResourceVersion())
	out.Wrote = true
	if err := o.rt.Client.Patch(ctx, wanted, applyPatch{}, client.ForceOwnership); err != nil {
		o.invalidate() // It may have taken effect.
		return err
	}
	o.markVerified(wanted, digest)
	return nil
}

func (o *ownedKind[C, K]) markVerified(live metav1.Object, digest string) {
	key, version := keyOf(live), live.GetResourceVersion()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.verified[key] = verifiedVersion{digest, version}
	if o.tracking {
		o.unseen[key] = version
	}
}

// applyPatch is a server-side apply that leaves the answer in the object.
type applyPatch struct{}

func (applyPatch) Type() types.PatchType                     { return types.ApplyPatchType }
func (applyPatch) Data(object client.Object) ([]byte, error) { return json.Marshal(object) }

// manifest returns what to apply for a child, and its digest.
func manifest(child kind.Object, info kind.Info) (*unstructured.Unstructured, string, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
	if err != nil {
		return nil, "", err
	}
	delete(fields, "status")
	dropNulls(fields)
	wanted := &unstructured.Unstructured{Object: fields}
	wanted.SetGroupVersionKind(info.GroupVersionKind())
	text, err := json.Marshal(wanted)
	if err != nil {
		return nil, "", err
	}
	sum := sha256.Sum256(text)
	digest := fmt.Sprintf("%x", sum[:12])
	wanted.SetAnnotations(with(wanted.GetAnnotations(), digestAnnotation, digest))
	return wanted, digest, nil
}

// classifyError turns the API server's refusals into findings, and returns the errors that are worth a retry.
func classifyError(err error, id report.ID, out *Outcome) error {
	switch {
	case err == nil:
		return nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		out.Incomplete = true
		return nil
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		out.refuse(report.Refusef(ReasonRejected, "", "the API server rejects %s: %v", id, err).Fix("correct what it is made from"))
		return nil
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		// A quota, an admission policy or a missing namespace, any of which may pass.
		out.Blocked = true
		out.refuse(report.Refusef(ReasonRejected, "", "the API server rejects %s: %v", id, err).Fix("remove that obstacle"))
		return nil
	default:
		return fmt.Errorf("writing %s: %w", id, err)
	}
}

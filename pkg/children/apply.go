package children

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// createOnly is a resource version that no object has. An apply with it can
// create, but cannot take over an object that appeared since it was looked for.
const createOnly = "1"

// apply writes a child, unless it is as wanted.
func (p *pass) apply(ctx context.Context, c *child) error {
	written := c.manifest.DeepCopy()
	written.SetResourceVersion(createOnly)
	if c.live != nil {
		drifted, err := p.hasDrifted(ctx, c)
		if err != nil {
			return err
		}
		if !drifted {
			c.setInPlace(c.live)
			return nil
		}
		written.SetUID(c.live.GetUID())
		written.SetResourceVersion(c.live.GetResourceVersion())
	}
	err := p.write(ctx, c.kind, written, applyPatch{}, client.ForceOwnership)
	if apierrors.IsInvalid(err) && c.live != nil && c.policy.Recreate {
		return p.recreate(ctx, c)
	}
	if err == nil {
		c.setInPlace(written)
	}
	return err
}

func (c *child) setInPlace(live kind.Object) {
	c.inPlace = live
	c.kind.setVerified(live, c.digest)
}

func (p *pass) hasDrifted(ctx context.Context, c *child) (bool, error) {
	if p.grantsAccess {
		if reclaimed, err := p.reclaim(ctx, c.live); reclaimed || err != nil {
			return true, err
		}
	}
	return !contains(c.live.Object, c.manifest.Object) || !isApplied(c.live, c.manifest, p.rt.Name), nil
}

// recreate deletes a child that cannot be changed. Its disappearance has the parent make the next.
func (p *pass) recreate(ctx context.Context, c *child) error {
	// Only the name may stand in the new one's way, or a mistake in it would cost the old one.
	if err := p.rt.Client.Create(ctx, c.manifest.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	p.out.Incomplete = true
	// The name stays taken until the old pods have gone, so they never run beside the new.
	return c.kind.remove(ctx, c.live, metav1.DeletePropagationForeground)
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
	wanted.SetAnnotations(with(wanted.GetAnnotations(), DigestAnnotation, digest))
	return wanted, digest, nil
}

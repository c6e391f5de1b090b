package alb

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/targetgroupbinding"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// BindingRequest is a pass over one target group that somebody else made.
type BindingRequest = provision.Request[elbv2api.TargetGroupBinding, elbv2api.TargetGroupBindingStatus]

// BindingInputs is what a TargetGroupBinding's functions read.
type BindingInputs struct {
	Account  *Account
	Services read.Reader[corev1.Service]
	Bindings read.Reader[elbv2api.TargetGroupBinding]
}

// BoundGroup returns the name of the binding's target group, so that two bindings never fight over one.
func BoundGroup(object *elbv2api.TargetGroupBinding, _ struct{}) string {
	return targetgroupbinding.BoundGroup(object)
}

// bindingSuffix keeps what is remembered of a target group apart from a stack of the same name.
const bindingSuffix = ":binding"

func newBinder(r *BindingRequest, in BindingInputs) *targetgroupbinding.Binder {
	f := newFollower(r, in.Account, r.Key+bindingSuffix)
	return &targetgroupbinding.Binder{
		Pass:     f.Pass,
		Follower: f,
		Finder:   in.Account.finder(),
		Services: in.Services,
		Bindings: in.Bindings,
	}
}

// EnsureBinding ties a target group to the Service of its oldest binding. FollowBinding fills it.
func EnsureBinding(ctx context.Context, r *BindingRequest, in BindingInputs) (provision.None, error) {
	return provision.None{}, newBinder(r, in).Ensure(ctx, r)
}

// FollowBinding is Follow for a TargetGroupBinding.
func FollowBinding(ctx context.Context, r *BindingRequest, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newFollower(r, in.Account, r.Key+bindingSuffix).Follow(ctx, in.reader())
}

// DeleteBinding empties the target group, unless the binding never had it.
func DeleteBinding(ctx context.Context, r *BindingRequest, in BindingInputs) error {
	if err := newBinder(r, in).Release(ctx, r); err != nil {
		return err
	}
	in.Account.forget(r.Key + bindingSuffix)
	return nil
}

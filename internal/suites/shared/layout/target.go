package layout

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/pkg/read"
)

// TargetRef is how a policy names its target.
type TargetRef = gatewayv1.LocalPolicyTargetReferenceWithSectionName

// Target is an object of the Gateway API, or with a Section one of its listeners or rules.
type Target struct {
	Key
	Section string
}

// TargetOf takes the policy's namespace.
func TargetOf(namespace string, ref TargetRef) Target {
	return Target{Key{string(ref.Kind), namespace, string(ref.Name)}, string(ptr.Deref(ref.SectionName, ""))}
}

func (t Target) indexKey() string { return t.Kind + "/" + t.Name + "/" + t.Section }

// ByTarget indexes a kind of policy for [PoliciesOn].
func ByTarget[T any](targets func(*T) []TargetRef) *read.Index[T] {
	return &read.Index[T]{Keys: func(policy *T) (keys []string) {
		for _, ref := range targets(policy) {
			keys = append(keys, TargetOf("", ref).indexKey())
		}
		slices.Sort(keys)
		return slices.Compact(keys)
	}}
}

// PoliciesOn lists the policies that name exactly this target, oldest first.
func PoliciesOn[T any, P interface {
	*T
	metav1.Object
}](policies read.Reader[T], index *read.Index[T], target Target) ([]*T, error) {
	found, err := policies.Find(index, target.Namespace, target.indexKey())
	slices.SortFunc(found, func(a, b *T) int { return CompareAge(P(a), P(b)) })
	return found, err
}

var durationSyntax = regexp.MustCompile(`^([0-9]{1,5}(h|m|s|ms)){1,4}$`)

// Duration reads the Gateway API's form of a duration. Nil is zero.
func Duration(text *gatewayv1.Duration) (time.Duration, error) {
	if text == nil {
		return 0, nil
	}
	duration, err := time.ParseDuration(string(*text))
	if err != nil || !durationSyntax.MatchString(string(*text)) {
		return 0, fmt.Errorf("%.40q is not a duration", *text)
	}
	return duration, nil
}

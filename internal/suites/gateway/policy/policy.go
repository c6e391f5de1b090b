// Package policy turns RoutePolicies into the settings of steps, and lays them over a rule.
package policy

import (
	"cmp"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/variables"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonInvalidPolicy is given for a policy that cannot be carried out.
const ReasonInvalidPolicy = "InvalidPolicy"

const routesClosed = "its routes answer 503"

// Inputs is what reading a RoutePolicy needs.
type Inputs struct {
	Policies read.Reader[v1alpha1.RoutePolicy]
	Services read.Reader[corev1.Service]
	Secrets  read.Reader[corev1.Secret]
	Costly   costly.Inputs
	Memo     read.Memo
}

// Policy is a RoutePolicy as all its routes see it. Nothing changes it.
type Policy struct {
	Key    layout.Key
	Guards []routing.Filter
	Settings
	// Nginx may be nil.
	Nginx    *v1alpha1.Nginx
	Findings report.Findings
	// Refusal is the first finding that closes the policy's routes, or nil.
	Refusal *report.Finding
}

// ByTarget is for [layout.PoliciesOn].
var ByTarget = layout.ByTarget(func(policy *v1alpha1.RoutePolicy) []layout.TargetRef { return policy.Spec.TargetRefs })

// On lists the policies that name exactly this target, oldest first.
func (in Inputs) On(target layout.Target) (policies []*Policy, err error) {
	objects, err := layout.PoliciesOn(in.Policies, ByTarget, target)
	for _, object := range objects {
		policy, err := in.Get(object.Namespace, object.Name)
		if err != nil {
			return nil, err
		}
		policies = append(policies, policy)
	}
	return policies, err
}

type policyOf types.NamespacedName

// Get reads a policy once, however many routes it has.
func (in Inputs) Get(namespace, name string) (*Policy, error) {
	// As a function, since comparing two results would look into rules that requests are using.
	return read.Shared(in.Memo, policyOf{Namespace: namespace, Name: name}, in, func(key policyOf, in Inputs) func() (*Policy, error) {
		object, err := in.Policies.Get(key.Namespace, key.Name)
		if err != nil {
			return func() (*Policy, error) { return nil, err }
		}
		policy := in.read(object)
		return func() (*Policy, error) { return policy, nil }
	})()
}

// reading is a Policy being built.
type reading struct {
	*Policy
	in    Inputs
	owner report.Object
}

func (in Inputs) read(object *v1alpha1.RoutePolicy) *Policy {
	key := layout.Key{Kind: v1alpha1.RoutePolicyKind, Namespace: object.Namespace, Name: object.Name}
	r := reading{Policy: &Policy{Key: key, Nginx: object.Spec.Nginx}, in: in, owner: report.Object{
		ID:      report.ID{Group: v1alpha1.GroupName, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name},
		Created: object.CreationTimestamp.Time,
	}}
	r.Guards = r.guards(&object.Spec.Guards)
	r.Settings = r.settings(&object.Spec.Settings)
	return r.Policy
}

func (r reading) refuse(finding report.Finding) {
	r.Findings.Add(finding)
	r.Refusal = cmp.Or(r.Refusal, &finding)
}

// check closes the policy's routes unless err is nil.
func (r reading) check(field string, err error) {
	if err != nil {
		r.refuse(report.Refusef(ReasonInvalidPolicy, field, "%v, so %s", err, routesClosed).Fix("correct it"))
	}
}

func (r reading) ranges(field string, written []v1alpha1.AddressRange) []netip.Prefix {
	ranges, err := layout.AddressRanges(written)
	r.check(field, err)
	return ranges
}

func (r reading) template(field, text string) routing.Template {
	template, err := variables.Parse(text)
	r.check(field, err)
	return template
}

func (r reading) duration(field string, text *gatewayv1.Duration) time.Duration {
	duration, err := layout.Duration(text)
	r.check(field, err)
	return duration
}

package knative

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/networking/pkg/apis/networking/v1alpha1"
	"knative.dev/pkg/apis"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const reasonProbing = "Uninitialized"

// StatusInputs is what a Knative Ingress's status reads.
type StatusInputs struct {
	Settings Settings
	Publish  publish.Settings
}

// Status is Ready once the routes are valid and every ready replica serves them.
func Status(ingress *v1alpha1.Ingress, outcome mirror.Outcome[*Result], in StatusInputs) (status v1alpha1.IngressStatus, write bool) {
	configured := apis.Condition{Status: corev1.ConditionTrue}
	balanced := apis.Condition{Status: corev1.ConditionTrue}
	probing := apis.Condition{Status: corev1.ConditionUnknown, Reason: reasonProbing, Message: "Waiting for every replica to serve this generation."}
	if at := slices.IndexFunc(outcome.Findings, func(f report.Finding) bool { return f.Severity == report.Refusal }); at >= 0 {
		refusal := outcome.Findings[at]
		configured = apis.Condition{Status: corev1.ConditionFalse, Reason: refusal.Reason, Message: refusal.String()}
		balanced = probing
	} else if !outcome.Served || !outcome.Result.progress.isDone() {
		balanced = probing
	}
	ready := balanced
	if !configured.IsTrue() {
		ready = configured
	}
	balanced.Type = v1alpha1.IngressConditionLoadBalancerReady
	configured.Type = v1alpha1.IngressConditionNetworkConfigured
	ready.Type = v1alpha1.IngressConditionReady

	status.ObservedGeneration = ingress.Generation
	status.Conditions = []apis.Condition{balanced, configured, ready}
	status.PublicLoadBalancer = in.publicBalancer()
	status.PrivateLoadBalancer = in.balancerOf(in.Settings.ClusterLocalService)
	return status, true
}

// publicBalancer has one entry at most, since Serving fails on more.
func (in StatusInputs) publicBalancer() *v1alpha1.LoadBalancerStatus {
	if len(in.Publish.Addresses) == 0 {
		return in.balancerOf(in.Publish.Service)
	}
	address := publish.Inputs{Settings: in.Publish}.Addresses()[0]
	return &v1alpha1.LoadBalancerStatus{Ingress: []v1alpha1.LoadBalancerIngressStatus{{IP: address.IP, Domain: address.Hostname}}}
}

func (in StatusInputs) balancerOf(service types.NamespacedName) *v1alpha1.LoadBalancerStatus {
	if service.Name == "" {
		return nil
	}
	return &v1alpha1.LoadBalancerStatus{Ingress: []v1alpha1.LoadBalancerIngressStatus{
		{DomainInternal: service.Name + "." + service.Namespace + ".svc." + in.Settings.ClusterDomain},
	}}
}

// MergeStatus keeps transition times, and keeps a generation Ready while a restarted replica probes it again.
func MergeStatus(current, desired v1alpha1.IngressStatus) v1alpha1.IngressStatus {
	// An Ingress that left our class is its new controller's to write.
	if desired.ObservedGeneration == 0 {
		return current
	}
	const ready = v1alpha1.IngressConditionReady
	if current.ObservedGeneration == desired.ObservedGeneration && current.Status.GetCondition(ready).IsTrue() && desired.Status.GetCondition(ready).IsUnknown() {
		return current
	}
	desired.Annotations, desired.Conditions = current.Annotations, slices.Clone(desired.Conditions)
	for i := range desired.Conditions {
		condition := &desired.Conditions[i]
		condition.LastTransitionTime = apis.VolatileTime{Inner: metav1.Now()}
		if before := current.Status.GetCondition(condition.Type); before != nil && before.Status == condition.Status {
			condition.LastTransitionTime = before.LastTransitionTime
		}
	}
	return desired
}

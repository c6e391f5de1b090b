package alb

import (
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// injectLabel asks, with the value enabled, for gates on a namespace's pods.
const injectLabel = "elbv2.k8s.aws/pod-readiness-gate-inject"

// PodInputs is what InjectGate reads.
type PodInputs struct {
	Class    ClassInputs
	Services read.Reader[corev1.Service]
	Bindings read.Reader[elbv2api.TargetGroupBinding]
}

// InjectGate gives the readiness gate to a new pod of a labelled namespace that will be a target by its address.
func InjectGate(pod *corev1.Pod, in PodInputs) report.Findings {
	namespace, err := in.Class.Namespaces.Get("", pod.Namespace)
	if err != nil || namespace.Labels[injectLabel] != "enabled" || targets.HasGate(pod) {
		return nil
	}
	services, err := in.Services.List(pod.Namespace)
	if err != nil {
		return report.Findings{report.Warnf("NoReadinessGate", "", "the pod gets no readiness gate, since Services %v", err).Fix("check the manager's role")}
	}
	for _, service := range services {
		selector := service.Spec.Selector
		selectsPod := len(selector) > 0 && labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pod.Labels))
		if selectsPod && in.hasIPTargets(service) {
			pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: targets.Gate})
			break
		}
	}
	return nil
}

// hasIPTargets counts only what is in force, since nothing else would ever open the gate. A failed read finds nothing.
func (in PodInputs) hasIPTargets(service *corev1.Service) bool {
	return in.byOwnBalancer(service) || in.byBinding(service) || in.byIngress(service)
}

func (in PodInputs) byOwnBalancer(service *corev1.Service) bool {
	account := in.Class.Account
	inForce := service.DeletionTimestamp == nil && len(service.Status.LoadBalancer.Ingress) > 0
	return inForce && ServiceServed(service, AccountInputs{Account: account}) && wanted.ServiceHasIPTargets(service, &account.Config)
}

func (in PodInputs) byBinding(service *corev1.Service) bool {
	bindings, _ := in.Bindings.List(service.Namespace)
	for _, b := range bindings {
		inForce := b.DeletionTimestamp == nil && apimeta.IsStatusConditionTrue(b.Status.Conditions, "Ready")
		if inForce && b.Spec.ServiceRef.Name == service.Name && b.Spec.TargetType != "instance" {
			return true
		}
	}
	return false
}

func (in PodInputs) byIngress(service *corev1.Service) bool {
	reader := wanted.IngressReader{Class: in.Class.reader(), Services: in.Services}
	ingresses, _ := in.Class.Ingresses.List(service.Namespace)
	for _, ingress := range ingresses {
		inForce := ingress.DeletionTimestamp == nil && len(ingress.Status.LoadBalancer.Ingress) > 0
		if inForce && Served(ingress, in.Class) && reader.HasIPTargets(ingress, service) {
			return true
		}
	}
	return false
}

// TrimPod keeps only what the gate needs, since every pod is watched.
func TrimPod(pod *corev1.Pod) {
	trimmed := corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace:         pod.Namespace,
		Name:              pod.Name,
		UID:               pod.UID,
		ResourceVersion:   pod.ResourceVersion,
		DeletionTimestamp: pod.DeletionTimestamp,
	}}
	if targets.HasGate(pod) {
		trimmed.Spec.ReadinessGates = pod.Spec.ReadinessGates
		trimmed.Status.Conditions = pod.Status.Conditions
	}
	*pod = trimmed
}

package targets

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// Gate is the readiness gate that holds a pod until its targets are healthy.
const Gate = "signalbox.dev/alb-target-healthy"

// isGate is true for our gate, and for those of AWS's controller, which would otherwise stay shut once it has gone.
func isGate(gate corev1.PodReadinessGate) bool {
	domain, _, _ := strings.Cut(string(gate.ConditionType), "/")
	return gate.ConditionType == Gate || domain == "target-health.elbv2.k8s.aws" || domain == "target-health.alb.ingress.k8s.aws"
}

// HasGate reports whether the pod has a readiness gate that the suite opens.
func HasGate(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.ReadinessGates, isGate) }

func shutGates(pod *corev1.Pod) []corev1.PodReadinessGate {
	return slices.DeleteFunc(slices.Clone(pod.Spec.ReadinessGates), func(gate corev1.PodReadinessGate) bool {
		return !isGate(gate) || conditionOf(pod, gate.ConditionType) == corev1.ConditionTrue
	})
}

// readyButForGate reports whether a pod with our gate has ready containers.
// It does not wait for other gates, whose controllers may be waiting for ours.
func readyButForGate(pod *corev1.Pod) bool {
	return HasGate(pod) && pod.DeletionTimestamp == nil && conditionOf(pod, corev1.ContainersReady) == corev1.ConditionTrue
}

func conditionOf(pod *corev1.Pod, name corev1.PodConditionType) corev1.ConditionStatus {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == name {
			return condition.Status
		}
	}
	return ""
}

// GateWaits lets a pod behind several load balancers wait for all of them.
type GateWaits struct {
	mu sync.Mutex
	// unhealthy has the pods that each key is waiting for.
	unhealthy map[string]map[apitypes.UID]bool
}

// Set replaces the pods that a key is waiting for.
func (g *GateWaits) Set(key string, pods map[apitypes.UID]bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unhealthy == nil {
		g.unhealthy = map[string]map[apitypes.UID]bool{}
	}
	g.unhealthy[key] = pods
	if len(pods) == 0 {
		delete(g.unhealthy, key)
	}
}

func (g *GateWaits) holds(pod apitypes.UID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, pods := range g.unhealthy {
		if pods[pod] {
			return true
		}
	}
	return false
}

// gateConditions opens a gate once, and never shuts it again: the load balancer's own checks take over.
func (f *Follower) gateConditions(gated map[apitypes.UID]*corev1.Pod, unhealthy map[apitypes.UID]bool) (conditions []provision.Condition[corev1.Pod]) {
	f.Gates.Set(f.Key, unhealthy)
	for _, uid := range lists.SortedKeys(gated) {
		for _, gate := range shutGates(gated[uid]) {
			condition := provision.Condition[corev1.Pod]{Object: gated[uid], Type: string(gate.ConditionType), Status: metav1.ConditionTrue, Reason: "TargetHealthy"}
			if f.Gates.holds(uid) {
				f.RecheckAfter(f.PollInterval())
				if conditionOf(gated[uid], gate.ConditionType) != "" {
					continue
				}
				condition.Status = metav1.ConditionFalse
				condition.Reason = "TargetNotHealthy"
				condition.Message = "Waiting for the load balancer's health check."
			}
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

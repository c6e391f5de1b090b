package targets

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

var slicesByService = read.ByLabel[discoveryv1.EndpointSlice](discoveryv1.LabelServiceName)

// target is an instance ID or an address, with a port.
type target struct {
	id   string
	port int32
}

// candidate is something that should be a target.
type candidate struct {
	target
	// node is where a pod runs, if that is known.
	node string
	// gated is the pod, if it waits for our readiness gate.
	gated *corev1.Pod
	// keepOnly is for a node that is not ready. It stays if it is there, since the
	// fault may be the control plane's, but AWS refuses to add a stopped instance.
	keepOnly bool
}

// candidates returns a binding's targets, and the pods behind them.
func (in Reader) candidates(b *Binding) (targets, pods []candidate, err error) {
	service, err := in.Services.Get(b.Namespace, b.Service)
	if errors.Is(err, read.ErrNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	port := b.PortOf(service)
	if port == nil {
		return nil, nil, nil
	}
	pods, err = in.endpoints(b, port)
	if err != nil || b.TargetType == types.TargetTypeEnumIp {
		return pods, pods, err
	}
	nodes, err := in.Nodes.List("")
	for _, node := range nodes {
		id := instanceOf(node)
		isChosen := takesTraffic(node) && b.Nodes.Matches(labels.Set(node.Labels))
		if isChosen && id != "" && port.NodePort != 0 {
			targets = append(targets, candidate{target: target{id: id, port: port.NodePort}, keepOnly: readinessOf(node) != corev1.ConditionTrue})
		}
	}
	return targets, pods, err
}

// PortOf returns the Service's port that the target group is for, or nil.
func (b *Binding) PortOf(service *corev1.Service) *corev1.ServicePort {
	if b.protocol == types.ProtocolEnumUdp {
		return wanted.PortWith(service, b.Port, corev1.ProtocolUDP)
	}
	return cmp.Or(wanted.PortOf(service, b.Port), wanted.PortWith(service, b.Port, corev1.ProtocolUDP))
}

func instanceOf(node *corev1.Node) string {
	id := node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
	if !strings.HasPrefix(id, "i-") {
		return ""
	}
	return id
}

// takesTraffic is false for a node that is excluded, or that an autoscaler is about to remove.
func takesTraffic(node *corev1.Node) bool {
	own := labels.Set(node.Labels)
	excluded := own.Has(corev1.LabelNodeExcludeBalancers) || own.Has("alpha.service-controller.kubernetes.io/exclude-balancer") ||
		own.Has("node-role.kubernetes.io/master") || own["eks.amazonaws.com/compute-type"] == "fargate"
	leaving := node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || (t.Key == "karpenter.sh/disrupted" && t.Effect == corev1.TaintEffectNoSchedule)
	})
	return !excluded && !leaving
}

func readinessOf(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionFalse
}

// onSilentNodes picks the endpoints that may only seem unready, because the control plane has lost touch with their nodes.
func (in Reader) onSilentNodes(unready []candidate) (silent []candidate, err error) {
	for _, one := range unready {
		if one.node == "" {
			continue
		}
		node, err := in.Nodes.Get("", one.node)
		if errors.Is(err, read.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if readinessOf(node) == corev1.ConditionUnknown {
			silent = append(silent, candidate{target: one.target, node: one.node, keepOnly: true})
		}
	}
	return silent, nil
}

// endpoints returns the ready ones or, if there is none, those on silent nodes.
func (in Reader) endpoints(b *Binding, port *corev1.ServicePort) (found []candidate, err error) {
	all, err := in.Slices.Find(slicesByService, b.Namespace, b.Service)
	if err != nil {
		return nil, err
	}
	var unready []candidate
	for _, slice := range all {
		at := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return aws.ToString(p.Name) == port.Name && p.Port != nil })
		if at < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 {
				continue
			}
			address, err := netip.ParseAddr(endpoint.Addresses[0])
			if err != nil || address.Is6() != b.ipv6 {
				continue
			}
			one := candidate{target: target{id: address.String(), port: *slice.Ports[at].Port}, node: aws.ToString(endpoint.NodeName)}
			if aws.ToBool(endpoint.Conditions.Terminating) {
				unready = append(unready, one)
				continue
			}
			ready := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
			if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Pod" {
				pod, err := in.Pods.Get(b.Namespace, ref.Name)
				if err != nil && !errors.Is(err, read.ErrNotFound) {
					return nil, err
				}
				// A pod that waits for our gate cannot become ready until it is a target.
				// Once the gate is open, the EndpointSlice takes a moment to say so.
				isThatPod := pod != nil && (ref.UID == "" || ref.UID == pod.UID)
				if isThatPod && readyButForGate(pod) {
					ready = true
					if len(shutGates(pod)) > 0 {
						one.gated = pod
					}
				}
			}
			if ready {
				found = append(found, one)
			} else {
				unready = append(unready, one)
			}
		}
	}
	if len(found) == 0 && b.TargetType == types.TargetTypeEnumIp {
		return in.onSilentNodes(unready)
	}
	return found, nil
}

package derive_test

import (
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

type pod struct {
	namespace string
	labels    labels.Set
}

func app(namespace, name string) pod { return pod{namespace, labels.Set{"app": name}} }

// reaches says what a network plugin would do with the stored policies.
func reaches(e *harness.Env, from, to pod, protocol corev1.Protocol, port int32) bool {
	e.T.Helper()
	var policies netv1.NetworkPolicyList
	require.NoError(e.T, e.Client.List(e.T.Context(), &policies, client.InNamespace(to.namespace)))
	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		require.NoError(e.T, err)
		return parsed.Matches(set)
	}
	admitsPeer := func(peer netv1.NetworkPolicyPeer) bool {
		inNamespace := from.namespace == to.namespace
		if peer.NamespaceSelector != nil {
			inNamespace = selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: from.namespace})
		}
		return inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, from.labels))
	}
	admitsPort := func(p netv1.NetworkPolicyPort) bool {
		return *p.Protocol == protocol && (p.Port == nil || p.Port.IntVal == port)
	}

	isolated := false
	for _, policy := range policies.Items {
		if !slices.Contains(policy.Spec.PolicyTypes, netv1.PolicyTypeIngress) || !selects(&policy.Spec.PodSelector, to.labels) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			if (len(rule.From) == 0 || slices.ContainsFunc(rule.From, admitsPeer)) && (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, admitsPort)) {
				return true
			}
		}
	}
	return !isolated
}

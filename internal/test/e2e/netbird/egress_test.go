package netbird_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func egressSpec(namespace, target string) string {
	return "networkRouterRef: {namespace: " + namespace + ", name: edge}, target: {" + target + "}, ports: [{name: sql, port: 5432}]"
}

// awaitEgress waits until the Service leads to the addresses, on the port that the router's forwarder has for the destination.
func (r *rig) awaitEgress(router *rig, name, destination string, addresses ...string) (port int32) {
	r.T.Helper()
	r.Await("the egress's endpoints", func() error {
		var rules []struct {
			Protocol, Dest string
			Port           int32
		}
		require.NoError(r.T, json.Unmarshal([]byte(text(router.get("ConfigMap/networkrouter-edge-forwarder"), "data", "rules.json")), &rules))
		var want, have []string
		for _, rule := range rules {
			for i := 0; rule.Dest == destination && rule.Protocol == "TCP" && i < len(addresses); i++ {
				port, want = rule.Port, append(want, fmt.Sprint(addresses[i], " sql ", rule.Port))
			}
		}
		var all discoveryv1.EndpointSliceList
		require.NoError(r.T, r.Client.List(r.T.Context(), &all, client.InNamespace(r.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: name}))
		for _, slice := range all.Items {
			for _, endpoint := range slice.Endpoints {
				for _, one := range slice.Ports {
					have = append(have, fmt.Sprint(endpoint.Addresses[0], " ", *one.Name, " ", *one.Port))
				}
			}
		}
		return harness.Want(len(want) == len(addresses) && slices.Equal(have, want), "it has %q, and the rules are %v", have, rules)
	})
	return port
}

func sliceOf(service, name, address string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}}},
	}
}

func TestAnEgressLeadsThroughItsRoutersPods(t *testing.T) {
	r := newRig(t)
	allowed, other := &rig{Env: r.In(r.NewNamespace())}, &rig{Env: r.In(r.NewNamespace())}
	r.start("--watch-namespace="+r.Namespace+","+allowed.Namespace+","+other.Namespace, "--netbird-egress-namespaces="+allowed.Namespace)
	allowed.put("NetworkEgress/db", egressSpec(r.Namespace, "fqdn: {hostname: db.company.test}"))
	allowed.await("NetworkEgress/db", "Ready", "Dependency")
	r.put("NetworkRouter/edge", routerSpec)
	pods := sliceOf("networkrouter-edge-forwarder", "pods", "10.0.0.1")
	r.Create(pods)
	port := allowed.awaitEgress(r, "db", "db.company.test:5432", "10.0.0.1")
	r.runPods("networkrouter-edge")
	allowed.ready("NetworkEgress/db")

	deployment := &appsv1.Deployment{ObjectMeta: named("networkrouter-edge")}
	r.Get(deployment)
	pod := deployment.Spec.Template.Spec
	assert.Equal(t, []string{"--configmap-name", "networkrouter-edge-forwarder", "--configmap-namespace", r.Namespace}, pod.Containers[1].Args)
	config, err := r.ControlPlane.ServiceAccountConfig(t.Context(), r.Namespace, pod.ServiceAccountName)
	require.NoError(t, err)
	asForwarder, err := client.NewWithWatch(config, client.Options{})
	require.NoError(t, err)
	r.Await("the forwarder's own call", func() error {
		watch, err := asForwarder.Watch(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(r.Namespace), client.MatchingFields{"metadata.name": pod.Containers[1].Args[1]})
		if err == nil {
			watch.Stop()
		}
		return err
	})

	// NetBird's operator leaves a slice like this, whose pod has gone.
	stale := sliceOf("db", "db-abcde", "10.0.0.9")
	stale.Labels[discoveryv1.LabelManagedBy] = "netbird-operator.netbird.io"
	stale.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(allowed.get("Service/db"), corev1.SchemeGroupVersion.WithKind("Service"))}
	allowed.Create(stale)
	allowed.AwaitGone(stale)

	r.put("NetworkEgress/six", egressSpec(r.Namespace, "ip: {address: 'fd00::1'}"))
	// A forwarder may have stopped watching its rules, so only new pods are sure to have the new destination.
	r.await("NetworkEgress/six", "Ready", "Dependency")
	before := deployment.Spec.Template.DeepCopy()
	r.AwaitObject(deployment, func() error {
		return harness.Want(!maps.Equal(before.Annotations, deployment.Spec.Template.Annotations), "its pods do not roll")
	})
	r.runPods("networkrouter-edge")
	r.ready("NetworkEgress/six")
	r.Update(pods, func() { pods.Endpoints[0].Addresses[0] = "10.0.0.2" })
	assert.NotEqual(t, port, r.awaitEgress(r, "six", "[fd00::1]:5432", "10.0.0.2"))
	assert.Equal(t, port, allowed.awaitEgress(r, "db", "db.company.test:5432", "10.0.0.2"))

	other.put("NetworkEgress/db", egressSpec(r.Namespace, "ip: {address: 10.9.9.9}"))
	other.await("NetworkEgress/db", "Ready", "NamespaceNotAllowed")
	assert.Empty(t, other.list("Service"))
	r.put("NetworkEgress/six", egressSpec(r.Namespace, "ip: {address: 'fe80::1'}"))
	r.await("NetworkEgress/six", "Ready", "InvalidConfig")
	allowed.remove("NetworkEgress/db")
	r.awaitGone("Service/six", "Service/networkrouter-edge-forwarder")
}

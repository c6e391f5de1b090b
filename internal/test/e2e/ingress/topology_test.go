package ingress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestTopologyAwareRouting(t *testing.T) {
	e := parallel(t)
	// Without addresses, it appears in no other test's status.
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace, Labels: map[string]string{corev1.LabelTopologyZone: "east"}}}
	e.Create(node)
	service := pods.NewService(e.Namespace, "web")
	service.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferSameZone)
	web := e.Expose(service, e.EchoPod("web", 1), e.EchoPod("web", 2), e.EchoPod("web", 3))
	inZone := func(zone string) *discoveryv1.EndpointHints {
		return &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: zone}}}
	}
	onNode := func(name, zone string) *discoveryv1.EndpointHints {
		hints := inZone(zone)
		hints.ForNodes = []discoveryv1.ForNode{{Name: name}}
		return hints
	}
	hint := func(all ...*discoveryv1.EndpointHints) {
		e.Update(web.Slice, func() {
			for i := range all {
				web.Slice.Endpoints[i].Hints = all[i]
			}
		})
	}
	hint(inZone("east"), inZone("east"), inZone("west"))
	m := serve(e, "--topology-node="+node.Name)
	awaitShares := func(why string, want map[string]int) {
		e.Await(why, func() error {
			got := shares(m, 6)
			return harness.Want(assert.ObjectsAreEqual(want, got), "got %v", got)
		})
	}
	everywhere := map[string]int{"web-1": 2, "web-2": 2, "web-3": 2}
	awaitShares("its own zone", map[string]int{"web-1": 3, "web-2": 3})
	assert.Equal(t, everywhere, shares(e.StartManager(), 6), "without the flag")

	hint(inZone("east"), nil, inZone("west"))
	awaitShares("every zone, while an endpoint lacks hints", everywhere)

	hint(onNode("other", "east"), onNode(node.Name, "east"), onNode("far", "west"))
	awaitShares("its own node", map[string]int{"web-2": 6})

	hint(inZone("east"), inZone("north"), inZone("west"))
	e.Update(node, func() { node.Labels[corev1.LabelTopologyZone] = "west" })
	awaitShares("the Node's new zone", map[string]int{"web-3": 6})

	e.Update(service, func() { service.Spec.TrafficDistribution = nil })
	awaitShares("every zone, for a Service that does not ask", everywhere)

	e.Update(service, func() { metav1.SetMetaDataAnnotation(&service.ObjectMeta, corev1.AnnotationTopologyMode, "Auto") })
	awaitShares("its own zone, by the annotation", map[string]int{"web-3": 6})

	e.Update(web.Slice, func() { web.Slice.Endpoints[2].Conditions.Ready = new(false) })
	awaitShares("the other zones, when its own has no ready endpoint", map[string]int{"web-1": 3, "web-2": 3})
}

func TestOnlyTheIngressesOfSelectedNamespacesAreServed(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	ingress := harness.Ingress("web", "web.test", "/", "web")
	e.Create(ingress)
	m := e.StartManager("--watch-namespace-selector=edge=" + e.Namespace)
	m.Expect("http://web.test/", notFound)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(namespace, func() { metav1.SetMetaDataLabel(&namespace.ObjectMeta, "edge", e.Namespace) })
	m.Await("http://web.test/", traffic.From("web"))
	e.AwaitAddresses(ingress, harness.PublishedAddress)

	e.Update(namespace, func() { delete(namespace.Labels, "edge") })
	m.Await("http://web.test/", notFound)
	e.AwaitAddresses(ingress)
}

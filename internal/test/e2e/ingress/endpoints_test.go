package ingress

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// shares counts which pods answer so many requests to web.test.
func shares(m *harness.Manager, requests int) map[string]int {
	counts := map[string]int{}
	for range requests {
		counts[m.Expect("http://web.test/", traffic.From("web")).Echo.Pod]++
	}
	return counts
}

func TestSlicesAreMergedAndBalanced(t *testing.T) {
	e := parallel(t)
	one, two, three := e.EchoPod("web", 1), e.EchoPod("web", 2), e.EchoPod("web", 3)
	web := e.Expose(pods.NewService(e.Namespace, "web"), one, two)
	overlapping := pods.NewEndpointSlice(web.Service, two, three)
	overlapping.Name = "web-more"
	e.Create(overlapping)

	assert.Equal(t, map[string]int{"web-1": 4, "web-2": 4, "web-3": 4}, shares(serve(e), 12))
}

func TestEndpointConditions(t *testing.T) {
	e := parallel(t)
	web := e.Expose(pods.NewService(e.Namespace, "web"), e.EchoPod("web", 1), e.EchoPod("web", 2), e.EchoPod("web", 3))
	set := func(conditions ...discoveryv1.EndpointConditions) {
		e.Update(web.Slice, func() {
			for i := range conditions {
				web.Slice.Endpoints[i].Conditions = conditions[i]
			}
		})
	}
	var (
		unset    = discoveryv1.EndpointConditions{}
		unready  = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
		draining = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	)

	set(unset, unready, draining)
	m := serve(e)
	assert.Equal(t, map[string]int{"web-1": 6}, shares(m, 6), "unset conditions mean ready")

	set(unready, unready, draining)
	m.Await("http://web.test/", traffic.FromPod("web-3"))
	assert.Equal(t, map[string]int{"web-3": 6}, shares(m, 6), "with none ready, those still serving are used")

	set(unready, unready, unready)
	m.Await("http://web.test/", unavailable)
}

func TestSlicePortWithoutANumber(t *testing.T) {
	e := parallel(t)
	web := e.Backend("web")
	numberless := pods.NewEndpointSlice(web.Service, e.EchoPod("web", 2))
	numberless.Name, numberless.Ports[0].Port = "web-numberless", nil
	e.Create(numberless)

	assert.Equal(t, map[string]int{"web-1": 4}, shares(serve(e), 4))
}

func TestASliceNeedNotNameItsPortAsTheServiceDoes(t *testing.T) {
	e := parallel(t)
	web := e.Backend("web")
	for i, ports := range [][]discoveryv1.EndpointPort{{{Port: new(int32(pods.Port))}}, {{Name: new("other"), Port: new(int32(1))}}, nil} {
		slice := pods.NewEndpointSlice(web.Service, e.EchoPod("web", i+2))
		slice.Name = fmt.Sprint("written-", i)
		slice.Ports = ports
		e.Create(slice)
	}
	assert.Equal(t, map[string]int{"web-1": 2, "web-2": 2, "web-3": 2, "web-4": 2}, shares(serve(e), 8))
}

func TestDualStackServiceUsesOneFamily(t *testing.T) {
	e := parallel(t)
	ipv6Pod := func(service string) *pods.Pod {
		return e.Network.NewIPv6Pod(service).Serve(pods.Port, pods.EchoHandler(service, service+"-ipv6"))
	}
	dual, single := pods.NewService(e.Namespace, "web"), pods.NewService(e.Namespace, "six")
	dual.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	single.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	e.Expose(dual, e.EchoPod("web", 1))
	e.Create(pods.NewEndpointSlice(dual, ipv6Pod("web")))
	e.Expose(single, ipv6Pod("six"))
	e.Create(harness.Ingress("six", "six.test", "/", "six"))
	m := serve(e)

	assert.Len(t, shares(m, 6), 1)
	m.Expect("http://six.test/", traffic.FromPod("six-ipv6"))
}

func TestExternalName(t *testing.T) {
	e := parallel(t)
	externalName := func(name, host string) *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host},
		}
	}
	e.Network.SetName("origin.test", e.Network.NewPod("origin").Serve(80, pods.EchoHandler("origin", "origin")).IP)
	e.Create(externalName("web", "origin.test"), externalName("lost", "unknown.test"), harness.Ingress("lost", "lost.test", "/", "lost"))
	m := serve(e)

	assert.Equal(t, "web.test", m.Expect("http://web.test/", traffic.From("origin")).Echo.Host)
	assert.Contains(t, []int{http.StatusBadGateway, http.StatusServiceUnavailable}, m.Request("http://lost.test/").Status)
}

func TestAnotherEndpointIsTriedWhenADialFails(t *testing.T) {
	e := parallel(t)
	e.Expose(pods.NewService(e.Namespace, "web"), e.Network.NewPod("dead"), e.EchoPod("web", 1))
	m := serve(e)

	for range 6 {
		response := m.Expect("http://web.test/", traffic.FromPod("web-1"), traffic.Method(http.MethodPost), traffic.Body("order"))
		assert.Equal(t, "order", response.Echo.Body)
	}
}

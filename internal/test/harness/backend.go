package harness

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/signalbox-dev/signalbox/internal/test/pods"
)

// Backend is a Service, its EndpointSlice and its pods.
type Backend struct {
	Service *corev1.Service
	Slice   *discoveryv1.EndpointSlice
	Pods    []*pods.Pod

	env *Env
}

// Backend makes a Service with port 80, named http, and one echo pod, named <name>-1.
func (e *Env) Backend(name string) *Backend {
	e.T.Helper()
	return e.Expose(pods.NewService(e.Namespace, name), e.EchoPod(name, 1))
}

// BackendFunc is Backend with a handler of your own.
func (e *Env) BackendFunc(name string, handler http.HandlerFunc) *Backend {
	e.T.Helper()
	return e.Expose(pods.NewService(e.Namespace, name), e.Network.NewPod(name+"-1").Serve(pods.Port, handler))
}

// EchoPod starts an echo pod named <service>-<number>, on pods.Port.
func (e *Env) EchoPod(service string, number int) *pods.Pod {
	name := fmt.Sprintf("%s-%d", service, number)
	return e.Network.NewPod(name).Serve(pods.Port, pods.EchoHandler(service, name))
}

// Expose creates a Service, and an EndpointSlice in which the pods are ready.
func (e *Env) Expose(service *corev1.Service, members ...*pods.Pod) *Backend {
	e.T.Helper()
	e.Create(service)
	slice := pods.NewEndpointSlice(service, members...)
	e.Create(slice)
	return &Backend{Service: service, Slice: slice, Pods: members, env: e}
}

// SetPods makes these the ready endpoints. Pods that leave keep running.
func (b *Backend) SetPods(members ...*pods.Pod) {
	b.env.T.Helper()
	b.Pods = members
	b.env.Update(b.Slice, func() { b.Slice.Endpoints = pods.Endpoints(members...) })
}

//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

const (
	routesPerService = 10
	routesPerSecret  = 5
	secretSize       = 20 << 10
	// firstAdded is above the number of any object that is loaded.
	firstAdded = 1_000_000

	// podRange is the one set aside for benchmarks.
	podRange        = "198.18.0.1/16"
	namespace       = metav1.NamespaceDefault
	className       = "signalbox"
	classController = "traefik.io/ingress-controller"
	secureHost      = "secure.bench.test"
)

// cluster is a control plane whose Client has no rate limit.
type cluster struct {
	*controlplane.ControlPlane
	// kubeconfig has the generated roles of the default suites.
	kubeconfig string
	authority  *certs.Certificate
	// added numbers the objects that are made while measuring, apart from those that are loaded.
	added int
}

// newCluster returns the cluster that the sections share, emptied.
func (b *bench) newCluster(ctx context.Context, crds ...string) (c *cluster, err error) {
	if b.shared == nil {
		b.shared, err = startCluster(ctx)
	} else {
		err = b.shared.empty(ctx)
	}
	if err != nil {
		return nil, err
	}
	return b.shared, b.shared.InstallCRDs(ctx, crds...)
}

func startCluster(ctx context.Context) (_ *cluster, err error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{AddToScheme: []func(*runtime.Scheme) error{gatewayv1.Install, kongv1.AddToScheme}})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			plane.Stop()
		}
	}()
	unlimited := rest.CopyConfig(plane.Config)
	unlimited.QPS = -1
	plane.Client, err = client.NewWithWatch(unlimited, client.Options{Scheme: plane.Client.Scheme()})
	if err != nil {
		return nil, err
	}
	c := &cluster{ControlPlane: plane, authority: certs.NewCA("bench"), added: firstAdded}
	c.kubeconfig, err = c.kubeconfigOf(ctx, "ingress", "kong", "knative", "gateway")
	if err != nil {
		return nil, err
	}
	// Signalbox serves the class for its name, and Traefik for its controller.
	class := &netv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: className}, Spec: netv1.IngressClassSpec{Controller: classController}}
	if err := c.create(ctx, class, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant}}); err != nil {
		return nil, err
	}
	return c, nil
}

// newClusterOf returns a cluster with that many of the usual routes.
func (b *bench) newClusterOf(ctx context.Context, routes int, crds ...string) (*cluster, error) {
	c, err := b.newCluster(ctx, crds...)
	if err != nil {
		return nil, err
	}
	b.progress("loading %s routes", count(routes))
	return c, c.load(ctx, 0, routes, routeObjects)
}

func (c *cluster) kubeconfigOf(ctx context.Context, suites ...string) (string, error) {
	config, err := c.SuiteConfig(ctx, suites...)
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(config)
}

func (c *cluster) next() int {
	c.added++
	return c.added
}

func (c *cluster) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return nil
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func numbered(stem string, i int) string { return stem + "-" + strconv.Itoa(i) }

func hostOf(i int) string { return numbered("route", i) + ".bench.test" }

func podAddress(i int) string {
	return netip.AddrFrom4([4]byte{198, 18, byte(1 + i/250), byte(1 + i%250)}).String()
}

// serviceOf is the Service of a loaded route. Those that are added later use the first.
func serviceOf(route int) string {
	if route > firstAdded {
		route = 0
	}
	return numbered("service", route/routesPerService)
}

func routeRequest(i int) request { return request{host: hostOf(i), path: "/"} }

// routeObjects are one route with its share of Services and unrelated Secrets.
func routeObjects(i int) []client.Object {
	objects := append(serviceFor(i), ingress(i, routeRequest(i)))
	if i%routesPerSecret == 0 && i < firstAdded {
		objects = append(objects, unrelatedSecret(numbered("unrelated", i)))
	}
	return objects
}

// serviceFor returns a Service and its slice for the first of its routes.
func serviceFor(route int) []client.Object {
	if route%routesPerService != 0 || route > firstAdded {
		return nil
	}
	name := serviceOf(route)
	return []client.Object{service(name), slice(name, name, backendPort, podAddress(route/routesPerService))}
}

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
	}}
}

func slice(name, service string, port int32, addresses ...string) *discoveryv1.EndpointSlice {
	s := &discoveryv1.EndpointSlice{
		ObjectMeta: named(name), AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: &port}},
	}
	s.Labels = map[string]string{discoveryv1.LabelServiceName: service}
	for _, address := range addresses {
		s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true)},
		})
	}
	return s
}

// ingress routes the request. A secure one's certificate is in the Secret of the Ingress's name.
func ingress(i int, r request) *netv1.Ingress {
	object := &netv1.Ingress{ObjectMeta: named(numbered("route", i)), Spec: netv1.IngressSpec{
		IngressClassName: new(className),
		Rules: []netv1.IngressRule{{Host: r.host, IngressRuleValue: netv1.IngressRuleValue{HTTP: &netv1.HTTPIngressRuleValue{
			Paths: []netv1.HTTPIngressPath{{Path: r.path, PathType: new(netv1.PathTypePrefix), Backend: netv1.IngressBackend{
				Service: &netv1.IngressServiceBackend{Name: serviceOf(i), Port: netv1.ServiceBackendPort{Number: 80}},
			}}},
		}}}},
	}}
	if r.roots != nil {
		object.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{r.host}, SecretName: object.Name}}
		object.Annotations = map[string]string{"traefik.ingress.kubernetes.io/router.entrypoints": "websecure"}
	}
	return object
}

func unrelatedSecret(name string) *corev1.Secret {
	data := make([]byte, secretSize)
	_, _ = rand.Read(data)
	return &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"release": data}}
}

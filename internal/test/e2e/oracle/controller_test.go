//go:build oracle

package oracle

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// These flags name a running ingress-nginx, which serves the class nginx and has the standard ConfigMap.
var (
	controllerKubeconfig = flag.String("controller-kubeconfig", "", "The cluster of a running ingress-nginx. The tests replace its ConfigMap's content while they run.")
	controllerHTTP       = flag.String("controller-http", "127.0.0.1:80", "Where it takes HTTP. It must see the client as 127.0.0.1.")
	controllerHTTPS      = flag.String("controller-https", "127.0.0.1:443", "Where it takes HTTPS.")
	backendIP            = flag.String("backend-ip", "", "An address of this machine, other than loopback, at which it reaches the tests' backends.")
)

func hasController() bool { return *controllerKubeconfig != "" }

// controllerDefaults allow all that the cases use. With one worker, one answer shows that a change has arrived.
var controllerDefaults = values{
	"allow-snippet-annotations":       "true",
	"annotations-risk-level":          "Critical",
	"strict-validate-path-type":       "false",
	"global-allowed-response-headers": "X-Frame-Options,X-Answered",
	"worker-processes":                "1",
}

// controller is a running ingress-nginx, while one test uses it.
type controller struct {
	*world
	api kube.Client
	// exposed has the address at which the controller reaches each backend.
	exposed map[string]netip.AddrPort
}

// useController gives the controller's cluster the same objects as Signalbox's, in a namespace of the same name.
func (w *world) useController(settings values, hosts []host) *client {
	config, err := clientcmd.BuildConfigFromFlags("", *controllerKubeconfig)
	require.NoError(w.T, err)
	config.QPS = -1
	api, err := kube.New(config, kube.Options{})
	require.NoError(w.T, err)
	c := &controller{world: w, api: api, exposed: map[string]netip.AddrPort{}}

	c.createNamespace()
	c.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "users"}, StringData: values{"auth": users}})
	for name, data := range configMaps {
		c.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	for name, address := range w.backends {
		c.expose(name, address)
	}
	c.configure(settings)
	w.T.Cleanup(c.removeIngresses)
	c.createIngresses(hosts)
	c.awaitReload()
	return newClient(w.T, *controllerHTTP, *controllerHTTPS)
}

func (c *controller) create(object kube.Object) {
	object.SetNamespace(c.Namespace)
	require.NoError(c.T, c.api.Create(c.T.Context(), object))
}

func (c *controller) createNamespace() {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}
	require.NoError(c.T, c.api.Create(c.T.Context(), namespace))
	c.T.Cleanup(func() { assert.NoError(c.T, c.api.Delete(context.Background(), namespace)) })
}

// removeIngresses waits until the controller has forgotten them. A change to its ConfigMap before that would bring some back.
func (c *controller) removeIngresses() {
	for _, selector := range []string{"metadata.name!=last", "metadata.name=last"} {
		chosen := kube.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(selector)}
		require.NoError(c.T, c.api.DeleteAllOf(context.Background(), &netv1.Ingress{}, kube.InNamespace(c.Namespace), chosen))
	}
	c.Await("ingress-nginx to drop the Ingresses", func() error {
		return harness.Want(!strings.HasPrefix(c.probe().Body, "from a"), "it still serves them")
	})
	c.takeReceived()
}

// expose makes a Service of a backend on loopback, which no EndpointSlice may name.
func (c *controller) expose(name, address string) {
	require.NotEmpty(c.T, *backendIP, "-controller-kubeconfig needs -backend-ip")
	listener, err := net.Listen("tcp", net.JoinHostPort(*backendIP, "0"))
	require.NoError(c.T, err)
	c.T.Cleanup(func() { _ = listener.Close() })
	go forward(listener, address)
	exposed := netip.MustParseAddrPort(listener.Addr().String())
	c.exposed[name] = exposed

	c.create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 80}}},
	})
	c.create(&discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: values{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{exposed.Addr().String()}}},
		Ports:       []discoveryv1.EndpointPort{{Port: new(int32(exposed.Port()))}},
	})
}

func forward(listener net.Listener, address string) {
	copyAndClose := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	for {
		accepted, err := listener.Accept()
		if err != nil {
			return
		}
		backend, err := net.Dial("tcp", address)
		if err != nil {
			_ = accepted.Close()
			continue
		}
		go copyAndClose(backend, accepted)
		go copyAndClose(accepted, backend)
	}
}

// configure replaces the ConfigMap's content until the test ends.
func (c *controller) configure(settings values) {
	data := maps.Clone(controllerDefaults)
	maps.Copy(data, c.inNamespace(settings, ""))
	// These stand in for DNS.
	for name, address := range c.exposed {
		data["http-snippet"] += fmt.Sprintf("\nupstream %s.test { server %s; }", name, address)
	}
	data["server-snippet"] += fmt.Sprintf("\nif ($http_x_which_settings) { return 200 %s; }", c.Namespace)

	object := &corev1.ConfigMap{}
	require.NoError(c.T, c.api.Get(c.T.Context(), nginx.StandardConfigMap, object))
	original := object.Data
	object.Data = data
	require.NoError(c.T, c.api.Update(c.T.Context(), object))
	c.T.Cleanup(func() {
		object.Data = original
		assert.NoError(c.T, c.api.Update(context.Background(), object))
	})
	// The controller never looks again at an Ingress that the earlier settings forbade.
	c.Await("ingress-nginx to take the settings", func() error {
		answer := c.probe("X-Which-Settings: 1")
		return harness.Want(answer.Body == c.Namespace, "got %d, %.40q", answer.Status, answer.Body)
	})
}

// probe asks for the namespace's own host on a new connection, since an old worker goes on serving those that it has.
func (c *controller) probe(headers ...string) outcome {
	client := newClient(c.T, *controllerHTTP, *controllerHTTPS)
	defer client.close()
	return client.send(request{method: http.MethodGet, host: c.Namespace + ".test", target: "/", headers: headers})
}

// createIngresses makes those of one host in different seconds, since the controller tells their order by their age.
func (c *controller) createIngresses(hosts []host) {
	var latest time.Time
	for position := 0; ; position++ {
		var batch []*netv1.Ingress
		for _, h := range hosts {
			if position < len(h.ingresses) {
				batch = append(batch, c.ingressOf(h.name, h.ingresses[position]))
			}
		}
		if batch == nil {
			return
		}
		c.Await("the next second", func() error { return harness.Want(c.clock().After(latest), "it is still %s", latest) })
		for _, object := range batch {
			c.create(object)
			latest = object.CreationTimestamp.Time
		}
	}
}

// clock is the API server's.
func (c *controller) clock() time.Time {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "clock"}}
	require.NoError(c.T, c.api.Create(c.T.Context(), probe, kube.DryRunAll))
	return probe.CreationTimestamp.Time
}

// awaitReload makes one more Ingress, with a Service of its own. Once that is served, so is all the rest.
func (c *controller) awaitReload() {
	hostName := c.Namespace + ".test"
	c.expose("last", c.backends["a"])
	c.create(c.ingressOf(hostName, ingress{
		name:        "last",
		annotations: values{"whitelist-source-range": "127.0.0.1", "enable-global-auth": "false"},
		paths:       []path{{prefix, "/", "last"}},
	}))
	c.Await("ingress-nginx to reload", func() error {
		answer := c.probe()
		return harness.Want(strings.HasPrefix(answer.Body, "from a"), "got %d", answer.Status)
	})
	c.takeReceived()
}

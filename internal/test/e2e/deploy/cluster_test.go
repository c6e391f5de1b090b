package deploy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

const (
	echoImage = "hashicorp/http-echo"
	echoPort  = 5678
)

// cluster is a real API server, with stand-ins for what the guides need around it: nodes, load balancers and DNS.
type cluster struct {
	*harness.Env
	authority     *certs.Certificate
	authorityFile string
	// internet takes curl's CONNECT requests.
	internet *httptest.Server
	// reachable has the loopback address that stands for each public "host:port".
	reachable sync.Map

	workloads map[types.UID]*workload
	// published has the version of each Service for which its endpoints were written.
	published map[types.UID]string
	addresses int
}

// workload is a Deployment that runs, as a manager or as an application.
type workload struct {
	*appsv1.Deployment
	manager *harness.Manager
	pod     *pods.Pod
}

func newCluster(t *testing.T) *cluster {
	gatewayKinds, err := gatewayapi.CRDs("standard")
	require.NoError(t, err)
	e := harness.NewIsolated(t, controlplane.Options{
		CRDs:        []string{gatewayKinds, controlplane.RepoPath("internal/test/e2e/ingress/testdata/cert-manager.yaml")},
		AddToScheme: []func(*runtime.Scheme) error{gatewayv1.Install},
	})
	c := &cluster{
		Env:           e.In(metav1.NamespaceDefault),
		authority:     certs.NewCA("public"),
		authorityFile: filepath.Join(t.TempDir(), "ca.pem"),
		workloads:     map[types.UID]*workload{},
		published:     map[types.UID]string{},
	}
	require.NoError(t, os.WriteFile(c.authorityFile, c.authority.CertPEM, 0o600))
	c.internet = httptest.NewServer(http.HandlerFunc(c.connect))
	t.Cleanup(c.internet.Close)
	c.startIdentityProvider()
	return c
}

// step does what the cluster and its surroundings would have done since the last command.
func (c *cluster) step() {
	var deployments appsv1.DeploymentList
	require.NoError(c.T, c.Client.List(c.T.Context(), &deployments))
	for i := range deployments.Items {
		c.runDeployment(&deployments.Items[i])
	}
	var services corev1.ServiceList
	require.NoError(c.T, c.Client.List(c.T.Context(), &services))
	for i := range services.Items {
		c.serveService(&services.Items[i])
	}
	c.updateDNS()
	c.issueCertificates()
}

func (c *cluster) runDeployment(deployment *appsv1.Deployment) {
	old := c.workloads[deployment.UID]
	if old != nil && old.Generation == deployment.Generation {
		return
	}
	w := &workload{Deployment: deployment}
	c.workloads[deployment.UID] = w
	container := deployment.Spec.Template.Spec.Containers[0]
	switch {
	case container.Image == echoImage:
		text := strings.TrimPrefix(container.Command[1], "-text=")
		w.pod = c.Network.NewPod(deployment.Name+"-1").Serve(echoPort, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintln(w, text)
		}))
	case deployment.Labels["app.kubernetes.io/name"] == "signalbox":
		if old != nil {
			old.manager.Stop()
		}
		w.manager = c.startManager(deployment)
	}
	c.UpdateStatus(deployment, func() {
		ready := *deployment.Spec.Replicas
		deployment.Status = appsv1.DeploymentStatus{Replicas: ready, ReadyReplicas: ready}
	})
}

func (c *cluster) startManager(deployment *appsv1.Deployment) *harness.Manager {
	in := deployedIn(c.Env, deployment.Namespace, deployment.Name)
	ports, release, err := gatewayapi.ReservePorts(4)
	require.NoError(c.T, err)
	c.T.Cleanup(release)
	in.flags = append(in.flags, "--listener-host=127.0.0.1", "--gateway-ports="+ports, "--auth-ca-file="+c.authorityFile)
	for _, port := range in.values("--tail-port") {
		address := servers.FreeAddress(c.T)
		in.tailPort = int(netip.MustParseAddrPort(address).Port())
		pod := metav1.ObjectMeta{Namespace: deployment.Namespace, GenerateName: deployment.Name + "-", Labels: deployment.Spec.Template.Labels}
		c.AddForwardedPod(pod, port, address)
	}
	return in.start(c.Env)
}

func (c *cluster) serveService(service *corev1.Service) {
	for _, w := range c.workloads {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		if w.Namespace != service.Namespace || selector.Empty() || !selector.Matches(labels.Set(w.Spec.Template.Labels)) {
			continue
		}
		if w.pod != nil {
			c.publishEndpoints(service, w.pod)
		}
		if w.manager != nil && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			c.balance(service, w.manager)
		}
	}
}

func (c *cluster) publishEndpoints(service *corev1.Service, pod *pods.Pod) {
	slice := pods.NewEndpointSlice(service, pod)
	slice.Endpoints[0].TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: service.Namespace, Name: pod.Name}
	if c.published[service.UID] != service.ResourceVersion {
		require.NoError(c.T, client.IgnoreNotFound(c.Client.Delete(c.T.Context(), slice)))
		c.Create(slice)
		c.published[service.UID] = service.ResourceVersion
	}
}

// balance gives a Service an address, whose ports lead to the manager.
func (c *cluster) balance(service *corev1.Service, m *harness.Manager) {
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		c.addresses++
		address := corev1.LoadBalancerIngress{IP: fmt.Sprintf("192.0.2.%d", c.addresses)}
		c.UpdateStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{address} })
	}
	namedPorts := map[string]string{"http": m.HTTP, "https": m.HTTPS}
	for _, port := range service.Spec.Ports {
		target, named := namedPorts[port.TargetPort.StrVal]
		if !named {
			target = "127.0.0.1:" + port.TargetPort.String()
		}
		c.reachable.Store(fmt.Sprintf("%s:%d", service.Status.LoadBalancer.Ingress[0].IP, port.Port), target)
	}
}

// connect leads only to the cluster's own load balancers.
func (c *cluster) connect(w http.ResponseWriter, r *http.Request) {
	target, known := c.reachable.Load(r.Host)
	if !known {
		http.NotFound(w, r)
		return
	}
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", fmt.Sprint(target))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, conn)
		_ = server.Close()
	}()
	_, _ = io.Copy(conn, server)
}

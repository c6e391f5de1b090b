//go:build conformance

// Package knative_test runs Knative's own Ingress conformance suite, unmodified, against
// bin/signalbox. `make conformance-knative` builds what it needs and starts it.
package knative_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"knative.dev/networking/test"
	"knative.dev/networking/test/conformance/ingress"
	pkgtest "knative.dev/pkg/test"

	"github.com/signalbox-dev/signalbox/internal/test/conformance/managerpod"
	"github.com/signalbox-dev/signalbox/internal/test/conformance/node"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

const (
	publicService       = "signalbox"
	clusterLocalService = "signalbox-cluster-local"
	imageRepository     = "knative"
)

// images are the suite's backends, which the make target builds.
var images = []string{"grpc-ping", "httpproxy", "retry", "runtime", "timeout", "wsserver"}

func TestIngressConformance(t *testing.T) {
	require.NotEmpty(t, os.Getenv("IN_NETWORK_NAMESPACE"), "run this with `make conformance-knative`")
	plane, machine := startCluster(t)
	clusterLocalAddress := node.Pool.Addr().Next().String()
	createService(t, plane, publicService, "", port("http", 80, 8000), port("https", 443, 8443))
	createService(t, plane, clusterLocalService, clusterLocalAddress, port("http2", 80, 8001))
	nameHost(t, clusterLocalService+"."+managerpod.Namespace+".svc.cluster.local", clusterLocalAddress)
	managerpod.Start(t, plane, machine, "knative", "proxy", "--cluster-local-address=:8001",
		"--publish-service="+managerpod.Namespace+"/"+publicService, "--cluster-local-service="+managerpod.Namespace+"/"+clusterLocalService)

	pkgtest.Flags.Kubeconfig = plane.Kubeconfig
	pkgtest.Flags.DockerRepo = imageRepository
	test.NetworkingFlags.IngressClass = "signalbox"
	test.NetworkingFlags.EnableBetaFeatures = true
	test.NetworkingFlags.EnableAlphaFeatures = true
	ingress.RunConformance(t)
}

func startCluster(t *testing.T) (*controlplane.ControlPlane, *node.Node) {
	crd, err := controlplane.ModulePath("knative.dev/networking", "config", "ingress.yaml")
	require.NoError(t, err)
	// The suite waits for Endpoints, and Signalbox reads EndpointSlices.
	plane, err := controlplane.Start(t.Context(), controlplane.Options{CRDs: []string{crd}, Controllers: []string{"endpoint", "endpointslice"}})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)

	programs := map[string]string{"signalbox": controlplane.RepoPath("bin/signalbox")}
	for _, image := range images {
		programs[imageRepository+"/"+image] = controlplane.RepoPath("bin/conformance/knative", image)
	}
	machine, err := node.Start(t.Context(), node.Options{Client: kubernetes.NewForConfigOrDie(plane.Config), Dir: t.TempDir(), Programs: programs})
	require.NoError(t, err)
	t.Cleanup(machine.Stop)
	for _, name := range []string{managerpod.Namespace, test.ServingNamespace} {
		require.NoError(t, plane.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return plane, machine
}

func port(name string, number, target int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: number, TargetPort: intstr.FromInt32(target)}
}

// createService leads to the proxy. It is a LoadBalancer, since the node forwards no cluster IP. address may be empty.
func createService(t *testing.T, plane *controlplane.ControlPlane, name, address string, ports ...corev1.ServicePort) {
	require.NoError(t, plane.Client.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: managerpod.Namespace, Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerIP: address, Selector: managerpod.Labels("proxy"), Ports: ports},
	}))
}

// nameHost stands in for the cluster's DNS. The make target gives the test a mount namespace, which its Pods share and nothing else does.
func nameHost(t *testing.T, name, address string) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hosts, fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", address, name), 0o600))
	require.NoError(t, syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""))
}

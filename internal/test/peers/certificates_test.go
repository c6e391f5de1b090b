//go:build peers

package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// The network namespace is the test's own, so these ports are free.
const (
	acmeAddress       = "127.0.0.1:14000"
	managementAddress = "127.0.0.1:15000"
	dnsAddress        = "127.0.0.1:8053"
	gatewayPorts      = "20000-20009"
)

const (
	solverLabel = "acme.cert-manager.io/http01-solver"
	solverPort  = 8089
	// issueTimeout allows for cert-manager, which checks a solver every 10 s.
	issueTimeout = 4 * time.Minute
)

// A certificate lasts 1,000 s, and is renewed after a fiftieth of that.
const (
	pebbleConfig = `{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": %q, "privateKey": %q, "httpPort": 80, "tlsPort": 443,
		"profiles": {"default": {"description": "Short", "validityPeriod": 1000}}}}`
	issuedAnnotations = `cert-manager.io/issuer: pebble, cert-manager.io/renew-before-percentage: "98"`
)

func TestCertificates(t *testing.T) {
	require.NotEmpty(t, os.Getenv("IN_NETWORK_NAMESPACE"), "cert-manager checks its solvers on port 80, so run this with make test-certificates")
	gatewayCRDs, err := gatewayapi.CRDs("standard")
	require.NoError(t, err)
	e := harness.NewIsolated(t, controlplane.Options{
		CRDs: []string{gatewayCRDs, setting(t, "CERT_MANAGER_CRDS")},
	})
	ca := startPebble(e)
	start(t, exec.Command(setting(t, "CERT_MANAGER"), "--kubeconfig="+e.ControlPlane.Kubeconfig, "--leader-elect=false",
		"--enable-gateway-api", "--acme-http01-solver-nameservers="+dnsAddress))

	for _, class := range []string{"signalbox", "nginx", "kong"} {
		t.Run("an Ingress of the class "+class, func(t *testing.T) {
			e := harness.NewOn(t, e.ControlPlane)
			host := class + ".test"
			e.Backend("web")
			m := e.StartManager("--ingress-class=" + class)
			forward(t, "127.0.0.1:80", m.HTTP)
			forward(t, "127.0.0.1:443", m.HTTPS)
			ca.createIssuer(e, "ingress: {ingressClassName: "+class+"}")
			e.Apply(fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {%s}}
spec:
  ingressClassName: %s
  tls: [{hosts: [%[3]s], secretName: shop}]
  rules: [{host: %[3]s, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]`, issuedAnnotations, class, host))
			ca.expectIssueAndRenewal(e, host)
		})
	}

	t.Run("a Gateway", func(t *testing.T) {
		e := harness.NewOn(t, e.ControlPlane)
		e.Backend("web")
		e.StartManager("--suites=gateway", "--listener-host=127.0.0.1")
		e.StartManager("--suites=gateway-services", "--gateway-service-type=ClusterIP", "--gateway-ports="+gatewayPorts)
		ca.createIssuer(e, "gatewayHTTPRoute: {parentRefs: [{kind: Gateway, name: edge, namespace: $NAMESPACE}]}")
		e.Apply(`
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: signalbox}
spec: {controllerName: signalbox.dev/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, annotations: {` + issuedAnnotations + `}}
spec:
  gatewayClassName: signalbox
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: https, port: 443, protocol: HTTPS, hostname: gateway.test, tls: {certificateRefs: [{name: shop}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: redirect}
spec:
  parentRefs: [{name: edge, sectionName: http}]
  rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: edge, sectionName: https}]
  rules: [{backendRefs: [{name: web, port: 80}]}]`)
		for _, port := range gatewayServicePorts(e, 2) {
			forward(t, fmt.Sprint("127.0.0.1:", port.Port), fmt.Sprint("127.0.0.1:", port.TargetPort.IntVal))
		}
		ca.expectIssueAndRenewal(e, "gateway.test")
	})
}

func gatewayServicePorts(e *harness.Env, count int) (ports []corev1.ServicePort) {
	e.Await("the Gateway's Service", func() error {
		var services corev1.ServiceList
		require.NoError(e.T, e.Client.List(e.T.Context(), &services, client.InNamespace(e.Namespace), client.HasLabels{"gateway.networking.k8s.io/gateway-name"}))
		for _, service := range services.Items {
			if service.Spec.Type == corev1.ServiceTypeClusterIP {
				ports = service.Spec.Ports
			}
		}
		return harness.Want(len(ports) == count, "its ports are %v", ports)
	})
	return ports
}

// forward plays a load balancer until the test ends.
func forward(t testing.TB, from, to string) {
	listener, err := net.Listen("tcp", from)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(conn, to)
		}
	}()
}

// pebble is a running ACME server, for which every name leads to loopback.
type pebble struct {
	// own is the certificate of its API, and roots sign those that it issues.
	own   *certs.Certificate
	roots *x509.CertPool
}

func startPebble(e *harness.Env) *pebble {
	p := &pebble{own: certs.SelfSigned("127.0.0.1"), roots: x509.NewCertPool()}
	dir, programs := e.T.TempDir(), setting(e.T, "PEBBLE_DIR")
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		require.NoError(e.T, os.WriteFile(path, content, 0o600))
		return path
	}
	config := fmt.Appendf(nil, pebbleConfig, acmeAddress, managementAddress, write("tls.crt", p.own.CertPEM), write("tls.key", p.own.KeyPEM))
	start(e.T, exec.Command(filepath.Join(programs, "pebble-challtestsrv"),
		"-dnsserver="+dnsAddress, "-defaultIPv4=127.0.0.1", "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01=", "-doh="))
	server := exec.Command(filepath.Join(programs, "pebble"), "-config="+write("pebble.json", config), "-dnsserver="+dnsAddress)
	// With no reuse, a renewal must pass a challenge again.
	server.Env = append(os.Environ(), "PEBBLE_AUTHZREUSE=0", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0")
	start(e.T, server)
	awaitListening(e, dnsAddress)
	awaitListening(e, managementAddress)

	management := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.own.Pool()}}}
	response, err := management.Get("https://" + managementAddress + "/roots/0")
	require.NoError(e.T, err)
	defer response.Body.Close()
	root, err := io.ReadAll(response.Body)
	require.NoError(e.T, err)
	require.True(e.T, p.roots.AppendCertsFromPEM(root))
	return p
}

func (p *pebble) createIssuer(e *harness.Env, solver string) {
	e.Apply(fmt.Sprintf(`
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: pebble}
spec:
  acme:
    server: https://%s/dir
    caBundle: %s
    privateKeySecretRef: {name: account}
    solvers: [{http01: {%s}}]`, acmeAddress, base64.StdEncoding.EncodeToString(p.own.CertPEM), solver))
}

// expectIssueAndRenewal waits until the host has been served with two certificates of Pebble's, each after its own challenge.
func (p *pebble) expectIssueAndRenewal(e *harness.Env, host string) {
	solvers := map[string]*pods.Pod{}
	serials := map[string]bool{}
	deadline := time.Now().Add(issueTimeout)
	for len(serials) < 2 {
		runSolvers(e, solvers)
		response, err := traffic.Client{HTTPS: "127.0.0.1:443"}.Do(e.T.Context(), "https://"+host+"/", traffic.Trust(p.roots))
		if err == nil {
			require.NoError(e.T, traffic.From("web")(response))
			serials[response.TLS.PeerCertificates[0].SerialNumber.String()] = true
		}
		require.True(e.T, err == nil || len(serials) == 0, "a request failed during the renewal: %v", err)
		require.True(e.T, time.Now().Before(deadline), "%d certificates have been served; the last answer is %v", len(serials), err)
		time.Sleep(250 * time.Millisecond)
	}
	assert.GreaterOrEqual(e.T, len(solvers), 2)
	// Nothing collects garbage here, and a Certificate that stayed would go on renewing.
	_, err := e.ControlPlane.Kubectl(context.Background(), "delete", "issuers,certificates", "--all", "--namespace="+e.Namespace)
	require.NoError(e.T, err)
}

// runSolvers plays the kubelet and the EndpointSlice controller for cert-manager's solvers. started is by the name of the Service.
func runSolvers(e *harness.Env, started map[string]*pods.Pod) {
	var services corev1.ServiceList
	require.NoError(e.T, e.Client.List(e.T.Context(), &services, client.InNamespace(e.Namespace), client.HasLabels{solverLabel}))
	for _, service := range services.Items {
		var selected corev1.PodList
		require.NoError(e.T, e.Client.List(e.T.Context(), &selected, client.InNamespace(e.Namespace), client.MatchingLabels(service.Spec.Selector)))
		if started[service.Name] != nil || len(selected.Items) == 0 {
			continue
		}
		pod := e.Network.NewPod(service.Name).Serve(solverPort, solver(selected.Items[0].Spec.Containers[0].Args))
		slice := pods.NewEndpointSlice(&service, pod)
		e.Create(slice)
		started[service.Name] = pod
	}
}

// solver answers the challenge that a solver pod's arguments describe, and only under its host and path.
func solver(args []string) http.Handler {
	flags := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	mux := http.NewServeMux()
	mux.HandleFunc(flags["--domain"]+"/.well-known/acme-challenge/"+flags["--token"], func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, flags["--key"])
	})
	return mux
}

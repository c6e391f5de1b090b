//go:build oracle

package oracle

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func TestMain(m *testing.M) {
	gatewayCRDs, err := gatewayapi.CRDs("standard")
	if err != nil {
		log.Fatal(err)
	}
	harness.Main(m, controlplane.Options{CRDs: []string{gatewayCRDs, controlplane.RepoPath("config/crd/signalbox.dev")}})
}

const users = "ann:{PLAIN}open\n"

// configMaps are there for annotations and settings to name, as NS/name.
var configMaps = map[string]values{
	"sent":     {"X-Sent": "by $host", "X-Start": "t=1"},
	"answered": {"X-Frame-Options": "DENY", "X-Answered": "for $uri"},
}

// world is the backends that both proxies lead to. Each Service is also the host <name>.test.
type world struct {
	*harness.Env
	backends values

	mu       sync.Mutex
	received []received
}

// received is a request as a backend got it.
type received struct {
	Service, Method, Target, Host, Body string
	Header                              http.Header
}

func newWorld(t *testing.T) *world {
	w := &world{Env: harness.New(t), backends: values{}}
	for _, name := range []string{"a", "b", "c", "auth", "pages", "other", "missing"} {
		handler := w.backend(name)
		pod := w.BackendFunc(name, handler).Pods[0]
		w.Network.SetName(name+".test", pod.Serve(80, handler).IP)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		w.backends[name] = server.Listener.Addr().String()
	}
	w.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "users"}, StringData: values{"auth": users}})
	for name, data := range configMaps {
		w.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	return w
}

// backend answers as the header Answer-<service> says: a query of a status, a body and headers.
func (w *world) backend(service string) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if service == "missing" { // It stands for the controller's own default backend.
			out.Header().Set("Content-Type", "text/html")
			out.WriteHeader(http.StatusNotFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.received = append(w.received, received{service, r.Method, r.RequestURI, r.Host, string(body), r.Header.Clone()})
		w.mu.Unlock()

		answer, _ := url.ParseQuery(r.Header.Get("Answer-" + service))
		text := "from " + service + answer.Get("body")
		out.Header().Set("Content-Type", "text/html")
		out.Header().Set("Content-Length", strconv.Itoa(len(text)))
		for name, values := range answer {
			if name != "status" && name != "body" {
				out.Header()[name] = values
			}
		}
		if status, err := strconv.Atoi(answer.Get("status")); err == nil {
			out.WriteHeader(status)
		}
		_, _ = io.WriteString(out, text)
	}
}

func (w *world) takeReceived() (all []received) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all, w.received = w.received, nil
	return all
}

func (w *world) inNamespace(all values, prefix string) values {
	placed := values{}
	for key, value := range all {
		placed[prefix+key] = strings.ReplaceAll(value, "NS/", w.Namespace+"/")
	}
	return placed
}

// ingressOf writes an Ingress of the class nginx.
func (w *world) ingressOf(hostName string, i ingress) *netv1.Ingress {
	object := harness.Ingress(i.name, hostName, "/", "a")
	object.Annotations = w.inNamespace(i.annotations, nginx.Prefix)
	object.Spec.IngressClassName = new("nginx")
	rule := &object.Spec.Rules[0]
	rule.HTTP = nil
	if len(i.paths) > 0 {
		rule.HTTP = &netv1.HTTPIngressRuleValue{}
	}
	for _, p := range i.paths {
		rule.HTTP.Paths = append(rule.HTTP.Paths, harness.IngressPath(netv1.PathType(p.pathType), p.path, p.service))
	}
	if i.tls {
		object.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{hostName}}}
	}
	if i.defaultBackend != "" {
		object.Spec.DefaultBackend = new(harness.IngressPath(prefix, "/", i.defaultBackend).Backend)
	}
	return object
}

// startSignalbox serves the hosts, whose Ingresses are named so that the oldest also comes first by name.
func (w *world) startSignalbox(settings values, hosts []host, flags ...string) *client {
	for _, h := range hosts {
		for _, i := range h.ingresses {
			w.Create(w.ingressOf(h.name, i))
		}
	}
	w.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "controller"}, Data: w.inNamespace(settings, "")})
	// Side by side, it writes no status.
	m := w.StartManager(append(flags, "--side-by-side-class=nginx", "--configmap="+w.Namespace+"/controller")...)
	return newClient(w.T, m.HTTP, m.HTTPS)
}

func freePort(t testing.TB) int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

// startNginx serves the hosts by the running controller, if the flags name one, or else by nginx with the harness's configuration.
func (w *world) startNginx(settings values, hosts []host) *client {
	if hasController() {
		return w.useController(settings, hosts)
	}
	t := w.T
	c := &config{world: w, settings: settings, dir: t.TempDir(), http: freePort(t), tls: freePort(t)}
	c.write(hosts)
	pair := certs.SelfSigned("nginx.test")
	for name, content := range (values{"nginx.conf": c.String(), "users": users, "tls.crt": string(pair.CertPEM), "tls.key": string(pair.KeyPEM)}) {
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	}
	args := []string{"-p", c.dir, "-c", "nginx.conf", "-e", "stderr"}
	output, err := exec.Command("/usr/sbin/nginx", append(args, "-t")...).CombinedOutput()
	require.NoError(t, err, "nginx, with its Lua and headers-more modules, comes from hack/install-test-programs.sh: %s", output)

	process := exec.Command("/usr/sbin/nginx", args...)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	plain := fmt.Sprint("127.0.0.1:", c.http)
	w.Await("nginx", func() error {
		conn, err := net.Dial("tcp", plain)
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
	return newClient(t, plain, fmt.Sprint("127.0.0.1:", c.tls))
}

func (w *world) start(settings values, hosts []host, flags ...string) (theirs, ours *client) {
	for _, h := range hosts {
		require.True(w.T, h.loads(), "nginx refuses %s", h.name)
	}
	nameIngresses(hosts)
	return w.startNginx(settings, hosts), w.startSignalbox(settings, hosts, flags...)
}

func nameIngresses(hosts []host) {
	for _, h := range hosts {
		for i := range h.ingresses {
			h.ingresses[i].name = fmt.Sprintf("%s-%d", strings.TrimSuffix(h.name, ".test"), i)
		}
	}
}

//go:build upstream

package kong

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// example is one upstream file, applied in a namespace of its own.
type example struct {
	*harness.Env
	// port stands for the file's stream port, which may be taken on this machine.
	port string
}

// start gives each of the file's Services two pods, and starts a manager.
func (e example) start() *harness.Manager {
	var services corev1.ServiceList
	require.NoError(e.T, e.Client.List(e.T.Context(), &services, client.InNamespace(e.Namespace)))
	for _, service := range services.Items {
		var members []*pods.Pod
		for i := range 2 {
			pod := e.Network.NewPod(fmt.Sprint(service.Name, i))
			for _, port := range service.Spec.Ports {
				switch target := pods.TargetPort(port); {
				case port.Protocol == corev1.ProtocolUDP:
					pod.ServeUDP(target, func(word []byte) []byte { return word })
				case port.Name == "stream":
					pod.ServeTCP(target, greeter(service.Name, nil))
				default:
					pod.Serve(target, pods.EchoHandler(service.Name, pod.Name))
				}
			}
			members = append(members, pod)
		}
		e.Create(pods.NewEndpointSlice(&service, members...))
	}
	return start(e.Env, "--kong-tcp-ports="+e.port, "--kong-udp-ports="+e.port)
}

func (e example) web(annotations ...string) {
	e.Create(annotate(pods.NewService(e.Namespace, "web"), annotations...))
}

func (e example) streamService(name string, port int32) {
	service := pods.NewService(e.Namespace, name)
	service.Spec.Ports[0].Name, service.Spec.Ports[0].Port = "stream", port
	e.Create(service)
}

func (e example) hashes(annotation string, options ...traffic.Option) *harness.Manager {
	e.web(annotation)
	e.Create(ingress("web", "/", "web"))
	m := e.start()
	assert.Equal(e.T, 1, podsSeen(m, "http://web.test/", options...))
	return m
}

// withoutRedis serves a limit whose Redis is not there, which is fault-tolerant by default.
func withoutRedis(e example) {
	e.web()
	e.Create(ingress("web", "/", "web", "plugins=rate-limiting-example"))
	m := e.start()
	assert.Equal(e.T, "10", m.Expect("http://web.test/", traffic.Status(http.StatusOK)).Header.Get("RateLimit-Limit"), "without its Redis, the replica counts by itself")
	assertKept(e.Env, m, "PASSWORD")
}

func setsCookie(m *harness.Manager, t testing.TB, pattern string) {
	assert.Regexp(t, pattern, m.Expect("http://web.test/", traffic.Status(http.StatusOK)).Header.Get("Set-Cookie"))
}

var examples = map[string]func(example){
	"clusterplugin-global-prometheus": func(e example) {
		e.web()
		e.Create(ingress("web", "/", "web"))
		m := e.start()
		m.Expect("http://web.test/", traffic.From("web"))
		m.AwaitMetric(1, "kong_http_requests_total", `code="200"`, `service="`+e.Namespace+`.web.80"`)
	},
	"consumer-legacy-kongcredtype": func(e example) {
		e.Create(pods.NewService(e.Namespace, "httpbin"))
		m := e.start()
		m.Expect("http://web.test/vsemznakom", unauthorized)
		m.Expect("http://web.test/vsemznakom", as("styopa"), key("bylkogdatomoryakom"))
	},
	"ingress-broken-plugin-fallback": func(e example) {
		m := e.start()
		m.Expect("http://web.test/ingress-testing", traffic.From("echo-1"))
		m.Expect("http://web.test/for-auth-users", refused)
		broken := &networkingv1.Ingress{ObjectMeta: named("for-auth")}
		e.Get(broken)
		e.AwaitWarning(broken, "keys")
	},
	"ingress-http": func(e example) { e.start().Expect("http://web.test/get", traffic.Target("/get")) },
	"ingress-https": func(e example) {
		m := e.start()
		m.Expect("https://web.test/get", traffic.Target("/get"))
		m.Expect("http://web.test/get", traffic.Status(http.StatusUpgradeRequired))
	},
	"kong-consumer-key-auth": func(e example) {
		m := e.start()
		m.Expect("http://web.test/", unauthorized)
		m.Expect("http://web.test/", as("consumer1"), key("password"))
		awaitProgrammed(e.Env, "consumer1", "Programmed")
	},
	"kong-upstream-policy-ingress": func(e example) {
		m := e.start()
		m.Expect("http://web.test/other-path/a", traffic.Target("/a"))
		setsCookie(m, e.T, `^session-id=.*Path=/cookie-path`)
		assert.Equal(e.T, 1, podsSeen(m, "http://web.test/", traffic.Header("Cookie", "session-id=1")))
	},
	"kongingress-route-headers": func(e example) {
		e.web()
		e.Create(pods.NewService(e.Namespace, "bravo"), ingress("web-alpha", "/", "web", "override=header-alpha"), ingress("web-bravo", "/", "bravo", "override=header-bravo"))
		m := e.start()
		m.Expect("http://web.test/", traffic.From("web"), traffic.Header("X-Split", "alpha"))
		m.Expect("http://web.test/", traffic.From("bravo"), traffic.Header("X-Split", "charlie"), traffic.Header("X-Legacy", "enabled"))
		m.Expect("http://web.test/", notFound, traffic.Header("X-Split", "bravo"))
	},
	"kongingress-upstream": func(e example) {
		m := e.hashes("override=sample-customization", traffic.Header("X-Lb", "1"))
		assert.Equal(e.T, 1, podsSeen(m, "http://web.test/"), "it falls back to the client's address")
	},
	"kongupstreampolicy_hashon_cookie": func(e example) {
		setsCookie(e.hashes("upstream-policy=kongupstreampolicy-hashon-cookie", traffic.Header("Cookie", "session-cookie-name=1")), e.T, `^session-cookie-name=.*Path=/session`)
	},
	"kongupstreampolicy_hashon_header_hashonfallback_cookie": func(e example) {
		m := e.hashes("upstream-policy=kongupstreampolicy-hashon-header-hashonfallback-cookie", traffic.Header("X-Session-ID", "1"))
		setsCookie(m, e.T, `^session-cookie-name=.*Path=/session`)
	},
	"plugin-config-from":    withoutRedis,
	"plugin-config-patches": withoutRedis,
	"tcpingress": func(e example) {
		e.streamService("tcp-echo", 2701)
		e.start()
		awaitAnswer(e.Env, "tcp", e.port, nil, "hello from tcp-echo")
	},
	"tcpingress-tls": func(e example) {
		const host = "tls9443.kong.example"
		certificate := certs.SelfSigned(host)
		e.streamService("echo", 1025)
		e.Create(certificate.Secret(host))
		e.start()
		awaitAnswer(e.Env, "tcp", e.port, &tls.Config{ServerName: host, RootCAs: certificate.Pool()}, "hello from echo")
	},
	"udpingress": func(e example) {
		e.start()
		awaitAnswer(e.Env, "udp", e.port, nil, "hello")
	},
}

func TestUpstreamExamples(t *testing.T) {
	files, err := filepath.Glob(upstreamPath(t, "examples", "*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, len(examples))
	theirs, err := filepath.Glob(upstreamPath(t, "crds", "*.yaml"))
	require.NoError(t, err)
	ports := freePorts(t, 21600, 2)
	for i, crds := range [][]string{{ownCRDs}, theirs} {
		t.Run([]string{"our CRDs", "upstream's CRDs"}[i], func(t *testing.T) {
			t.Parallel()
			plane := harness.NewIsolated(t, controlplane.Options{CRDs: crds}).ControlPlane
			for _, file := range files {
				name := strings.TrimSuffix(filepath.Base(file), ".yaml")
				t.Run(name, func(t *testing.T) {
					e := example{harness.NewOn(t, plane), ports[i]}
					content, err := os.ReadFile(file)
					require.NoError(t, err)
					manifests := strings.NewReplacer("port: 9000", "port: "+e.port, "port: 9443", "port: "+e.port, "port: 9999", "port: "+e.port, "  namespace: default\n", "").Replace(string(content))
					if name == "kongingress-route-headers" && i == 1 {
						// Only the older generation takes route. The next example has the newer one again.
						require.NoError(t, plane.InstallCRDs(t.Context(), upstreamPath(t, "crds", "kic-2.12")))
						defer func() { require.NoError(t, plane.InstallCRDs(t.Context(), theirs...)) }()
						objects, err := controlplane.Decode([]byte(manifests))
						require.NoError(t, err)
						e.Await("the older CRD", func() error { return plane.Apply(t.Context(), e.Namespace, objects...) })
					}
					e.Apply(manifests)
					require.Contains(t, examples, name)
					examples[name](e)
				})
			}
		})
	}
}

package nginx_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// inspectInto runs a command for its JSON, whatever its exit status.
func inspectInto[T any](t *testing.T, cmd *cobra.Command, args ...string) (result T) {
	t.Helper()
	var out bytes.Buffer
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append(args, "-o", "json", "--ingress-class=signalbox,nginx"))
	err := cmd.ExecuteContext(t.Context())
	require.NoError(t, json.Unmarshal(out.Bytes(), &result), "%v", err)
	return result
}

func TestExplainAndTheRunningProxyAgree(t *testing.T) {
	s := newSite(t)
	random := rand.New(rand.NewPCG(2026, 1225)) //nolint:gosec // Seeded on purpose.
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	services := []string{"web", "two", "three", "four"}
	for _, name := range services[1:] {
		s.Backend(name)
	}
	for i := range 60 {
		with := []annotations{
			nil, nil, nil, {"use-regex": "true"}, {"rewrite-target": "/new/$1"}, {"server-alias": "alias.p.test"},
			{"konghq.com/methods": "POST"}, {"konghq.com/headers.x-group": "beta"}, {"konghq.com/strip-path": "true"}, {"auth-snippet": "x"},
		}[random.IntN(10)]
		path, pathType := pick("/", "/a", "/a/", "/ab", "/a/b", "/A"), netv1.PathType(pick("Prefix", "Exact", "ImplementationSpecific"))
		if with["use-regex"]+with["rewrite-target"] != "" {
			path, pathType = pick("/a(.*)", "/[ab]+/(c)?", "/(b)$"), netv1.PathTypeImplementationSpecific
		}
		s.serve(fmt.Sprint("rule-", i), path, pick(services...), with, ofType(pathType), onHost(pick("a.p.test", "b.p.test", "*.p.test", "c.test")),
			func(i *netv1.Ingress) { i.Spec.IngressClassName = new(pick("signalbox", "signalbox", "nginx")) })
	}
	for _, name := range services {
		s.serve("reach-"+name, "/", name, nil)
		s.Await("http://reach-"+name+".test/", traffic.From(name))
	}
	dump, err := s.ControlPlane.Kubectl(t.Context(), "get", "ingresses,services,endpointslices", "-n", s.Namespace, "-o", "json")
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "dump.json")
	require.NoError(t, os.WriteFile(file, []byte(dump), 0o600))

	statuses := map[int]int{}
	for range 120 {
		url := "http://" + pick("a.p.test", "B.p.test", "z.p.test", "y.z.p.test", "alias.p.test", "c.test:8000") +
			pick("/", "/a", "/a/", "/abc", "/a/b/c", "/A", "/b", "//a/./b", "/a/x%2Fy?q=1", "/ba/c", "/x/../ab")
		method, group := pick("GET", "POST"), pick("beta", "other")
		explained := inspectInto[inspect.Explanation](t, inspect.ExplainCommand(), url, "-f", file, "-X", method, "-H", "X-Group: "+group).Answers[0]
		response := s.Request(url, traffic.Method(method), traffic.Header("X-Group", group))
		if statuses[response.Status]++; explained.Status != 0 {
			assert.Equal(t, explained.Status, response.Status, "%s %s", method, url)
			continue
		}
		assert.Equal(t, explained.Backends[0].Service+" "+explained.Backends[0].Target,
			s.Namespace+"/"+response.Echo.Service+":80 "+response.Echo.Target, "%s %s", method, url)
	}
	assert.Greater(t, statuses[http.StatusOK], 50)
	assert.Positive(t, statuses[http.StatusNotFound])
}

func TestCheckReadsACluster(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Create(
		ingress("fine", "/", "web", annotations{"auth-type": "basic", "auth-secret": "users"}), ingress("lost", "/", "absent", nil),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "users"}, StringData: map[string]string{"auth": "ann:{PLAIN}open"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ingress-nginx-controller"}, Data: map[string]string{"global-auth-url": "http://auth.test"}})
	cluster := []string{"--kubeconfig", e.ControlPlane.Kubeconfig, "--watch-namespace", e.Namespace}

	var got []string
	for _, object := range inspectInto[inspect.Report](t, inspect.CheckCommand(), cluster...).Objects {
		got = append(got, object.Name+" "+object.Verdict)
	}
	assert.Equal(t, []string{"fine served", "lost refused", "ingress-nginx-controller refused"}, got)
	answer := inspectInto[inspect.Explanation](t, inspect.ExplainCommand(), append(cluster, "fine.test")...).Answers[0]
	assert.Equal(t, []string{"forwarded-headers", "basic-auth"}, answer.Filters)
	assert.Len(t, answer.Backends[0].Endpoints, 1)

	var events corev1.EventList
	require.NoError(t, e.Client.List(t.Context(), &events, client.InNamespace(e.Namespace)))
	assert.Empty(t, events.Items, "check writes nothing")
}

type warnings struct {
	sync.Mutex
	texts []string
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	w.Lock()
	defer w.Unlock()
	w.texts = append(w.texts, text)
}

func TestTheWebhookWarnsAtApply(t *testing.T) {
	dir, ca := t.TempDir(), certs.NewCA("webhooks")
	issue := func() {
		issued := ca.Issue("127.0.0.1")
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), issued.KeyPEM, 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), issued.CertPEM, 0o600))
	}
	issue()
	s := newSite(t, "--webhook-cert-path="+dir, "--webhook-bind-address=127.0.0.1:0")
	assert.Empty(t, s.StartManager().Process.Addresses().Webhooks, "it is off by default")
	s.secret("users", map[string]string{"auth": "ann:{PLAIN}open"})
	s.serve("older", "/", "web", nil)

	generated, err := controlplane.Read(controlplane.RepoPath("config", "webhook", "ingress"))
	require.NoError(t, err)
	hooks, _, _ := unstructured.NestedSlice(generated[0].Object, "webhooks")
	hook, _ := hooks[0].(map[string]any)
	path, _, _ := unstructured.NestedString(hook, "clientConfig", "service", "path")
	hook["clientConfig"] = map[string]any{"url": "https://" + s.Process.Addresses().Webhooks + path, "caBundle": base64.StdEncoding.EncodeToString(ca.CertPEM)}
	hook["namespaceSelector"] = map[string]any{"matchLabels": map[string]any{corev1.LabelMetadataName: s.Namespace}}
	generated[0].Object["webhooks"] = hooks
	s.Create(generated[0])

	var heard warnings
	config := rest.CopyConfig(s.ControlPlane.Config)
	config.WarningHandler, config.WarningHandlerWithContext = &heard, nil
	user, err := client.New(config, client.Options{})
	require.NoError(t, err)
	s.Env.Await("the warnings", func() error {
		heard.texts = nil
		applied := ingress("younger", "/", "web", annotations{"server-snippit": "x", "limit-rps": "many", "auth-type": "basic", "auth-secret": "users"}, onHost("older.test"))
		applied.Namespace = s.Namespace
		require.NoError(t, user.Create(t.Context(), applied, client.DryRunAll), "the webhook denies nothing")
		return harness.Want(len(heard.texts) == 3, "got %q", heard.texts)
	})
	for _, want := range []string{"nearest known one is server-snippet", "so the routes answer 503", "already served by Ingress " + s.Namespace + "/older"} {
		assert.Contains(t, strings.Join(heard.texts, "\n"), want)
	}

	presented := func() string {
		response, err := traffic.Client{HTTPS: s.Process.Addresses().Webhooks}.Do(t.Context(), "https://127.0.0.1/", traffic.Trust(ca.Pool()))
		require.NoError(t, err)
		return string(response.TLS.PeerCertificates[0].Raw)
	}
	before := presented()
	issue()
	s.Env.Await("the renewed certificate", func() error { return harness.Want(presented() != before, "it is the old one") })
}

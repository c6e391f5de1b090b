package kong

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func key(value string) traffic.Option { return traffic.Header("apikey", value) }

func as(username string) traffic.Check { return traffic.BackendHeader("X-Consumer-Username", username) }

// marker is a plugin that shows which instance ran.
func marker(name string) string {
	return plugin(name, "response-transformer", fmt.Sprintf(`config: {add: {headers: ["x-ran:%s"]}}`, name))
}

func ran(name string) traffic.Check {
	return traffic.All(traffic.Status(http.StatusOK), traffic.ResponseHeader("X-Ran", name))
}

// assertKept fails if a value from a Secret has reached the log or an Event.
func assertKept(e *harness.Env, m *harness.Manager, value string) {
	e.T.Helper()
	var events corev1.EventList
	require.NoError(e.T, e.Client.List(e.T.Context(), &events))
	assert.NotContains(e.T, fmt.Sprint(events.Items, m.Log()), value)
}

func TestDeletingAGroupsSecretLiftsNoBan(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Apply(plugin("key", "key-auth", "") + plugin("ban", "acl", "config: {deny: [banned]}") + consumer("eve", "", "eve-key", "eve-group") +
		secret("eve-key", "key-auth", "key: eve-hunter2") + secret("eve-group", "acl", "group: banned"))
	e.Create(ingress("key", "/", "web", "plugins=key"), ingress("ban", "/", "web", "plugins=key, ban"))
	m := start(e)
	m.Expect("http://ban.test/", traffic.Status(http.StatusForbidden), key("eve-hunter2"))

	e.Delete(&corev1.Secret{ObjectMeta: named("eve-group")})
	e.AwaitWarning(awaitProgrammed(e, "eve", "Invalid"), "SecretNotFound", "deny list")
	m.Expect("http://ban.test/", traffic.Status(http.StatusForbidden), key("eve-hunter2"))
	m.Expect("http://key.test/", as("eve"), key("eve-hunter2"))

	e.Apply(consumer("eve", "", "eve-key"))
	awaitProgrammed(e, "eve", "Programmed")
	m.Expect("http://ban.test/", as("eve"), key("eve-hunter2"))
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Apply(plugin("key", "key-auth", "") + plugin("basic", "basic-auth", "") + plugin("jwt", "jwt", "") + plugin("staff", "acl", "config: {allow: [staff]}") +
		consumer("ann", "", "ann-key", "ann-password", "ann-token", "ann-group") + consumer("bob", "key", "bob-key", "bob-late", "bob-bad") +
		secret("ann-key", "key-auth", "key: ann-hunter2") + secret("ann-password", "basic-auth", "username: a, password: hunter2") +
		secret("ann-token", "jwt", "key: issuer, secret: hunter2") + secret("ann-group", "acl", "group: staff") +
		secret("bob-key", "", "kongCredType: key-auth, key: bob-hunter2") + secret("bob-bad", "", "kongCredType: hunter2, key: k"))
	e.Create(ingress("key", "/", "web", "plugins=key"), ingress("basic", "/", "web", "plugins=basic"),
		ingress("jwt", "/", "web", "plugins=jwt"), ingress("staff", "/", "web", "plugins=key, staff"))
	m := start(e)
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "issuer"}).SignedString([]byte("hunter2"))
	require.NoError(t, err)

	// Bob names the plugin too, which must not confine it to him.
	m.Expect("http://key.test/", unauthorized)
	m.Expect("http://key.test/", as("ann"), key("ann-hunter2"), traffic.Header("X-Consumer-Username", "bob"))
	m.Expect("http://key.test/", as("bob"), key("bob-hunter2"))
	m.Expect("http://basic.test/", as("ann"), traffic.Header("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("a:hunter2"))))
	m.Expect("http://jwt.test/", as("ann"), traffic.Header("Authorization", "Bearer "+token))
	m.Expect("http://staff.test/", as("ann"), key("ann-hunter2"))
	m.Expect("http://staff.test/", traffic.Status(http.StatusForbidden), key("bob-hunter2"))
	awaitProgrammed(e, "ann", "Programmed")
	bob := awaitProgrammed(e, "bob", "Invalid")
	e.AwaitWarning(bob, "SecretNotFound", "bob-late")
	e.AwaitWarning(bob, "InvalidCredential", "bob-bad")
	e.AwaitWarning(bob, "cannot be scoped to a consumer")

	e.Apply(secret("bob-late", "key-auth", "key: late-hunter2") + secret("bob-bad", "acl", "group: staff"))
	awaitProgrammed(e, "bob", "Programmed")
	m.Expect("http://staff.test/", as("bob"), key("late-hunter2"))

	// The status is written after the data plane serves the change, so one request must do.
	e.Delete(&corev1.Secret{ObjectMeta: named("ann-key")})
	awaitProgrammed(e, "ann", "Invalid")
	m.Expect("http://key.test/", unauthorized, key("ann-hunter2"))

	e.Apply(secret("ann-key", "key-auth", "key: bob-hunter2"))
	e.AwaitWarning(bob, "CredentialConflict")
	m.Expect("http://key.test/", unauthorized, key("bob-hunter2"))
	m.Expect("http://key.test/", as("bob"), key("late-hunter2"))
	assertKept(e, m, "hunter2")
}

func TestPrecedence(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("plain")
	service(e, "marked", "plugins=service")
	// A class of its own keeps the global plugin from other tests' managers.
	e.Apply(`
apiVersion: configuration.konghq.com/v1
kind: KongClusterPlugin
metadata: {name: $NAMESPACE, labels: {global: "true"}, annotations: {kubernetes.io/ingress.class: $NAMESPACE}}
plugin: response-transformer
config: {add: {headers: ["x-ran:global"]}}
---
apiVersion: configuration.konghq.com/v1
kind: KongClusterPlugin
metadata: {name: $NAMESPACE-key, annotations: {kubernetes.io/ingress.class: $NAMESPACE}}
plugin: key-auth
---
apiVersion: configuration.konghq.com/v1
kind: KongClusterPlugin
metadata: {name: $NAMESPACE-foreign, labels: {global: "true"}, annotations: {kubernetes.io/ingress.class: foreign}}
plugin: request-termination
` + marker("service") + marker("route") + marker("own") + marker("pair") + plugin("'off'", "response-transformer", "disabled: true") +
		consumer("ann", "own, pair", "ann") + secret("ann", "key-auth", "key: ann") + consumer("bob", "", "bob") + secret("bob", "key-auth", "key: bob"))
	auth := "plugins=" + e.Namespace + "-key"
	foreign := ingress("foreign", "/", "plain", "plugins="+e.Namespace+"-foreign")
	e.Create(foreign, ingress("global", "/", "plain"), ingress("service", "/", "marked", "plugins=off"),
		ingress("route", "/", "marked", auth+",route"), ingress("pair", "/", "marked", auth+",pair"))
	m := e.StartManager("--suites=ingress,kong", "--ingress-class=kong,"+e.Namespace)
	m.Expect("http://global.test/", ran("global"))
	m.Expect("http://service.test/", ran("service"))
	m.Expect("http://route.test/", ran("route"), key("bob"))
	m.Expect("http://route.test/", ran("own"), key("ann"))
	m.Expect("http://pair.test/", ran("pair"), key("ann"))
	m.Expect("http://pair.test/", ran("service"), key("bob"))
	m.Expect("http://foreign.test/", refused)
	e.AwaitWarning(foreign, "not of a class")
}

func TestConfigFromSecrets(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Apply(plugin("whole", "request-transformer", "configFrom: {secretKeyRef: {name: config, key: whole}}") +
		plugin("patched", "request-transformer", "config: {remove: {headers: [x-gone]}}, configPatches: [{path: /add/headers, valueFrom: {secretKeyRef: {name: config, key: part}}}]"))
	whole, patched := ingress("whole", "/", "web", "plugins=whole"), ingress("patched", "/", "web", "plugins=patched")
	e.Create(whole, patched)
	m := start(e)
	m.Expect("http://whole.test/", refused)
	e.AwaitWarning(whole, "SecretNotFound")

	e.Apply(secret("config", "", `whole: "hunter2: [", part: hunter2`))
	e.AwaitWarning(whole, "not a JSON or YAML object")
	e.AwaitWarning(patched, "double quotes")
	m.Expect("http://patched.test/", refused)

	e.Apply(secret("config", "", `whole: "add:\n  headers: ['x-token:hunter2']", part: '["x-token:hunter2"]'`))
	m.Await("http://whole.test/", traffic.BackendHeader("X-Token", "hunter2"))
	m.Await("http://patched.test/", traffic.All(traffic.BackendHeader("X-Token", "hunter2"), traffic.BackendHeader("X-Gone", "")), traffic.Header("X-Gone", "1"))
	assertKept(e, m, "hunter2")
}

func TestBrokenPluginsCloseTheirRoutes(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	service(e, "guarded", "plugins=absent")
	e.Apply(plugin("typo", "key-auth", "config: {keys: [k]}") + plugin("lua", "pre-function", "") + plugin("log", "http-log", "") +
		plugin("lost-log", "file-log", "configFrom: {secretKeyRef: {name: absent, key: k}}"))
	closed := map[*networkingv1.Ingress]string{
		ingress("a-missing", "/missing", "web", "plugins=absent"):         "PluginNotFound",
		ingress("a-typo", "/typo", "web", "plugins=typo"):                 "keys",
		ingress("a-lua", "/lua", "web", "plugins=lua"):                    "pre-function",
		ingress("a-service", "/service", "guarded"):                       "Service " + e.Namespace + "/guarded",
		ingress("a-elsewhere", "/elsewhere", "web", "plugins=other:auth"): "ReferenceGrant",
	}
	logged := ingress("a-logged", "/", "web", "plugins=log,lost-log")
	e.Create(logged)
	for object := range closed {
		e.Create(object)
	}
	m := start(e)
	for object, words := range closed {
		m.Expect("http://a.test"+object.Spec.Rules[0].HTTP.Paths[0].Path, refused)
		e.AwaitWarning(object, words)
	}
	m.Expect("http://a.test/", traffic.From("web"))
	e.AwaitWarning(logged, "http-log")
	e.AwaitWarning(logged, "served without it")

	e.Apply(plugin("absent", "key-auth", ""))
	m.Await("http://a.test/missing", unauthorized)

	withoutKong := e.StartManager("--suites=ingress", "--ingress-class=kong")
	withoutKong.Expect("http://a.test/missing", refused)
}

func TestCRDsThatArriveLate(t *testing.T) {
	t.Parallel()
	e := harness.NewIsolated(t, controlplane.Options{})
	e.Backend("web")
	e.Create(ingress("open", "/", "web"), ingress("web", "/", "web", "plugins=key"))
	m := start(e)
	m.Expect("http://open.test/", traffic.From("web"))
	m.Expect("http://web.test/", refused)

	require.NoError(t, e.ControlPlane.InstallCRDs(t.Context(), ownCRDs))
	e.Apply(plugin("key", "key-auth", "") + consumer("ann", "", "ann") + secret("ann", "key-auth", "key: ann"))
	m.Await("http://web.test/", as("ann"), key("ann"))
}

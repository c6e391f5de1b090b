package gateway_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/test/offline"
	"github.com/signalbox-dev/signalbox/pkg/report"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// cluster is the real rows with no API server, and so with none of the CRDs' defaults or checks.
type cluster struct {
	*manager.Offline
	t       testing.TB
	decoder runtime.Decoder
	version int
}

func newCluster(t testing.TB, suites string) *cluster {
	m, err := offline.Open("--suites=" + suites)
	require.NoError(t, err)
	scheme := runtime.NewScheme()
	require.NoError(t, generated.AddToScheme(scheme))
	c := &cluster{Offline: m, t: t, decoder: serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()}
	for _, name := range []string{"a", "b", "c"} {
		c.put("Service", name, `spec: {ports: [{name: web, port: 80}, {name: dns, port: 53, protocol: UDP}]}`)
	}
	return c
}

func newGateway(t testing.TB, listeners string) *cluster {
	c := newCluster(t, "gateway")
	c.put("Gateway", "edge", `spec: {gatewayClassName: signalbox, allowedListeners: {namespaces: {from: All}}, listeners: [`+listeners+`]}`)
	return c
}

// put stores an object that is younger than all before it. The name may start with a namespace.
func (c *cluster) put(kind, name, body string) {
	c.t.Helper()
	version := cmp.Or(map[string]string{
		"Service": "v1", "ConfigMap": "v1", "Secret": "v1", "Namespace": "v1", "ReferenceGrant": "gateway.networking.k8s.io/v1beta1",
	}[kind], "gateway.networking.k8s.io/v1")
	decoded, _, err := c.decoder.Decode(fmt.Appendf(nil, "apiVersion: %s\nkind: %s\n%s", version, kind, body), nil, nil)
	require.NoError(c.t, err)
	object, id := decoded.(client.Object), idOf(kind, name)
	object.SetNamespace(id.Namespace)
	object.SetName(id.Name)
	object.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(c.version), 0)))
	c.store(object)
	c.Settle()
}

func (c *cluster) store(object client.Object) {
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
	object.SetGeneration(int64(c.version))
	require.True(c.t, c.Offer(object))
}

func idOf(kind, name string) report.ID {
	id := report.ID{Group: "gateway.networking.k8s.io", Kind: kind, Namespace: "apps", Name: name}
	if namespace, rest, ok := strings.Cut(name, "/"); ok {
		id.Namespace, id.Name = namespace, rest
	}
	return id
}

// faults lists an object's findings, as "Reason field".
func (c *cluster) faults(kind, name string) (found []string) {
	for _, finding := range c.Findings(idOf(kind, name)) {
		found = append(found, finding.Reason+" "+finding.Field)
	}
	return found
}

func (c *cluster) listener(port int32, host string) *routing.Listener {
	_, table := c.Proxy()
	for listener := range table.AllListeners() {
		if listener.PublicPort == port {
			return table.Listener(listener.LocalPort(), host)
		}
	}
	return nil
}

// route finds what takes a request on port 80. Headers are written name, value.
func (c *cluster) route(target string, headers ...string) *routing.Route {
	parsed, err := url.Parse(target)
	require.NoError(c.t, err)
	listener := c.listener(80, parsed.Host)
	if listener == nil {
		return nil
	}
	request := &routing.Request{Scope: listener.Scope, Host: parsed.Host, Path: parsed.Path, RawQuery: parsed.RawQuery, Method: http.MethodGet, Header: message.NewHeader()}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	_, table := c.Proxy()
	if entry := table.Route(request); entry != nil {
		return entry.Spec
	}
	return nil
}

// answer is the name of the first backend's Service, or else a status.
func (c *cluster) answer(target string, headers ...string) string {
	switch route := c.route(target, headers...); {
	case route == nil:
		return "404"
	case route.Closed != "":
		return "503"
	case len(route.Backends) == 0:
		return "500"
	case route.Backends[0].FailStatus != 0:
		return strconv.Itoa(route.Backends[0].FailStatus)
	default:
		return route.Backends[0].Service.Name
	}
}

const plainListener = `{name: http, port: 80, protocol: HTTP}`

func to(service string) string { return `backendRefs: [{name: ` + service + `, port: 80}]` }

func rules(list ...string) string {
	return `spec: {parentRefs: [{name: edge}], rules: [{` + strings.Join(list, "}, {") + `}]}`
}

package netbird_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

// alphaTCPRoutes returns a CRD that serves only v1alpha2.
func alphaTCPRoutes(t *testing.T) string {
	crds, err := controlplane.Read(gatewayCRDs("experimental", "tcproutes")[0])
	require.NoError(t, err)
	versions, _, _ := unstructured.NestedSlice(crds[0].Object, "spec", "versions")
	versions = slices.DeleteFunc(versions, func(v any) bool { return v.(map[string]any)["name"] != "v1alpha2" })
	versions[0].(map[string]any)["storage"] = true
	require.NoError(t, unstructured.SetNestedSlice(crds[0].Object, versions, "spec", "versions"))
	content, err := crds[0].MarshalJSON()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "tcproutes.yaml")
	require.NoError(t, os.WriteFile(file, content, 0o600))
	return file
}

func gatewayRig(t *testing.T) *rig {
	r := newRig(t)
	r.putGateways()
	r.put("Service/web", webPorts)
	return r
}

func (r *rig) awaitUnpublished() {
	r.T.Helper()
	r.Await("no proxy service", func() error {
		return harness.Want(len(r.remote.All(nb.Services)) == 0, "they are %v", r.remote.All(nb.Services))
	})
}

func TestClassesAndGatewaysSayWhatIsWrong(t *testing.T) {
	r := gatewayRig(t)
	r.start(gatewayFlag)
	r.put("GatewayClass/netbird-other", controller)
	r.put("Gateway/http", "gatewayClassName: netbird-public, listeners: [{name: http, port: 80, protocol: HTTP}]")
	r.await("GatewayClass/netbird-other", "Accepted", "InvalidParameters")
	r.await("GatewayClass/netbird-public", "Accepted", "True")
	r.await("Gateway/http", "Accepted", "ListenersNotValid")
	r.await("Gateway/public", "Accepted", "True")
	r.await("Gateway/public", "Programmed", "Pending")
	r.runPods("networkrouter-edge")
	r.await("Gateway/public", "Programmed", "True")

	r.remove("GatewayClass/netbird-private")
	assert.NotNil(t, r.get("GatewayClass/netbird-private").GetDeletionTimestamp())
	r.remove("Gateway/private")
	r.awaitGone("GatewayClass/netbird-private")
}

func TestAnHTTPRouteIsPublishedAsItChanges(t *testing.T) {
	r := gatewayRig(t)
	r.put("Service/api", "ports: [{port: 8080}]")
	r.put("HTTPRoute/shop", "parentRefs: [{name: public}], hostnames: ["+hostname+", old"+nb.ProxyDomain+"], "+toWeb)
	theirs := gatewayv1.RouteParentStatus{ControllerName: "example.com/other", ParentRef: gatewayv1.ParentReference{Name: "other"}}
	r.setStatus("HTTPRoute/shop", map[string]any{"parents": []any{map[string]any{
		"controllerName": string(theirs.ControllerName), "parentRef": map[string]any{"name": "other"},
		"conditions": []any{map[string]any{"type": "Theirs", "status": "True", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}},
	}}})
	r.start(gatewayFlag)
	r.ready("HTTPRoute/shop")
	id := r.one(nb.Services, `"domain":"`+hostname, `"port":80`).Text("id")

	r.put("HTTPRoute/shop", "parentRefs: [{name: public}], hostnames: ["+hostname+"], rules: [{backendRefs: [{name: web, port: 80}]}, "+
		"{matches: [{path: {value: /api}}], backendRefs: [{name: api, port: 8080}, {name: unused, port: 1, weight: 0}]}]")
	assert.Equal(t, id, r.one(nb.Services, `"path":"/api/","port":8080`, `"path_rewrite":"preserve"`).Text("id"))
	r.one(nb.Services)
	r.await("HTTPRoute/shop", "Theirs", "True")
	gateway := &gatewayv1.Gateway{ObjectMeta: named("public")}
	r.AwaitObject(gateway, func() error {
		return harness.Want(len(gateway.Status.Listeners) == 1 && gateway.Status.Listeners[0].AttachedRoutes == 1, "its status is %v", gateway.Status)
	})

	r.remove("Gateway/public")
	r.awaitGone("Gateway/public", "NetworkResource/web", "NetworkResource/api")
	r.awaitUnpublished()
	route := &gatewayv1.HTTPRoute{ObjectMeta: named("shop")}
	r.Get(route)
	require.Len(t, route.Status.Parents, 1)
	assert.Equal(t, theirs.ControllerName, route.Status.Parents[0].ControllerName)
}

func TestAPathPrefixPublishesOnlyItsSubtree(t *testing.T) {
	r := gatewayRig(t)
	r.start(gatewayFlag)
	route := r.put("HTTPRoute/shop", "parentRefs: [{name: public}], hostnames: ["+hostname+"], "+
		"rules: [{matches: [{path: {value: /api/}}, {path: {value: /docs}}], backendRefs: [{name: web, port: 80}]}]")
	r.ready("HTTPRoute/shop")
	for path, port := range map[string]int{"/api/": 80, "/api/v1": 80, "/docs/a": 80, "/api-internal": 0, "/docs-private/a": 0, "/": 0} {
		assert.Equal(t, port, r.remote.PortFor(hostname, path), path)
	}
	r.AwaitWarning(route, "PathNarrowed", "/docs")
}

func TestWhatCannotBeCarriedOutIsNotPublished(t *testing.T) {
	r := gatewayRig(t)
	network := r.remote.Add(nb.Networks, nb.Object{"name": "theirs"})
	host := r.remote.Add(nb.Resources, nb.Object{"parent": network, "name": "theirs", "address": "10.0.0.1/32", "type": "host"})
	r.remote.Add(nb.Services, nb.Object{"name": "theirs", "domain": "taken" + nb.ProxyDomain, "targets": []nb.Object{{"target_id": host, "target_type": "host", "protocol": "http", "port": 80}}})
	taken := r.one(nb.Services)
	r.start(gatewayFlag)
	const public, web = "parentRefs: [{name: public}], hostnames: [" + hostname + "], ", "backendRefs: [{name: web, port: 80}]"
	for i, c := range [][3]string{
		{"parentRefs: [{name: private}], hostnames: [" + hostname + "], " + toWeb, "Ready", "True"},
		{"parentRefs: [{name: public}], hostnames: [taken" + nb.ProxyDomain + "], " + toWeb, "Ready", "DuplicateName"},
		{"parentRefs: [{name: public}], hostnames: [unserved.test], " + toWeb, "Ready", "Rejected"},
		{"parentRefs: [{name: public, sectionName: other}], hostnames: [" + hostname + "], " + toWeb, "Accepted", "NoMatchingParent"},
		{"parentRefs: [{name: public}], " + toWeb, "Accepted", "UnsupportedValue"},
		{public + "rules: [{matches: [{headers: [{name: x-secret, value: s}]}], " + web + "}]", "Accepted", "UnsupportedValue"},
		{public + "rules: [{matches: [{path: {type: Exact, value: /a}}], " + web + "}]", "Accepted", "UnsupportedValue"},
		{public + "rules: [{filters: [{type: URLRewrite, urlRewrite: {hostname: a.test}}], " + web + "}]", "Accepted", "UnsupportedValue"},
		{public + "rules: [{backendRefs: [{name: web, port: 80, weight: 9}, {name: web, port: 53, weight: 1}]}]", "Accepted", "UnsupportedValue"},
		{public + "rules: [{" + web + "}, {matches: [{path: {value: /admin}}], backendRefs: [{name: web, port: 81}]}]", "ResolvedRefs", "BackendNotFound"},
	} {
		id := fmt.Sprint("HTTPRoute/route-", i)
		r.put(id, c[0])
		r.await(id, c[1], c[2])
	}
	r.ready("NetworkResource/web")
	r.Consistently("only their service", quiet, func() error {
		return harness.Want(assert.ObjectsAreEqual([]nb.Object{taken}, r.remote.All(nb.Services)), "they are %v", r.remote.All(nb.Services))
	})
}

func TestOtherNamespacesNeedConsent(t *testing.T) {
	r := gatewayRig(t)
	tenant := &rig{Env: r.In(r.NewNamespace())}
	r.start(gatewayFlag)
	tenant.put("HTTPRoute/shop", fmt.Sprintf("parentRefs: [{name: public, namespace: %[1]s}], hostnames: [%[2]s], rules: [{backendRefs: [{name: web, namespace: %[1]s, port: 80}]}]", r.Namespace, hostname))
	tenant.await("HTTPRoute/shop", "Accepted", "NotAllowedByListeners")

	r.put("Gateway/public", "gatewayClassName: netbird-public, listeners: [{name: edge, port: 1, protocol: gateway.netbird.io/NetworkRouter, "+
		"allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: "+tenant.Namespace+"}}}}}]")
	tenant.await("HTTPRoute/shop", "Accepted", "True")
	tenant.await("HTTPRoute/shop", "ResolvedRefs", "RefNotPermitted")
	assert.Empty(t, r.list("NetworkResource"))

	r.put("ReferenceGrant/shop", `from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: `+tenant.Namespace+`}], to: [{group: "", kind: Service}]`)
	r.one(nb.Services, hostname)
	r.remove("ReferenceGrant/shop")
	r.awaitUnpublished()
	r.awaitGone("NetworkResource/web")
}

func TestAServiceThatHadAuthenticationDoesNotComeBackOpen(t *testing.T) {
	r := gatewayRig(t)
	r.start(gatewayFlag)
	r.put("HTTPRoute/shop", publicSpec)
	r.ready("HTTPRoute/shop")
	auth := nb.Object{"auth": nb.Object{"pin_auth": nb.Object{"enabled": true, "pin": "123456"}}}
	r.remote.Change(nb.Services, r.one(nb.Services).Text("id"), auth)

	r.remove("NetworkResource/web")
	r.await("HTTPRoute/shop", "Ready", "AuthenticationLost")
	r.remote.Change(nb.Services, r.one(nb.Services, `"enabled":false`).Text("id"), auth)
	r.one(nb.Services, `"enabled":true,"id"`, "pin_auth")
}

func TestTCPRoutesShareAResourceAndLetTheirGatewayGo(t *testing.T) {
	r := gatewayRig(t)
	r.start(gatewayFlag)
	for _, id := range []string{"TCPRoute/one", "TCPRoute/two"} {
		r.put(id, "parentRefs: [{name: private}], "+toWeb)
		r.await(id, "Accepted", "True")
	}
	uid := r.ready("NetworkResource/web").GetUID()
	r.remove("TCPRoute/one")
	r.steady(0)
	assert.Equal(t, uid, r.get("NetworkResource/web").GetUID())

	r.remove("Gateway/private")
	r.awaitGone("Gateway/private", "NetworkResource/web")
	r.remove("TCPRoute/two")
	r.awaitGone("TCPRoute/two")
}

func TestTheOperatorsProxyServiceIsTakenOver(t *testing.T) {
	r := gatewayRig(t)
	r.put("TCPRoute/web", "parentRefs: [{name: private}], "+toWeb)
	m := r.start(gatewayFlag)
	resource := text(r.ready("NetworkResource/web"), "status", "resourceID")
	m.Stop()

	route := r.put("HTTPRoute/shop", publicSpec, "finalizers: [finalizers.netbird.io/httproute]")
	child := r.object("NetworkResource/web")
	r.Update(child, func() {
		owners := child.GetOwnerReferences()
		owners = append(owners, owners[0])
		owners[1].APIVersion, owners[1].Kind, owners[1].Name, owners[1].UID, owners[1].Controller = route.GetAPIVersion(), "HTTPRoute", "shop", route.GetUID(), nil
		child.SetOwnerReferences(owners)
		child.SetLabels(nil)
	})
	id := r.remote.Add(nb.Services, nb.Object{"name": hostname, "domain": hostname, "mode": "http", "enabled": true, "targets": []nb.Object{{"target_id": resource, "target_type": "host", "port": 0}}})
	r.start(gatewayFlag)
	assert.Equal(t, id, r.one(nb.Services, `"port":80`).Text("id"))
	r.remove("HTTPRoute/shop", "TCPRoute/web")
	r.awaitGone("HTTPRoute/shop", "NetworkResource/web")
	r.awaitUnpublished()
}

func TestAnUpdateNeverCollapsesTheValuesOfAHeader(t *testing.T) {
	r := gatewayRig(t)
	r.start(gatewayFlag)
	r.put("HTTPRoute/shop", publicSpec)
	r.ready("HTTPRoute/shop")
	first, second := nb.Object{"enabled": true, "header": "X-Key", "value": "first"}, nb.Object{"enabled": true, "header": "x-key", "value": "second"}
	id := r.one(nb.Services).Text("id")
	r.remote.Change(nb.Services, id, nb.Object{"auth": nb.Object{"header_auths": []nb.Object{first, second}}})

	r.put("HTTPRoute/shop", strings.Replace(publicSpec, "backendRefs", "matches: [{path: {value: /api/}}], backendRefs", 1))
	r.await("HTTPRoute/shop", "Ready", "AuthenticationAtRisk")
	r.one(nb.Services, "first", "second")
	r.remote.Change(nb.Services, id, nb.Object{"auth": nb.Object{"header_auths": []nb.Object{first}}})
	r.one(nb.Services, "first", "/api/")
}

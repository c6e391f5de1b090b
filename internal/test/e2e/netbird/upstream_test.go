//go:build upstream

package netbird_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

func upstream(path string) string { return filepath.Join(os.Getenv("UPSTREAM_DATA"), "netbird", path) }

// checkCalls validates each call against the OpenAPI file, and returns the operations that were used.
func checkCalls(t *testing.T, calls []nb.Call) map[string]bool {
	spec, err := openapi3.NewLoader().LoadFromFile(upstream("api/openapi.yml"))
	require.NoError(t, err)
	used := map[string]bool{}
	for _, call := range calls {
		path, _, _ := strings.Cut(call.URL, "?")
		segments := strings.Split(path, "/")
		for i, segment := range segments {
			if strings.ContainsAny(segment, "0123456789") {
				segments[i] = "{id}"
			}
		}
		path = strings.Join(segments, "/")
		used[call.Method+" "+path] = true
		item := spec.Paths.Find(path)
		require.NotNil(t, item, path)
		operation := item.GetOperation(call.Method)
		require.NotNil(t, operation, "%s %s", call.Method, path)
		if call.Method == http.MethodPost || call.Method == http.MethodPut {
			var body map[string]any
			// The server takes 0 for never, which the schema's minimum forbids.
			require.NoError(t, json.Unmarshal(bytes.Replace(call.Body, []byte(`"expires_in":0`), []byte(`"expires_in":86400`), 1), &body))
			if call.Kind == nb.Groups {
				delete(body, "resources") // Sent back as read. The schema requires their type to be in two lists that share nothing.
			}
			assert.NoError(t, operation.RequestBody.Value.Content.Get("application/json").Schema.Value.VisitJSON(body), "%s %s", call.Method, path)
		}
	}
	return used
}

func TestUpstreamOpenAPIAllowsEveryRequest(t *testing.T) {
	r := newRig(t)
	driftAndRepair(t, r)
	r.removeAll(everything)
	used := checkCalls(t, r.remote.Calls())
	for _, path := range []string{"groups", "setup-keys", "networks/{id}/routers", "networks/{id}/resources", "policies", "dns/zones/{id}/records", "reverse-proxies/services"} {
		assert.True(t, used["POST /api/"+path] && used["PUT /api/"+path+"/{id}"] && used["DELETE /api/"+path+"/{id}"], path)
	}
}

func TestUpstreamOpenAPIAllowsPuttingAPeerBack(t *testing.T) {
	r := newStandInRig(t)
	peersArePutBack(t, r)
	assert.True(t, checkCalls(t, r.remote.Calls())["GET /api/peers/{id}"])
}

func TestUpstreamExamplesConverge(t *testing.T) {
	e := harness.NewIsolated(t, controlplane.Options{CRDs: append(gatewayCRDs("experimental", "tcproutes"), upstream("crds"))})
	require.NoError(t, e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: named("netbird")}))
	r, own := rigOn(e.In("default")), &rig{Env: e.In("netbird")}
	for _, zone := range []string{"cluster.local", "prod.company.internal"} {
		r.remote.AddZone(zone, zone)
	}
	// Three examples hold the same Service, so the annotated one comes last.
	for _, example := range []string{"cluster-proxy", "gateway-api", "network", "refactor", "setup-keys", "sidecar/sidecarprofile.yaml", "ingress"} {
		require.NoError(t, e.ControlPlane.ApplyFiles(t.Context(), "default", upstream("examples/"+example)))
	}
	r.put("Secret/test", "SETUP_KEY: "+aKey)
	r.startWithWebhooks(gatewayFlag, "--watch-namespace=", "--runtime-namespace=netbird")
	for _, deployment := range []string{"clusterproxy-prod", "networkrouter-netbird", "networkrouter-prod"} {
		own.runPods(deployment)
	}
	for _, id := range []string{"ClusterProxy/prod", "NetworkRouter/netbird", "NetworkRouter/prod", "Group/test", "NBRoutingPeer/router"} {
		own.ready(id)
	}
	for _, id := range []string{"NBSetupKey/test", "SetupKey/sidecar", "NetworkResource/nginx", "NBResource/nginx", "NBGroup/nginx-k8s-gke"} {
		r.ready(id)
	}

	// The example's Gateways lack the allowedRoutes that their routes, in another namespace, need.
	r.await("HTTPRoute/nginx", "Accepted", "NotAllowedByListeners")
	for _, name := range []string{"public", "private"} {
		gateway := own.await("Gateway/"+name, "Programmed", "True")
		own.Update(gateway, func() {
			spec, _ := gateway.Object["spec"].(map[string]any)
			nb.Object(spec).Objects("listeners")[0]["allowedRoutes"] = map[string]any{"namespaces": map[string]any{"from": "All"}}
		})
	}
	r.ready("HTTPRoute/nginx")
	r.await("TCPRoute/kubernetes", "Accepted", "True")
	r.ready("NetworkResource/kubernetes")
	r.one(nb.Services, "nginx-test-app", `"port":80`)

	objects, err := controlplane.Read(upstream("examples/sidecar/pod.yaml"))
	require.NoError(t, err)
	var pod corev1.Pod
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, &pod))
	r.admit(&pod, "init:resolv-conf init:netbird ubuntu")
	r.admit(newPod(nil, map[string]string{"netbird.io/setup-key": "test"}), "app netbird")
	r.steady(0)
	checkCalls(t, r.remote.Calls())
}

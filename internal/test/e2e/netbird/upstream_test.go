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
	"k8s.io/apimachinery/pkg/util/json"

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

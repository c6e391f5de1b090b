package inspect_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

func TestConvertedFilesAreExplainedAsTheirIngresses(t *testing.T) {
	var notes strings.Builder
	cmd := inspect.ConvertCommand()
	cmd.SetErr(&notes)
	converted, status := run(t, cmd, "", "-f", "testdata/to-convert.yaml", "--ingress-class=nginx", "--enable-ssl-passthrough")
	require.Equal(t, 1, status)
	assert.Contains(t, notes.String(), "Ingress default/admin: its rules are printed without backends")
	assert.Contains(t, notes.String(), "--share-address-with=default")
	assert.Contains(t, notes.String(), "3 of 4")
	assert.Contains(t, converted, "cert-manager.io/cluster-issuer: acme")
	assert.NotContains(t, converted, "  nginx:", "each of these annotations has a field")

	converted = converted[:strings.LastIndexByte(converted, '\n')] + `
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: signalbox}
spec: {controllerName: signalbox.dev/gateway-controller}
`
	for _, test := range []struct {
		request     []string
		want, never string
	}{
		{[]string{"https://shop.test/"}, `(?s)RoutePolicy default/shop.*address-list.*default/shop:80 over http, weight 90.*default/next:80 over http, weight 10`, "Ingress"},
		{[]string{"https://shop.test/", "-H", "X-Next: always"}, `backend +Service default/next:80`, "default/shop:80"},
		{[]string{"https://shop.test/", "-H", "X-Next: never"}, `backend +Service default/shop:80`, "default/next:80"},
		{[]string{"https://shop.test/admin/users"}, `route +HTTPRoute default/admin`, "Service default/"},
		{[]string{"https://vault.test/"}, `(?s)TLSRoute default/vault.*default/vault:8200`, "Ingress"},
	} {
		explained, _ := run(t, inspect.ExplainCommand(), converted, append(test.request, "-f", "-", "--share-address-with=default")...)
		assert.Regexp(t, test.want, explained)
		assert.NotContains(t, explained, test.never)
	}
}

func TestConvertAllowsNoMoreThanAMalformedValueDid(t *testing.T) {
	written, err := os.ReadFile("testdata/to-convert.yaml")
	require.NoError(t, err)
	cmd := inspect.ConvertCommand()
	cmd.SetErr(io.Discard)
	converted, _ := run(t, cmd, strings.Replace(string(written), "affinity: cookie", "cors-allow-credentials: maybe", 1), "-f", "-", "--ingress-class=nginx")
	assert.Contains(t, converted, "allowOrigins")
	assert.NotContains(t, converted, "allowCredentials")
}

func TestConvertPrintsNothingFromInputThatItCannotRead(t *testing.T) {
	for input, want := range map[string]string{
		shop(t) + "\n---\nkind: [":                             "line",
		"apiVersion: v1\nkind: Service\nmetadata: {name: a}\n": "there is no Ingress to convert",
	} {
		cmd := inspect.ConvertCommand()
		cmd.SetErr(io.Discard)
		output, status := run(t, cmd, input, "-f", "-", "--ingress-class=nginx")
		assert.Equal(t, 2, status)
		assert.NotContains(t, output, "HTTPRoute")
		assert.Regexp(t, want+`|:\d+:`, output)
	}
}

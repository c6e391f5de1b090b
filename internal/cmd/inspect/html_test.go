package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

func TestHTMLReport(t *testing.T) {
	var manifests string
	for _, in := range [][3]string{
		{"blog", "a", "enable-cors: 'true'"},
		{"shop", "b", "whitelist-source-range: '<script src=//x.test>'"},
		{"shop", "c", "whitelist-source-range: nowhere"},
	} {
		manifests += fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %s, name: %[2]s, annotations: {nginx.ingress.kubernetes.io/%[3]s}}
spec:
  ingressClassName: nginx
  rules: [{host: %[2]s.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
`, in[0], in[1], in[2])
	}
	page, status := run(t, inspect.CheckCommand(), manifests, "-f", "-", "-o", "html", "--ingress-class=nginx")
	assert.Equal(t, 1, status)

	root, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	texts := map[string][]string{}
	for node := range root.Descendants() {
		var text string
		for child := range node.Descendants() {
			if child.Type == html.TextNode {
				text += child.Data
			}
		}
		texts[node.Data] = append(texts[node.Data], text)
		for _, attribute := range node.Attr {
			assert.False(t, attribute.Key == "src" || attribute.Key == "href" && attribute.Val[0] != '#', "the page needs %s", attribute.Val)
		}
	}
	assert.Equal(t, "refusal InvalidAnnotation nginx.ingress.kubernetes.io/whitelist-source-range (2)", texts["summary"][0])
	assert.Equal(t, []string{"shop", "blog"}, texts["h3"])
	assert.Regexp(t, `^For standard input, on \d+ \w+ \d{4} at \d\d:\d\d UTC\.$`, texts["p"][0])
	assert.Empty(t, texts["script"])
	assert.Contains(t, texts["body"][0], "<script src=//x.test>")
}

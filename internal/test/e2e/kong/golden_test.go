//go:build upstream

package kong

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/kongnode"
)

func upstreamPath(t *testing.T, elem ...string) string {
	folder := os.Getenv("UPSTREAM_DATA")
	require.NotEmpty(t, folder, "set UPSTREAM_DATA")
	return filepath.Join(append([]string{folder, "kong"}, elem...)...)
}

// differences are all the ways in which our document departs from a golden one.
// A pattern sees "case path: golden value -> our value".
var differences = []struct{ pattern, reason string }{
	{`^\S+ plugins\[[^]]+\]\.id: "\S+" -> "\S+"$`, "the formula of the controller's plugin ids is its own"},
	{`^\S+ \S+\.protocols: absent -> \["http","https"\]$`, "protocols are explicit, since a later Kong may default to HTTPS only"},
	{
		`^ingress-v1-regex-prefixed-path ((services\[foo-namespace.foo-svc.80\]|upstreams\[foo-svc\S+\])\S*: .* -> absent|\S+(signalbox.closed|nowhere.signalbox)\S*: absent -> .*|routes\S+\.service: .* -> "signalbox.closed")$`,
		"the Service has no port, so its route is closed",
	},
	{`^ingress-v1-single-service-in-multiple-ingresses routes\[foo-namespace.foo-2\S+: .* -> absent$`, "of two Ingresses with one host and path, the loser is told and left out"},
	{`^credentials consumers\[consumer\]\.jwt_secrets: .* -> absent$`, "a JWT credential without a secret could verify no token"},
	{`^ingress-v1-with-default-backend services\[bar-namespace.default-svc.80\]\.path: absent -> "/"$`, "Kong takes both alike, and a default backend can then share its service with rules"},
	{
		`^ingress-v1-with-default-backend \S+(signalbox.unmatched|signalbox.rest.example.com|nowhere.signalbox)\S*: absent -> .*$`,
		"a host's requests do not go to another namespace's default backend",
	},
	{`^kongconsumer-with-custom-id consumers\[1234-1234\]\.id: absent -> "\S+"$`, "a plugin cannot refer to a consumer by custom_id, so each has an id"},
}

// fieldsOf gives every field of every entity, under a path that does not depend on order.
func fieldsOf(t *testing.T, document []byte) map[string]string {
	var collections map[string]any
	require.NoError(t, yaml.Unmarshal(document, &collections))
	fields := map[string]string{"_format_version": fmt.Sprint(collections["_format_version"])}
	var add func(collection string, entities any, service string)
	add = func(collection string, entities any, service string) {
		list, _ := entities.([]any)
		for _, value := range list {
			e, _ := value.(kongnode.Entity)
			name := cmp.Or(kongnode.Text(e, "name"), kongnode.Text(e, "username"), kongnode.Text(e, "custom_id"))
			add("routes", e["routes"], name)
			delete(e, "routes")
			if collection == "plugins" {
				name += "@" + kongnode.Text(e, "route") + kongnode.Text(e, "service") + kongnode.Text(e, "consumer")
			} else if service != "" {
				e["service"] = service
			}
			for field, value := range e {
				text, err := json.Marshal(value)
				require.NoError(t, err)
				fields[fmt.Sprintf("%s[%s].%s", collection, name, field)] = string(text)
			}
		}
	}
	for collection, entities := range collections {
		add(collection, entities, "")
	}
	return fields
}

func TestUpstreamGoldenDocuments(t *testing.T) {
	inputs, err := filepath.Glob(upstreamPath(t, "golden", "*", "in.yaml"))
	require.NoError(t, err)
	require.Len(t, inputs, 13)
	met := make([]int, len(differences))
	for _, input := range inputs {
		name := filepath.Base(filepath.Dir(input))
		manifests, err := os.ReadFile(input)
		require.NoError(t, err)
		golden, err := os.ReadFile(strings.Replace(input, "in.yaml", "default_golden.yaml", 1))
		require.NoError(t, err)
		document, err := translated(t, manifests).KongDocument()
		require.NoError(t, err)
		_, faults := kongnode.Load(document)
		assert.Nil(t, faults, name)

		want, got := fieldsOf(t, golden), fieldsOf(t, document)
		both := maps.Clone(want)
		maps.Copy(both, got)
		for _, path := range slices.Sorted(maps.Keys(both)) {
			if want[path] == got[path] {
				continue
			}
			line := fmt.Sprintf("%s %s: %s -> %s", name, path, cmp.Or(want[path], "absent"), cmp.Or(got[path], "absent"))
			if at := slices.IndexFunc(differences, func(d struct{ pattern, reason string }) bool { return regexp.MustCompile(d.pattern).MatchString(line) }); at >= 0 {
				met[at]++
			} else {
				t.Errorf("unexplained difference: %s", line)
			}
		}
	}
	for i, difference := range differences {
		assert.Positive(t, met[i], "no longer a difference: %s", difference.reason)
		t.Logf("%d fields: %s", met[i], difference.reason)
	}
}

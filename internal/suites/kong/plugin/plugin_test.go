package plugin

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

var update = flag.Bool("update", false, "Write testdata/settings.yaml")

// object is a config, or an object in one.
type object = map[string]any

// withoutEffect are the fields that are accepted and change nothing, or that have only one valid value.
var withoutEffect = []string{
	"ai_metrics", "cache_introspection", "cache_token_exchange", "cache_tokens", "cache_tokens_salt", "cache_user_info", "concurrency_limit",
	"cookie_discard", "cookie_renew", "dictionary_name", "display_errors", "keepalive", "memory", "phase_duration_flavor", "preserve_query_args",
	"reopen", "require_proof_key_for_code_exchange", "response_mode", "retry_count", "session_storage", "stale_ttl", "storage", "store_metadata",
	"strategy", "wasm_metrics",
}

func readConfigs(t *testing.T) (byPlugin map[string][]object) {
	text, err := os.ReadFile("testdata/configs.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &byPlugin))
	return byPlugin
}

func pluginOf(t *testing.T, name string, config object) *routing.Plugin {
	encoded, err := json.Marshal(config)
	require.NoError(t, err)
	return &routing.Plugin{Name: name, Ref: "shop/plugin", Config: encoded}
}

// outcome is a config's translation as plain data, without its zero values.
func outcome(t *testing.T, name string, config object) object {
	step := Translate(pluginOf(t, name, config), Vault{})
	encoded, err := json.Marshal(object{"settings": step.Filter, "faults": step.Faults, "warnings": step.Warnings})
	require.NoError(t, err)
	var plain object
	require.NoError(t, json.Unmarshal(encoded, &plain))
	dropZeros(plain)
	return plain
}

// dropZeros reports whether nothing is left of the value.
func dropZeros(value any) (empty bool) {
	switch value := value.(type) {
	case object:
		maps.DeleteFunc(value, func(_ string, inner any) bool { return dropZeros(inner) })
		return len(value) == 0
	case []any:
		for _, inner := range value {
			dropZeros(inner)
		}
		return len(value) == 0
	default:
		return value == nil || value == false || value == "" || value == 0.0
	}
}

func TestConfigsBecomeTheseSettings(t *testing.T) {
	outcomes := map[string][]object{}
	for name, configs := range readConfigs(t) {
		for _, config := range configs {
			got := outcome(t, name, config)
			assert.Empty(t, got["faults"], name)
			outcomes[name] = append(outcomes[name], got)
		}
	}
	got, err := yaml.Marshal(outcomes)
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("testdata/settings.yaml", got, 0o600))
	}
	want, err := os.ReadFile("testdata/settings.yaml")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got), "if this is right, run the test with -update")
}

// eachField calls visit with every field of an object, and of the objects in it.
func eachField(value any, visit func(parent object, name string)) {
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			visit(value, name)
			eachField(value[name], visit)
		}
	case []any:
		for _, inner := range value {
			eachField(inner, visit)
		}
	}
}

func TestEveryFieldHasAnEffectUnlessItIsListed(t *testing.T) {
	for plugin, configs := range readConfigs(t) {
		for _, config := range configs {
			whole := outcome(t, plugin, config)
			eachField(config, func(parent object, name string) {
				value := parent[name]
				delete(parent, name)
				changes := !assert.ObjectsAreEqual(whole, outcome(t, plugin, config))
				parent[name] = value
				assert.Equal(t, !slices.Contains(withoutEffect, name), changes, "whether %s has an effect in %s", name, plugin)
			})
		}
	}
}

var listIndex = regexp.MustCompile(`\[\d+]`)

// noteFields records for each field that was read whether any config has set it.
func noteFields(plugin string, s *settings, set map[string]bool) {
	path := listIndex.ReplaceAllString(s.path, "")
	// One function reads each of these for all plugins.
	if path != "config.queue" && path != "config.propagation" {
		path = strings.Replace(path, "config", plugin, 1)
	}
	for _, name := range s.known {
		_, written := s.fields[name]
		isObject := slices.ContainsFunc(s.nested, func(inner *settings) bool { return inner.path == s.path+"."+name })
		set[path+"."+name] = set[path+"."+name] || written || isObject || name == ""
	}
	for _, inner := range s.nested {
		noteFields(plugin, inner, set)
	}
}

func TestEveryPluginAndFieldHasAConfig(t *testing.T) {
	configs := readConfigs(t)
	require.Equal(t, Names(), slices.Sorted(maps.Keys(configs)))
	set := map[string]bool{}
	for name := range configs {
		for _, config := range configs[name] {
			s := readSettings(pluginOf(t, name, config), Vault{})
			kinds[name].translate(s)
			noteFields(name, s, set)
		}
	}
	maps.DeleteFunc(set, func(_ string, written bool) bool { return written })
	assert.Empty(t, slices.Sorted(maps.Keys(set)), "set these fields in testdata/configs.yaml")
}

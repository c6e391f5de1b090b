package kong

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// configSources are the Secrets behind a plugin's config.
type configSources struct {
	whole   *kongv1.NamespacedConfigSource
	patches []kongv1.NamespacedConfigPatch
}

func sourcesOf(plugin *kongv1.KongPlugin) (sources configSources) {
	within := func(source kongv1.ConfigSource) kongv1.NamespacedConfigSource {
		return kongv1.NamespacedConfigSource{SecretKeyRef: kongv1.NamespacedSecretKey{Namespace: plugin.Namespace, SecretKey: source.SecretKeyRef}}
	}
	if plugin.ConfigFrom != nil {
		sources.whole = new(within(*plugin.ConfigFrom))
	}
	for _, patch := range plugin.ConfigPatches {
		sources.patches = append(sources.patches, kongv1.NamespacedConfigPatch{Path: patch.Path, ValueFrom: within(patch.ValueFrom)})
	}
	return sources
}

func (in PluginInputs) load(object metav1.Object, kind string, settings *kongv1.PluginSettings, sources configSources) loadedPlugin {
	own := annotations{values: object.GetAnnotations(), findings: &report.Findings{}}
	p := loadedPlugin{disabled: settings.Disabled, Plugin: routing.Plugin{
		Name: settings.Plugin, Source: describe(kongv1.GroupName, "v1", kind, object), Protocols: protocolNames(settings.Protocols),
		InstanceName: settings.InstanceName, Tags: own.tags(), FromSecret: sources.whole != nil || len(sources.patches) > 0,
	}}
	if p.disabled {
		return p
	}
	if settings.Ordering != nil {
		p.Ordering, _ = json.Marshal(settings.Ordering) // Plain data.
	}
	var fault *report.Finding
	p.Config, fault = in.config(settings, sources)
	if fault != nil {
		fault.Message = p.Source.String() + " " + fault.Message
		p.fail(*fault)
	}
	return p
}

func invalid(remedy, format string, args ...any) *report.Finding {
	return new(report.Refusef(ReasonInvalidPlugin, "", format, args...).Fix("%s", remedy))
}

// config never passes on a parser's error, which could quote a Secret.
func (in PluginInputs) config(settings *kongv1.PluginSettings, sources configSources) (config json.RawMessage, fault *report.Finding) {
	config = json.RawMessage("{}")
	given := settings.Config != nil && len(settings.Config.Raw) > 0
	if given {
		config = settings.Config.Raw
	}
	if sources.whole != nil {
		if given || len(sources.patches) > 0 {
			return nil, invalid("keep one of them", "has configFrom beside config or configPatches")
		}
		ref := sources.whole.SecretKeyRef
		config, fault = in.secretValue(ref)
		if fault != nil {
			return nil, fault
		}
		if !json.Valid(config) {
			config, _ = yaml.YAMLToJSON(config) // A failure leaves no object.
		}
		if !isObject(config) {
			return nil, invalid("correct the Secret", "takes its config from key %q of Secret %s/%s, which is not a JSON or YAML object", ref.Key, ref.Namespace, ref.Name)
		}
	}
	for i, patch := range sources.patches {
		ref := patch.ValueFrom.SecretKeyRef
		value, fault := in.secretValue(ref)
		if fault != nil {
			return nil, fault
		}
		if !json.Valid(value) {
			return nil, invalid("put a string in double quotes", "takes a value from key %q of Secret %s/%s, which is not JSON", ref.Key, ref.Namespace, ref.Name)
		}
		config = add(config, patch.Path, value)
		if !isObject(config) {
			return nil, invalid("use a JSON pointer such as /redis/password", "cannot apply %s at %q", indexed("configPatches", i), patch.Path)
		}
	}
	switch {
	case settings.Plugin == "":
		return nil, invalid("set the field plugin", "names no type of plugin")
	case !isObject(config):
		return nil, invalid("write it as names and values", "has a config that is not an object")
	}
	return config, nil
}

func isObject(value []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(value), []byte("{")) }

// add returns nil if the path leads nowhere.
func add(config json.RawMessage, path string, value json.RawMessage) json.RawMessage {
	if path == "" {
		return value
	}
	if !strings.HasPrefix(path, "/") {
		return nil
	}
	pointer, _ := json.Marshal(path)
	step := jsonpatch.Operation{"op": new(json.RawMessage(`"add"`)), "path": new(json.RawMessage(pointer)), "value": &value}
	options := jsonpatch.NewApplyOptions()
	options.EnsurePathExistsOnAdd = true
	// The library pads a missing list up to any index that it is given.
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) > 3 && strings.Trim(segment, "+-0123456789") == "" {
			options.EnsurePathExistsOnAdd = false
		}
	}
	patched, _ := jsonpatch.Patch{step}.ApplyWithOptions(config, options)
	return patched
}

func (in PluginInputs) secretValue(ref kongv1.NamespacedSecretKey) ([]byte, *report.Finding) {
	secret, err := in.Secrets.Get(ref.Namespace, ref.Name)
	if errors.Is(err, read.ErrNotFound) {
		return nil, new(report.Refusef(certs.ReasonSecretNotFound, "", "needs Secret %s/%s, which does not exist", ref.Namespace, ref.Name).Fix("create it, or correct the name"))
	} else if err != nil {
		return nil, new(report.Refusef(certs.ReasonSecretUnreadable, "", "needs Secret %s/%s, which %v", ref.Namespace, ref.Name, err).Fix("check the controller's role and log"))
	}
	value, ok := secret.Data[ref.Key]
	if !ok {
		return nil, invalid("add the key, or correct its name", "needs key %q of Secret %s/%s, which lacks it", ref.Key, ref.Namespace, ref.Name)
	}
	return value, nil
}

package kong

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/grants"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about plugins.
const (
	ReasonPluginNotFound     = "PluginNotFound"
	ReasonPluginNotPermitted = "PluginNotPermitted"
	ReasonInvalidPlugin      = "InvalidPlugin"
	ReasonPluginIgnored      = "PluginIgnored"
)

// Of resolves an object's konghq.com/plugins. A plugin that cannot be read is returned as Broken, so that it closes its routes.
func (in PluginInputs) Of(owner report.ID, objectAnnotations map[string]string, findings *report.Findings) []routing.Plugin {
	return in.named(&annotations{owner: owner, values: objectAnnotations, findings: findings})
}

// OfService is Of for a backend's Service, with findings that suit the object that leads to it.
func (in PluginInputs) OfService(service *corev1.Service, findings *report.Findings) []routing.Plugin {
	return in.named(serviceAnnotationsOf(service, findings))
}

// working is for a caller that closes its routes when a.closed says so.
func (in PluginInputs) working(a *annotations) []routing.Plugin {
	return slices.DeleteFunc(in.named(a), func(p routing.Plugin) bool { return p.Broken != "" })
}

func (a *annotations) pluginNames() (names []string, field string) {
	if a.values[prefix+"plugins"] == "" && a.values[oldPlugins] != "" {
		return split(a.values[oldPlugins], ","), a.fieldOf(oldPlugins)
	}
	if a.values[prefix+"plugins"] == "" {
		return nil, ""
	}
	return split(a.values[prefix+"plugins"]+","+a.values[oldPlugins], ","), a.field("plugins")
}

func (in PluginInputs) named(a *annotations) (plugins []routing.Plugin) {
	names, field := a.pluginNames()
	plugins = a.misspeltPlugins()
	for _, written := range names {
		key := pluginKey{a.owner.Namespace, written}
		if namespace, name, qualified := strings.Cut(written, ":"); qualified {
			key = pluginKey{namespace, name}
		}
		var found loadedPlugin
		if in.permits(a.owner, key) {
			found = read.Shared(in.Memo, key, in, translatePlugin)
		} else {
			found.fail(report.Refusef(ReasonPluginNotPermitted, "", "no ReferenceGrant in namespace %s lets this %s use the plugin %s", key.namespace, a.owner.Kind, key.name).
				Fix("add one, or use a plugin of this namespace"))
		}
		found.Ref = key.namespace + "/" + key.name
		found.Field = field
		if found.Broken != "" && found.Source.Name == "" {
			// Naming a plugin in vain must not pair with those who may use it.
			found.Ref = a.owner.Namespace + "/" + written
		}
		if found.report(a) && !slices.ContainsFunc(plugins, func(p routing.Plugin) bool { return p.Ref == found.Ref }) {
			plugins = append(plugins, found.Plugin)
		}
	}
	return plugins
}

func (in PluginInputs) permits(from report.ID, to pluginKey) bool {
	allowed, _ := grants.Allow(in.Grants, from, report.ID{Group: kongv1.GroupName, Kind: "KongPlugin", Namespace: to.namespace, Name: to.name})
	return allowed
}

type pluginKey struct{ namespace, name string }

// loadedPlugin is a plugin as everyone who names it sees it.
type loadedPlugin struct {
	routing.Plugin
	disabled bool
	// fault is set when the plugin is Broken. It lacks its Field and consequence.
	fault report.Finding
}

func (p *loadedPlugin) fail(fault report.Finding) {
	p.fault = fault
	p.Broken = fault.Message
}

// report adds the plugin's findings, and says whether to keep it.
func (p *loadedPlugin) report(a *annotations) (keep bool) {
	fault := p.fault
	fault.Field = p.Field
	switch {
	case p.disabled:
		return false
	case p.Broken != "" && p.OnlyObserves():
		fault.Message += ", so traffic is served without it"
		a.findings.Add(asWarning(fault))
		return false
	case p.Broken != "":
		fault.Message += ", so the traffic that it applies to is refused"
		a.close(fault)
	case p.Ordering != nil:
		a.findings.Add(report.Warnf(ReasonSettingIgnored, p.Field, "%s sets ordering, which the built-in proxy ignores and only Kong Enterprise accepts", p.Source.ID).
			Fix("remove it, unless that is the data plane"))
	}
	return true
}

// translatePlugin runs once for all who name the plugin.
func translatePlugin(key pluginKey, in PluginInputs) loadedPlugin {
	found := findPlugin(key, in)
	found.Ref = key.namespace + "/" + key.name
	found.Step = plugin.Translate(&found.Plugin, in.Vault)
	return found
}

func findPlugin(key pluginKey, in PluginInputs) (found loadedPlugin) {
	plugin, err := in.Plugins.Get(key.namespace, key.name)
	if err == nil {
		return in.load(plugin, "KongPlugin", &plugin.PluginSettings, sourcesOf(plugin))
	}
	if errors.Is(err, read.ErrNotFound) {
		var shared *kongv1.KongClusterPlugin
		shared, err = in.ClusterPlugins.Get("", key.name)
		if err == nil {
			if ClusterPluginServed(shared, class.Inputs{Settings: in.Class, Classes: in.Classes}) {
				return in.loadShared(shared)
			}
			found.fail(report.Refusef(ReasonPluginNotFound, "", "KongClusterPlugin %s is not of a class that is served", key.name).
				Fix("give it the annotation %s", class.Annotation))
			return found
		}
	}
	if errors.Is(err, read.ErrNotFound) {
		found.fail(report.Refusef(ReasonPluginNotFound, "", "there is no KongPlugin %s/%s and no KongClusterPlugin %[2]s", key.namespace, key.name).
			Fix("create one, or correct the name"))
	} else {
		found.fail(report.Refusef(ReasonPluginNotFound, "", "the plugin %s %v", key.name, err).Fix("run the kong suite, and check its role"))
	}
	return found
}

func (in PluginInputs) loadShared(plugin *kongv1.KongClusterPlugin) loadedPlugin {
	return in.load(plugin, "KongClusterPlugin", &plugin.PluginSettings, configSources{plugin.ConfigFrom, plugin.ConfigPatches})
}

func describe(group, version, kind string, object metav1.Object) report.Object {
	return report.Object{
		ID:      report.ID{Group: group, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		Version: version, UID: string(object.GetUID()), Created: object.GetCreationTimestamp().Time,
	}
}

// NoInputs is for a function that reads nothing.
type NoInputs struct{}

// Plugin serves nothing by itself. Its row lets a data plane tell the plugin what is wrong with it.
func Plugin(*kongv1.KongPlugin, NoInputs) *routing.Config { return &routing.Config{} }

// ClusterPluginServed reports whether the plugin is of a class that this controller serves.
func ClusterPluginServed(plugin *kongv1.KongClusterPlugin, in class.Inputs) bool {
	return classOf(plugin, in).Served
}

func classOf(object metav1.Object, in class.Inputs) class.Class {
	return in.Named(object.GetAnnotations()[class.Annotation])
}

// ClusterPlugin serves a plugin that is labelled as global.
func ClusterPlugin(object *kongv1.KongClusterPlugin, in PluginInputs) *routing.Config {
	config := &routing.Config{}
	label, labelled := object.Labels["global"]
	global, ok := parseFlag(label)
	if labelled && !ok {
		config.Findings.Add(report.Warnf(ReasonPluginIgnored, "metadata.labels[global]", "%q does not make the plugin global", label).Fix(`use "true" or "false"`))
	}
	if _, misplaced := object.Annotations["global"]; misplaced && !labelled {
		config.Findings.Add(report.Warnf(ReasonPluginIgnored, report.AnnotationField("global"), "an annotation does not make the plugin global").Fix("make it a label"))
	}
	if !global {
		return config
	}
	found := in.loadShared(object)
	found.Field = "config"
	found.Step = plugin.Translate(&found.Plugin, in.Vault)
	if found.report(&annotations{findings: &config.Findings}) {
		config.GlobalPlugin = &found.Plugin
	}
	return config
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

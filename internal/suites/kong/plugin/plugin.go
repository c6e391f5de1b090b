// Package plugin translates the configs of Kong's plugins into the settings of the built-in proxy's steps. Each plugin has a file.
package plugin

import (
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// kind is a type of plugin, with the function that reads its config.
type kind struct {
	routing.PluginKind
	translate func(*settings) routing.Filter
}

var kinds = map[string]*kind{}

func define(translate func(*settings) routing.Filter, traits routing.PluginKind) struct{} {
	kinds[traits.Name] = &kind{PluginKind: traits, translate: translate}
	return struct{}{}
}

// Translate returns what belongs in the plugin's Step. It needs the plugin's Ref.
func Translate(plugin *routing.Plugin, vault Vault) routing.PluginStep {
	k := kinds[plugin.Name]
	if k == nil {
		return routing.PluginStep{Instead: remedies[plugin.Name]}
	}
	step := routing.PluginStep{Kind: &k.PluginKind}
	if plugin.Broken != "" {
		return step
	}
	s := readSettings(plugin, vault)
	filter := k.translate(s)
	step.Faults = s.finish()
	step.Warnings = s.warnings
	if len(step.Faults) == 0 {
		step.Filter = filter
	}
	return step
}

// Names are those of the plugins that the built-in proxy has, in order.
func Names() []string { return slices.Sorted(maps.Keys(kinds)) }

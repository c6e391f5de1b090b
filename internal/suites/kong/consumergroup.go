package kong

import (
	"errors"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ConsumerGroupServed reports whether the group is of a class that this controller serves, and is not Konnect's.
func ConsumerGroupServed(group *kongv1beta1.KongConsumerGroup, in class.Inputs) bool {
	return (group.Spec == nil || isOurPlane(group.Spec.ControlPlaneRef)) && classOf(group, in).Served
}

// ConsumerGroup serves nothing by itself, since its members carry its plugins. Even with no
// member, a plugin that it shares with a route must not apply to that route's other callers.
func ConsumerGroup(group *kongv1beta1.KongConsumerGroup, in PluginInputs) *routing.Config {
	config := &routing.Config{}
	for _, plugin := range in.ofGroup(group, &config.Findings) {
		config.Marks = append(config.Marks, plugin.NamedByConsumers())
	}
	return config
}

// ConsumerGroupStatus gives the Programmed condition, once there is something to say.
func ConsumerGroupStatus(group *kongv1beta1.KongConsumerGroup, outcome mirror.Outcome[*routing.Config], in class.Inputs) (status kongv1.Status, write bool) {
	return programmed(group, "The group is served", outcome, in)
}

func (in PluginInputs) ofGroup(group *kongv1beta1.KongConsumerGroup, findings *report.Findings) []routing.Plugin {
	a := &annotations{owner: describe(kongv1.GroupName, "v1beta1", "KongConsumerGroup", group).ID, values: group.Annotations, findings: findings}
	a.checkNames(consumerAnnotations)
	return in.forConsumers(a)
}

// joinGroups gives the consumer its groups' plugins, in the order of the groups' names, which is their precedence.
func (in ConsumerInputs) joinGroups(consumer *routing.Consumer, object *kongv1.KongConsumer, findings *report.Findings) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(object.ConsumerGroups))) {
		field := indexed("consumerGroups", slices.Index(object.ConsumerGroups, name))
		plugins, fault := in.pluginsOfGroup(object.Namespace, name)
		if fault != nil {
			// The group may have held a limit or a ban.
			fault.Field = field
			plugins = []routing.Plugin{{Ref: object.Namespace + "/group," + name, Broken: fault.Message}}
			fault.Message += ", so this consumer's requests get 503"
			findings.Add(*fault)
		}
		consumer.ConsumerGroups = append(consumer.ConsumerGroups, name)
		for _, plugin := range plugins {
			if !slices.ContainsFunc(consumer.Plugins, func(other routing.Plugin) bool { return other.Ref == plugin.Ref }) {
				plugin.Group = name
				plugin.Field = field
				consumer.Plugins = append(consumer.Plugins, plugin)
			}
		}
	}
}

func (in ConsumerInputs) pluginsOfGroup(namespace, name string) (plugins []routing.Plugin, fault *report.Finding) {
	switch group, err := in.Groups.Get(namespace, name); {
	case errors.Is(err, read.ErrNotFound):
		return nil, new(report.Refusef(ReasonReferenceNotFound, "", "there is no KongConsumerGroup %s/%s", namespace, name).Fix("create it, or take it off the list"))
	case err != nil:
		return nil, new(report.Refusef(ReasonReferenceNotFound, "", "KongConsumerGroup %s/%s %v", namespace, name, err).Fix("check the controller's role and log"))
	case !ConsumerGroupServed(group, class.Inputs{Settings: in.Plugins.Class, Classes: in.Plugins.Classes}):
		return nil, new(report.Refusef(ReasonReferenceNotFound, "", "KongConsumerGroup %s/%s is not of a class that is served", namespace, name).
			Fix("give it the annotation %s", class.Annotation))
	default:
		return in.Plugins.ofGroup(group, &report.Findings{}), nil // The group is told of its own faults.
	}
}

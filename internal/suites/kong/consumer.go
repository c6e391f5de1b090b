package kong

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about consumers.
const (
	ReasonInvalidConsumer   = "InvalidConsumer"
	ReasonInvalidCredential = "InvalidCredential"
)

// Programmed is the type of a consumer's condition, and its reason when true.
const Programmed = "Programmed"

// routeOnlyPlugins run before the consumer is known, or check it. Pairing one with a consumer would lift it for everyone else.
var routeOnlyPlugins = []string{
	"acl", "basic-auth", "bot-detection", "cors", "hmac-auth", "jwt", "key-auth", "key-auth-enc",
	"ldap-auth", "ldap-auth-advanced", "mtls-auth", "oauth2", "openid-connect", "session", "standard-webhooks",
}

// ConsumerServed reports whether the consumer is of a class that this controller serves, and is not Konnect's.
func ConsumerServed(consumer *kongv1.KongConsumer, in class.Inputs) bool {
	return (consumer.Spec == nil || isOurPlane(consumer.Spec.ControlPlaneRef)) && classOf(consumer, in).Served
}

func isOurPlane(ref *runtime.RawExtension) bool {
	var plane struct{ Type string }
	if ref != nil {
		_ = json.Unmarshal(ref.Raw, &plane) // Without a type it is ours.
	}
	return cmp.Or(plane.Type, "kic") == "kic"
}

// ConsumerInputs is what Consumer reads.
type ConsumerInputs struct {
	Plugins PluginInputs
	Groups  read.Optional[kongv1beta1.KongConsumerGroup]
}

// Consumer gives a consumer with its credentials, groups and plugins.
func Consumer(object *kongv1.KongConsumer, in ConsumerInputs) *routing.Config {
	config := &routing.Config{}
	if object.Username == "" && object.CustomID == "" {
		config.Findings.Add(report.Refusef(ReasonInvalidConsumer, "username", "the consumer has no name, so its credentials do not work").Fix("set username or custom_id"))
		return config
	}
	a := &annotations{owner: describe(kongv1.GroupName, "v1", "KongConsumer", object).ID, values: object.Annotations, findings: &config.Findings}
	a.checkNames(consumerAnnotations)
	consumer := &routing.Consumer{ID: routing.KongID("consumers", object.Username), Username: object.Username, CustomID: object.CustomID}
	if object.Username == "" {
		consumer.ID = routing.KongID("custom_ids", object.CustomID)
	}
	consumer.Tags = a.tags()
	if object.Spec != nil {
		consumer.Tags = a.tags(object.Spec.Tags...)
	}
	consumer.Plugins = in.Plugins.forConsumers(a)
	in.joinGroups(consumer, object, a.findings)
	in.Plugins.addCredentials(consumer, object, a.findings)
	config.Consumer = consumer
	return config
}

// forConsumers resolves the plugins of a consumer or a group.
func (in PluginInputs) forConsumers(a *annotations) []routing.Plugin {
	return slices.DeleteFunc(in.named(a), func(p routing.Plugin) bool {
		routeOnly := slices.Contains(routeOnlyPlugins, p.Name)
		if routeOnly {
			a.findings.Add(report.Warnf(ReasonPluginIgnored, p.Field, "%s (%s) cannot be scoped to a consumer, and applies only where a route or Service names it", p.Source.ID, p.Name).
				Fix("remove it from here"))
		}
		return routeOnly
	})
}

func (in PluginInputs) addCredentials(consumer *routing.Consumer, object *kongv1.KongConsumer, findings *report.Findings) {
	// A lost group could be one that an acl plugin denies.
	groupsKnown := true
	const allRefused = "none of this consumer's credentials work"
	for i, name := range object.Credentials {
		field := indexed("credentials", i)
		if slices.Index(object.Credentials, name) < i {
			continue
		}
		secret, err := in.Secrets.Get(object.Namespace, name)
		if errors.Is(err, read.ErrNotFound) {
			consumer.MayLackGroups = true
			findings.Add(certs.Explain(err, object.Namespace, name, field, "that credential does not work, and acl plugins with a deny list refuse this consumer").
				Fix("create it, or take it off the list"))
			continue
		} else if err != nil {
			groupsKnown = false
			findings.Add(certs.Explain(err, object.Namespace, name, field, allRefused))
			continue
		}
		credential, err := readCredential(secret)
		switch {
		case err != nil:
			consequence := "that credential does not work"
			if credential.Type == aclCredential || credential.Type == "" && len(secret.Data["group"]) > 0 {
				groupsKnown = false
				consequence = allRefused
			}
			findings.Add(report.Refusef(ReasonInvalidCredential, field, "Secret %s/%s %v, so %s", object.Namespace, name, err, consequence).Fix("correct the Secret"))
		case credential.Type != aclCredential:
			credential.Field = field
			consumer.Credentials = append(consumer.Credentials, credential)
		case !slices.ContainsFunc(consumer.Groups, func(g routing.Group) bool { return g.Name == credential.Key }):
			consumer.Groups = append(consumer.Groups, routing.Group{Name: credential.Key, Source: credential.Source})
		}
	}
	if !groupsKnown {
		consumer.Credentials = nil
		consumer.MayLackGroups = true
	}
}

// ConsumerStatus gives the Programmed condition, once there is something to say.
func ConsumerStatus(consumer *kongv1.KongConsumer, outcome mirror.Outcome[*routing.Config], in class.Inputs) (status kongv1.Status, write bool) {
	return programmed(consumer, "The consumer is served", outcome, in)
}

func programmed(object metav1.Object, message string, outcome mirror.Outcome[*routing.Config], in class.Inputs) (status kongv1.Status, write bool) {
	condition := metav1.Condition{Type: Programmed, Status: metav1.ConditionTrue, Reason: Programmed, Message: message, ObservedGeneration: object.GetGeneration()}
	refusal := slices.IndexFunc(outcome.Findings, func(f report.Finding) bool { return f.Severity == report.Refusal })
	if refusal >= 0 {
		condition.Status = metav1.ConditionFalse
		condition.Reason = "Invalid"
		condition.Message = outcome.Findings[refusal].String()
	}
	return kongv1.Status{Conditions: []metav1.Condition{condition}}, (outcome.Served || refusal >= 0) && !classOf(object, in).SideBySide
}

// MergeConditions keeps transition times, and the conditions of other controllers.
func MergeConditions(current, desired kongv1.Status) kongv1.Status {
	merged := kongv1.Status{Conditions: slices.Clone(current.Conditions)}
	for _, condition := range desired.Conditions {
		meta.SetStatusCondition(&merged.Conditions, condition)
	}
	return merged
}

package kong

import (
	"slices"

	"github.com/google/uuid"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// credentialArrays gives the name under which Kong keeps each type.
var credentialArrays = map[string]string{
	routing.KeyAuthCredential: "keyauth_credentials", routing.BasicAuthCredential: "basicauth_credentials", routing.JWTCredential: "jwt_secrets",
	routing.HMACCredential: "hmacauth_credentials", "oauth2": "oauth2_credentials", "mtls-auth": "mtls_auth_credentials",
}

// consumerRef is a consumer as plugins refer to it.
type consumerRef struct {
	owner     report.ID
	reference string
	plugins   []routing.Plugin
}

// nearest drops each plugin that the consumer has from a group, if it has another of that type by itself or from an
// earlier group. Open-source Kong has no groups, so their plugins go to each member.
func (c *consumerRef) nearest(plugins []*routing.Plugin) []*routing.Plugin {
	groupOf := func(p *routing.Plugin) string {
		return c.plugins[slices.IndexFunc(c.plugins, func(own routing.Plugin) bool { return own.Ref == p.Ref })].Group
	}
	return slices.DeleteFunc(slices.Clone(plugins), func(p *routing.Plugin) bool {
		return p.Broken == "" && slices.ContainsFunc(plugins, func(other *routing.Plugin) bool { return other.Name == p.Name && groupOf(other) < groupOf(p) })
	})
}

func (b *builder) addConsumers() {
	// Kong has one set of names for all namespaces, and the trusted ones choose first.
	slices.SortFunc(b.consumers, func(x, y *consumerEntry) int {
		if b.trusted[x] == b.trusted[y] {
			return report.CompareAge(x.Owner, y.Owner)
		} else if b.trusted[x] {
			return -1
		}
		return 1
	})
	for _, entry := range b.consumers {
		spec, whole := entry.Spec, []part{{consumerPart, entry.Spec}}
		if why := b.complaint(whole[0]); why != "" {
			b.tell(entry.Owner.ID, report.Refusef(ReasonRejected, "", "Kong rejects this consumer or one of its groups (%s), so its credentials do not work", why).Fix("correct what it names"))
			continue
		}
		if !b.takeNames(map[string]string{"consumer ids": spec.ID, "usernames": spec.Username, "custom ids": spec.CustomID}) {
			b.tell(entry.Owner.ID, report.Refusef(routetable.ReasonConsumerConflict, "", "a consumer of another namespace has the same username or custom_id, and Kong takes one, so this consumer's credentials do not work").
				Fix("give each consumer its own username and custom_id"))
			continue
		}
		c := &consumer{
			entity:   entity{ID: spec.ID, Tags: tagsOf(entry.Owner, spec.Tags), parts: whole, confidential: true},
			Username: spec.Username, CustomID: spec.CustomID, credentials: map[string][]*credential{},
		}
		b.document.Consumers = append(b.document.Consumers, c)
		for _, group := range groupsOf(entry) {
			// Without a group, the consumer could pass an acl plugin that denies it.
			c.credentials["acls"] = append(c.credentials["acls"], &credential{
				entity{Tags: tagsOf(&group.Source, nil), parts: whole, confidential: true}, fields{"group": encode(group.Name)},
			})
		}
		b.addCredentials(c, entry)

		// Kong would read a username that looks like an id as one, perhaps another consumer's.
		self := &consumerRef{entry.Owner.ID, spec.Username, spec.Plugins}
		if spec.Username == "" || uuid.Validate(spec.Username) == nil {
			self.reference = spec.ID
		}
		if !b.trusted[entry] {
			b.confined = append(b.confined, confinedConsumer{self, c})
		}
		var alone []*routing.Plugin
		for i := range spec.Plugins {
			if p := &spec.Plugins[i]; b.paired[p.Ref] {
				b.consumersByRef[p.Ref] = append(b.consumersByRef[p.Ref], self)
			} else {
				alone = append(alone, p)
			}
		}
		b.attachToConsumer(pluginTarget{}, self, alone)
	}
}

func (b *builder) addCredentials(c *consumer, entry *consumerEntry) {
	for i := range entry.Spec.Credentials {
		spec := &entry.Spec.Credentials[i]
		own := part{credentialPart, spec}
		if why := b.complaint(own); why != "" {
			b.tell(entry.Owner.ID, report.Refusef(ReasonRejected, spec.Field, "Kong rejects the credential in %s (%s), so it does not work", spec.Source.ID, why).Fix("correct the Secret"))
		} else if b.credentials[spec] && !b.takeNames(map[string]string{spec.Type: spec.Key}) {
			b.tell(entry.Owner.ID, report.Refusef(routetable.ReasonCredentialConflict, spec.Field, "the %s credential in %s collides with another and does not work", spec.Type, spec.Source.ID).
				Fix("give it a key or username of its own"))
		} else if array := credentialArrays[spec.Type]; b.credentials[spec] {
			c.credentials[array] = append(c.credentials[array], &credential{entity{Tags: tagsOf(&spec.Source, nil), parts: []part{own}, confidential: true}, spec.Fields})
		}
	}
}

// takeNames takes a name in each collection, or none if one is taken. An empty name is no name.
func (b *builder) takeNames(names map[string]string) bool {
	for collection, name := range names {
		if name != "" && b.names[collection+"/"+name] {
			return false
		}
	}
	for collection, name := range names {
		b.names[collection+"/"+name] = true
	}
	return true
}

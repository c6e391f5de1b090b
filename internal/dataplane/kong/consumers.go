package kong

import (
	"slices"

	"github.com/google/uuid"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// credentialArrays gives the name under which Kong keeps each type.
var credentialArrays = map[string]string{
	routing.KeyAuthCredential: "keyauth_credentials", routing.BasicAuthCredential: "basicauth_credentials", routing.JWTCredential: "jwt_secrets",
	"hmac-auth": "hmacauth_credentials", "oauth2": "oauth2_credentials", "mtls-auth": "mtls_auth_credentials",
}

// partner is a consumer as plugins refer to it.
type partner struct {
	owner     report.ID
	reference string
}

func (b *builder) addConsumers() {
	slices.SortFunc(b.consumers, func(x, y *consumerEntry) int { return report.Seniority(x.Owner, y.Owner) })
	for _, entry := range b.consumers {
		spec, whole := entry.Spec, []part{{consumerPart, entry.Spec}}
		if why := b.complaint(whole[0]); why != "" {
			b.tell(entry.Owner.ID, report.Refusef(ReasonRejected, "", "Kong rejects this consumer or one of its groups (%s), so its credentials do not work", why).Fix("correct what it names"))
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
		self := &partner{entry.Owner.ID, spec.Username}
		if spec.Username == "" || uuid.Validate(spec.Username) == nil {
			self.reference = spec.ID
		}
		var alone []*routing.Plugin
		for i := range spec.Plugins {
			if p := &spec.Plugins[i]; b.paired[p.Ref] {
				b.partners[p.Ref] = append(b.partners[p.Ref], self)
			} else {
				alone = append(alone, p)
			}
		}
		b.attachToConsumer(scope{}, self, alone)
	}
}

func (b *builder) addCredentials(c *consumer, entry *consumerEntry) {
	for i := range entry.Spec.Credentials {
		spec := &entry.Spec.Credentials[i]
		own := part{credentialPart, spec}
		if why := b.complaint(own); why != "" {
			b.tell(entry.Owner.ID, report.Refusef(ReasonRejected, spec.Field, "Kong rejects the credential in %s (%s), so it does not work", spec.Source.ID, why).Fix("correct the Secret"))
		} else if array := credentialArrays[spec.Type]; b.credentials[spec] {
			c.credentials[array] = append(c.credentials[array], &credential{entity{Tags: tagsOf(&spec.Source, nil), parts: []part{own}, confidential: true}, spec.Fields})
		}
	}
}

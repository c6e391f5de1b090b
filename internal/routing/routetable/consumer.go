package routetable

import (
	"cmp"
	"iter"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// CredentialEntry is a credential with the consumer that it identifies.
type CredentialEntry[P any] struct {
	Credential *routing.Credential
	Consumer   *Entry[routing.Consumer, P]
}

// Consumers and credentials are unique within a realm. Each namespace is a realm, so that it can take no name
// from another. The trusted namespaces together are one more, whose consumers count on every route.
const trustedRealm = ""

type consumerKey struct{ realm, field, value string }

type credentialKey struct{ realm, kind, key string }

// Realm is equal for the namespaces whose consumers share their names.
func (t *Table[P]) Realm(namespace string) string {
	if t.trusted.Allows(namespace, trustedRealm) {
		return trustedRealm
	}
	return namespace
}

// realmsOf are those whose consumers count on a route of the namespace, its own first.
func (t *Table[P]) realmsOf(namespace string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if own := t.Realm(namespace); own == trustedRealm || yield(own) {
			yield(trustedRealm)
		}
	}
}

// Credential returns the credential with this type and key that counts on a route of the namespace, or nil.
func (t *Table[P]) Credential(namespace, kind, key string) *CredentialEntry[P] {
	for realm := range t.realmsOf(namespace) {
		if entry := t.credentials.get(credentialKey{realm, kind, key}); entry != nil && t.holdsNames(entry.Consumer) {
			return entry
		}
	}
	return nil
}

// Consumer returns the consumer that counts on a route of the namespace and has this name, or nil. The fields are id, username or custom_id.
func (t *Table[P]) Consumer(namespace, name string, fields ...string) *Entry[routing.Consumer, P] {
	for realm := range t.realmsOf(namespace) {
		for _, field := range fields {
			if entry := t.consumers.get(consumerKey{realm, field, name}); entry != nil && t.holdsNames(entry) {
				return entry
			}
		}
	}
	return nil
}

// holdsNames is false for a consumer that lost a name to another, as whom it could otherwise act.
func (t *Table[P]) holdsNames(entry *Entry[routing.Consumer, P]) bool {
	for _, key := range t.namesOf(entry) {
		if key.value == "" {
			continue
		}
		if winner := t.consumers.get(key); winner == nil || winner.Owner.ID != entry.Owner.ID {
			return false
		}
	}
	return true
}

func (t *Table[P]) namesOf(entry *Entry[routing.Consumer, P]) [3]consumerKey {
	c, realm := entry.Spec, t.Realm(entry.Owner.Namespace)
	return [...]consumerKey{{realm, "id", c.ID}, {realm, "username", c.Username}, {realm, "custom_id", c.CustomID}}
}

// AllConsumers yields every consumer that holds its names in its realm.
func (t *Table[P]) AllConsumers() iter.Seq[*Entry[routing.Consumer, P]] {
	return func(yield func(*Entry[routing.Consumer, P]) bool) {
		t.consumers.entries.Range(func(key, stored any) bool {
			entry, _ := stored.(*Entry[routing.Consumer, P])
			return key != t.namesOf(entry)[0] || !t.holdsNames(entry) || yield(entry)
		})
	}
}

func (m *Model[P]) enterConsumer(o *object[P]) {
	consumer := o.config.Consumer
	entry := &Entry[routing.Consumer, P]{o.owner, consumer, m.plane.PrepareConsumer(o.owner, consumer, &o.findings)}
	for _, key := range m.table.namesOf(entry) {
		if key.value != "" {
			o.hold(m.consumers.enter(key, o.owner, entry))
		}
	}
	for i := range consumer.Credentials {
		c := &consumer.Credentials[i]
		o.hold(m.credentials.enter(credentialKey{m.table.Realm(o.owner.Namespace), c.Type, c.Key}, o.owner, &CredentialEntry[P]{c, entry}))
	}
}

func (m *Model[P]) initKongClaims() {
	t := m.table
	m.consumers.lost = func(key consumerKey, _ *Entry[routing.Consumer, P], winner *report.Object) report.Finding {
		return report.Refusef(ReasonConsumerConflict, "", "%s has the same %s, so this consumer's credentials do not work", winner, key.field).
			Fix("give each consumer its own username and custom_id")
	}
	m.consumers.publish = func(key consumerKey, previous, next *Entry[routing.Consumer, P]) {
		if key.field == "id" {
			moveHold(previous, next)
		}
		t.consumers.set(key, next)
	}

	// Two consumers with one secret could act as each other, so neither gets it.
	m.credentials.choose = func(claims []*claim[credentialKey, *CredentialEntry[P]]) *claim[credentialKey, *CredentialEntry[P]] {
		oldest := claims[0]
		for _, other := range claims[1:] {
			if other.owner.ID != oldest.owner.ID && other.value.Credential.Secret == oldest.value.Credential.Secret {
				return nil
			}
		}
		return oldest
	}
	m.credentials.lost = func(key credentialKey, loser *CredentialEntry[P], _ *report.Object) report.Finding {
		return report.Refusef(ReasonCredentialConflict, loser.Credential.Field,
			"the %s credential in %s collides with another and does not work", key.kind, loser.Credential.Source.ID).
			Fix("give it a key or username of its own")
	}
	m.credentials.publish = func(key credentialKey, _, next *CredentialEntry[P]) { t.credentials.set(key, next) }

	m.globals.lost = func(name string, _ *Entry[routing.Plugin, P], winner *report.Object) report.Finding {
		return report.Refusef(ReasonPluginConflict, "plugin", "%s is already the global %s plugin", winner, name).
			Fix("keep one global plugin of each type")
	}
	m.globals.publish = func(name string, previous, next *Entry[routing.Plugin, P]) {
		moveHold(previous, next)
		globals := slices.DeleteFunc(slices.Clone(t.GlobalPlugins()), func(e *Entry[routing.Plugin, P]) bool { return e.Spec.Name == name })
		if next != nil {
			globals = append(globals, next)
		}
		slices.SortFunc(globals, func(a, b *Entry[routing.Plugin, P]) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
		t.globals.Store(&globals)
	}
}

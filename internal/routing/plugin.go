package routing

import (
	"encoding/json"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Plugin is a Kong plugin instance. Kong takes its Config, and the built-in proxy its Step.
type Plugin struct {
	// Name is the plugin's type, such as key-auth.
	Name string
	// Config is a JSON object. It may hold values from Secrets.
	Config json.RawMessage
	// FromSecret is true if it does.
	FromSecret bool
	// Ordering is Kong Enterprise's field of that name, or nil.
	Ordering json.RawMessage
	// Source is the KongPlugin or KongClusterPlugin.
	Source report.Object
	// Ref is "namespace/name": who named the plugin, and as what. When both
	// consumers and routes name one Ref, it applies only to their pairs.
	Ref string
	// Group is the consumer group that names the plugin, where a consumer has it from one.
	Group string
	// Field is where the naming object asks for it.
	Field        string
	Protocols    []string
	InstanceName string
	Tags         []string
	// Broken, when set, is why the configuration could not be read. Whatever
	// the plugin would have applied to answers 503.
	Broken string
	Step   PluginStep
}

// PluginStep is a plugin's Config, translated for the built-in proxy.
type PluginStep struct {
	// Kind is nil for a plugin that the proxy does not have. Instead may then say what comes nearest.
	Kind    *PluginKind
	Instead string
	// Filter is nil if the Config has Faults. Warnings are about settings that have less effect than they ask for.
	Filter           Filter
	Faults, Warnings []string
}

// PluginKind is what all plugins of one type have in common.
type PluginKind struct {
	Name string
	// Priority is Kong's. The highest runs first.
	Priority int
	// Guard is true if leaving the plugin out would let in more than its owner meant.
	Guard bool
	// RouteOnly kinds cannot be scoped to a consumer.
	RouteOnly bool
	// Always kinds see the response even if an earlier plugin made it.
	Always bool
	// Streams is true if the kind also works on TCP and UDP.
	Streams bool
}

// NamedByConsumers counts the consumers that name the plugin's Ref.
func (p *Plugin) NamedByConsumers() Mark { return Mark("plugin-consumers/" + p.Ref) }

// NamedByRoutes counts the objects whose routes, streams or backends name the plugin's Ref.
func (p *Plugin) NamedByRoutes() Mark { return Mark("plugin-routes/" + p.Ref) }

// Consumer is a caller that credentials identify.
type Consumer struct {
	ID       string
	Username string
	CustomID string
	Groups   []Group
	// ConsumerGroups are the KongConsumerGroups that it lists. Their plugins follow its own in Plugins.
	ConsumerGroups []string
	// MayLackGroups is true while a Secret that could hold one is missing. No deny list admits the consumer then.
	MayLackGroups bool
	Credentials   []Credential
	Plugins       []Plugin
	Tags          []string
}

// Group is a consumer's membership of an ACL group.
type Group struct {
	Name   string
	Source report.Object
}

// Credential types that the built-in proxy knows.
const (
	KeyAuthCredential   = "key-auth"
	BasicAuthCredential = "basic-auth"
	HMACCredential      = "hmac-auth"
	JWTCredential       = "jwt"
)

// Credential identifies a consumer.
type Credential struct {
	Type string
	ID   string
	// Key is unique within Type: an API key, a user name or a token's issuer.
	Key string
	// Secret is the password, shared secret or PEM public key. An API key has none.
	Secret string
	// Algorithm is a JWT's.
	Algorithm string
	// Groups are those that an identity provider vouches for. They stand in for a consumer's.
	Groups []string
	// TTL is how long an API key works. Zero is for ever.
	TTL time.Duration
	// Fields are the credential as Kong takes it.
	Fields map[string]json.RawMessage
	Source report.Object
	Field  string
}

// PluginMarks are the marks that the config's plugins imply.
func (c *Config) PluginMarks() []Mark {
	var marks []Mark
	named := func(plugins []Plugin, backends []Backend) {
		for i := range plugins {
			marks = append(marks, plugins[i].NamedByRoutes())
		}
		for _, backend := range backends {
			for i := range backend.Plugins {
				marks = append(marks, backend.Plugins[i].NamedByRoutes())
			}
		}
	}
	for i := range c.Routes {
		named(c.Routes[i].Policy.Plugins, c.Routes[i].Backends)
	}
	for i := range c.Streams {
		named(c.Streams[i].Plugins, c.Streams[i].Backends)
	}
	if c.Consumer != nil {
		for i := range c.Consumer.Plugins {
			marks = append(marks, c.Consumer.Plugins[i].NamedByConsumers())
		}
	}
	return marks
}

package kong

import (
	"encoding/json"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// unknownGroup stands for the groups that a consumer may lack. Every deny list gets it while any consumer has it.
const unknownGroup = "signalbox.dev/unknown-group"

func groupsOf(consumer *consumerEntry) []routing.Group {
	groups := consumer.Spec.Groups
	if consumer.Spec.MayLackGroups {
		return append([]routing.Group{{Name: unknownGroup, Source: *consumer.Owner}}, groups...)
	}
	return groups
}

// configOf leaves a malformed config for Kong to reject.
func (b *builder) configOf(p *routing.Plugin) json.RawMessage {
	var (
		config fields
		denied []string
	)
	if p.Name != "acl" || !b.groupsUnknown {
		return p.Config
	}
	if err := json.Unmarshal(p.Config, &config); err != nil {
		return p.Config
	}
	if err := json.Unmarshal(config["deny"], &denied); err != nil || len(denied) == 0 {
		return p.Config
	}
	config["deny"] = encode(append(denied, unknownGroup))
	return encode(config)
}

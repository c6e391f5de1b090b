package kong

import (
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// maxRefusals bounds the plugins that one namespace's consumers add to the document.
const maxRefusals = 10_000

// refusalConfig is ip-restriction's config for turning everyone away. Of the plugins that can be scoped to
// a consumer, it is the first to run after authentication, and so comes before any that could answer.
var refusalConfig = encode(map[string]any{"deny": []string{"0.0.0.0/0", "::/0"}, "status": http.StatusUnauthorized, "message": "Unauthorized"})

const refusalPlugin = "ip-restriction"

type confinedConsumer struct {
	*consumerRef
	entity *consumer
}

func (b *builder) noteAuthentication(p *placement) {
	g := p.programs[0]
	authenticates := func(p routing.Plugin) bool { return p.MayAuthenticate() }
	if len(p.route.Destinations) == 0 && (slices.ContainsFunc(g.plugins, authenticates) || slices.ContainsFunc(g.destination.plugins, authenticates) ||
		slices.ContainsFunc(b.globals, func(e *pluginEntry) bool { return e.Spec.MayAuthenticate() })) {
		b.authenticating = append(b.authenticating, p)
	}
}

// confineConsumers keeps each consumer to its own namespace's routes, since in Kong any consumer opens any route.
func (b *builder) confineConsumers() {
	var (
		own, added = map[string]int{}, map[string]int{}
		leftOut    = map[*consumer]bool{}
		// replaced are the scopes that lose their plugins: a whole consumer, or one type for a consumer on a route.
		replaced = map[pluginTarget]bool{}
		refusals []*plugin
	)
	for _, p := range b.authenticating {
		own[p.owner.Namespace]++
	}
	for _, c := range b.confined {
		namespace := c.owner.Namespace
		foreign := len(b.authenticating) - own[namespace]
		if foreign == 0 {
			continue
		}
		if own[namespace] == 0 || added[namespace]+foreign > maxRefusals {
			leftOut[c.entity], replaced[pluginTarget{Consumer: c.reference}] = true, true
			why := "only other namespaces have routes that ask for credentials"
			if own[namespace] > 0 {
				why = "this namespace has too many consumers to keep each from every route of the others"
			}
			b.tell(c.owner, report.Refusef(routetable.ReasonConsumerNotTrusted, "", "%s, so this consumer is not sent to Kong", why).Fix("%s", tenancy.Remedy(namespace)))
			continue
		}
		added[namespace] += foreign
		for _, p := range b.authenticating {
			if at := (pluginTarget{Route: p.route.Name, Consumer: c.reference}); p.owner.Namespace != namespace {
				replaced[at] = true
				// If Kong rejects the plugin, the consumer goes with it.
				refusals = append(refusals, &plugin{entity: entity{Name: refusalPlugin, parts: c.entity.parts}, pluginTarget: at, Protocols: allHTTP, Config: refusalConfig})
			}
		}
	}
	d := &b.document
	d.Consumers = slices.DeleteFunc(d.Consumers, func(c *consumer) bool { return leftOut[c] })
	d.Plugins = slices.DeleteFunc(d.Plugins, func(p *plugin) bool {
		return replaced[pluginTarget{Consumer: p.Consumer}] || p.Name == refusalPlugin && replaced[p.pluginTarget]
	})
	for _, p := range refusals {
		b.addPlugin(p)
	}
}

var allHTTP = []string{"grpc", "grpcs", "http", "https"}

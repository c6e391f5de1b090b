package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(standardWebhooks, routing.PluginKind{Name: "standard-webhooks", Priority: 760, Guard: true, RouteOnly: true})

func standardWebhooks(s *settings) routing.Filter {
	return &filterspec.WebhookSignature{Secret: s.required("secret_v1", s.referable("secret_v1", "", anyText)), Tolerance: s.seconds("tolerance_second", 300)}
}

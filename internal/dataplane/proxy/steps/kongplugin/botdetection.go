package kongplugin

import (
	"regexp"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var _ = define(kind{name: "bot-detection", priority: 2500, translate: botDetection, guard: true, routeOnly: true})

func botDetection(s *settings) routing.Filter {
	expressions := func(name string) (list []*regexp.Regexp) {
		s.each(name, s.list(name), "an RE2 expression", func(text string) bool {
			expression, err := routing.CompileRE2(text)
			list = append(list, expression)
			return err == nil
		})
		return list
	}
	return &steps.BotDetection{Allow: expressions("allow"), Deny: expressions("deny")}
}

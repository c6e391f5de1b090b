package plugin

import (
	"regexp"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(botDetection, routing.PluginKind{Name: "bot-detection", Priority: 2500, Guard: true, RouteOnly: true})

func botDetection(s *settings) routing.Filter {
	expressions := func(name string) (list []*regexp.Regexp) {
		s.each(name, s.list(name), "an RE2 expression", func(text string) bool {
			expression, err := routing.CompileRE2(text)
			list = append(list, expression)
			return err == nil
		})
		return list
	}
	return &filterspec.BotDetection{Allow: expressions("allow"), Deny: expressions("deny")}
}

package kong

import (
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// routeBytes is about what one more route takes.
const routeBytes = 1 << 10

// compileAhead has the paths' expressions compiled off the writer. It reports whether the translation may go on.
func (t *annotating) compileAhead(readsPaths bool) bool {
	if !readsPaths {
		return true
	}
	var (
		items       []costly.Item
		expressions []string
	)
	for _, rule := range t.Rules {
		t.expressions(rule, func(expression string) draft.Rule {
			expressions = append(expressions, expression)
			return rule
		})
	}
	if len(expressions) > 0 {
		items = append(items, costly.Item{Source: costly.PathsOf(expressions, pathOptions), Field: "spec.rules"})
	}
	// Each alias repeats every rule.
	if aliased := len(t.route.aliases) * len(t.Rules); aliased > 0 {
		source := costly.Own{Object: t.own.owner, Bytes: aliased * routeBytes}
		items = append(items, costly.Item{Source: source, Field: report.AnnotationField("konghq.com/host-aliases")})
	}
	outcome := t.in.Costly.Prepare(t.Owner(), "konghq.com/", items)
	if outcome.Refusal != nil {
		t.own.close(*outcome.Refusal)
		t.tooCostly = true
		t.route.aliases = nil
	}
	return !outcome.Pending
}

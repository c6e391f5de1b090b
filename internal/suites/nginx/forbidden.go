package nginx

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// refuseForbiddenBackends applies the administrator's flags in every class, or a tenant could pick another.
func (s Settings) refuseForbiddenBackends(d *draft.Draft) {
	isFallback := func(rule draft.Rule) bool { return rule.Fallback }
	if s.NoCatchAll && slices.ContainsFunc(d.Rules, isFallback) {
		// A closed default backend would still take the requests that no rule does.
		d.Rules = slices.DeleteFunc(d.Rules, isFallback)
		d.Close(report.Refusef(reason.BackendNotAllowed, "spec.defaultBackend", "--disable-catch-all forbids this, so it gets no requests and %s", reason.RoutesClosed).
			Fix("remove it, and give each host a rule for /"))
	}
	for i := range d.Rules {
		rule := &d.Rules[i]
		if s.NoExternalName && leadsToExternalName(rule) {
			finding := report.Refusef(reason.BackendNotAllowed, rule.Ref.Field, "--disable-svc-external-name forbids Service %s, so its requests get 503", rule.Ref.Name).
				Fix("name a Service of another type")
			d.Config.Findings.Add(finding)
			rule.Close(finding)
		}
	}
}

func leadsToExternalName(rule *draft.Rule) bool {
	return rule.Service != nil && rule.Service.Spec.Type == corev1.ServiceTypeExternalName
}

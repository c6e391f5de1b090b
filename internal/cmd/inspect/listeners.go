package inspect

import (
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const reasonListenerNotServed = "ListenerNotServed"

// attachment is a listener of a Gateway or ListenerSet that a route is on.
type attachment struct {
	scope    routing.Scope
	parent   report.ID
	listener string
}

// attachmentsOf lists the listeners that have any of an object's rules.
func attachmentsOf(config *routing.Config) (found []attachment) {
	var scopes []routing.Scope
	for i := range config.Routes {
		scopes = append(scopes, config.Routes[i].Scope)
	}
	for i := range config.Streams {
		scopes = append(scopes, config.Streams[i].Scope)
	}
	slices.Sort(scopes)
	for _, scope := range slices.Compact(scopes) {
		if parent, listener, ok := layout.ListenerOf(scope); ok {
			id := report.ID{Group: gatewayv1.GroupName, Kind: parent.Kind, Namespace: parent.Namespace, Name: parent.Name}
			found = append(found, attachment{scope: scope, parent: id, listener: listener})
		}
	}
	return found
}

// listenerFindings refuses the routes of listeners that take no traffic. The API calls such a route accepted.
func (w *loaded) listenerFindings() map[report.ID]report.Findings {
	open := map[routing.Scope]bool{}
	for owner, config := range w.Configs() {
		for i := range config.Listeners {
			listener := &config.Listeners[i]
			open[listener.Scope] = !slices.ContainsFunc(w.forReport(w.Findings(owner.ID)), func(f report.Finding) bool { return closes(f, listener) })
		}
	}
	findings := map[report.ID]report.Findings{}
	for owner, config := range w.Configs() {
		for _, on := range attachmentsOf(config) {
			if !open[on.scope] {
				finding := report.Refusef(reasonListenerNotServed, "spec.parentRefs", "the listener %s of %s is refused, so it gets no traffic from there", on.listener, shortID(on.parent))
				findings[owner.ID] = append(findings[owner.ID], finding.Fix("see the findings of that %s", on.parent.Kind))
			}
		}
	}
	return findings
}

// closes reports whether a finding of its owner leaves a listener unable to take requests.
func closes(finding report.Finding, listener *routing.Listener) bool {
	switch {
	case finding.Severity != report.Refusal:
		return false
	case strings.HasPrefix(finding.Field, listener.Field+".tls.certificateRefs"):
		return len(listener.Certificates) == 0
	case strings.HasPrefix(finding.Field, "spec.tls.frontend"):
		return listener.ClientAuth != nil
	default:
		return finding.Field == listener.Field
	}
}

// shortID leaves out the API group.
func shortID(id report.ID) string {
	id.Group = ""
	return id.String()
}

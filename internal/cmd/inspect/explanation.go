package inspect

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type routeEntry = routetable.RouteEntry[*proxy.Program]

// Explanation is the result of `signalbox explain`, and its JSON output.
type Explanation struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	// Answers has an entry for each way into the proxy that has routes for the host.
	Answers  []Answer           `json:"answers"`
	Problems []manifest.Problem `json:"problems,omitempty"`
	Notes    []string           `json:"notes,omitempty"`
}

// Answer is what one entry point does with the request.
type Answer struct {
	Entrance string `json:"entrance"`
	// Installation is empty if only the command line's flags were used.
	Installation string `json:"installation,omitempty"`
	// Status is set if the proxy answers by itself, whatever guards say, and Reason says why.
	Status int    `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
	Winner *Rule  `json:"winner,omitempty"`
	// Policies are those that apply to the winner, the widest first.
	Policies []string `json:"policies,omitempty"`
	// Filters are in the order in which they see the request.
	Filters []string `json:"filters,omitempty"`
	// Phases have the same steps, by phase.
	Phases []proxy.Phase `json:"phases,omitempty"`
	// Backends share the requests that pass the filters.
	Backends []BackendReport `json:"backends,omitempty"`
	Canary   *CanaryReport   `json:"canary,omitempty"`
	Losers   []Rule          `json:"losers,omitempty"`
	// Warnings name the policies of other products that the winner would be served without.
	Warnings []string `json:"warnings,omitempty"`
}

// Rule is a route and where it was written.
type Rule struct {
	Object string `json:"object"`
	Field  string `json:"field"`
	Place  string `json:"place,omitempty"`
	Match  string `json:"match"`
	// Lost says why it does not serve the request.
	Lost string `json:"lost,omitempty"`
}

// BackendReport is one destination.
type BackendReport struct {
	Service string `json:"service"`
	Weight  int32  `json:"weight"`
	// Protocol is http, https, h2c or h2.
	Protocol string `json:"protocol"`
	// Host and Target are what the backend is asked for, after the rewrites of plugins and filters.
	Host      string   `json:"host"`
	Target    string   `json:"target"`
	Endpoints []string `json:"endpoints"`
}

// CanaryReport is a branch of the winner.
type CanaryReport struct {
	Rule Rule `json:"rule"`
	// Share is the part of such requests that the canary gets, from 0 to 1.
	Share    float64         `json:"share"`
	Backends []BackendReport `json:"backends"`
}

func (e *Explanation) exit() error {
	switch {
	case len(e.Problems) > 0:
		return exitError{code: exitUnreadable}
	case slices.ContainsFunc(e.Answers, func(a Answer) bool { return a.Status < http.StatusBadRequest }):
		return nil
	default:
		return exitError{code: exitFindings}
	}
}

func explain(installations []*loaded, r *request) *Explanation {
	result := &Explanation{Method: r.Method, URL: r.url}
	var unrouted []Answer
	for _, w := range installations {
		result.Problems = appendNew(result.Problems, w.problems)
		result.Notes = appendNew(result.Notes, w.notes)
		for i, point := range w.entryPoints(r) {
			answer := w.answer(point, r.Values, r.refused)
			public := i == 0
			if answer.Status != http.StatusNotFound && (public || r.refused == nil) || len(answer.Losers) > 0 {
				result.Answers = append(result.Answers, answer)
			} else if public {
				unrouted = append(unrouted, answer)
			}
		}
	}
	if len(result.Answers) == 0 {
		result.Answers = unrouted
		result.Answers[0].Reason += ignoredHint(installations)
	}
	return result
}

// ignoredHint names the commonest cause of an empty table.
func ignoredHint(installations []*loaded) string {
	if count := checkAll(installations).Summary.Ignored; count > 0 {
		return fmt.Sprintf("; objects of other classes were left out (%d), which --ingress-class can add", count)
	}
	return ""
}

func (w *loaded) answer(point entryPoint, values routing.Values, refused error) Answer {
	answer := Answer{Entrance: point.name, Installation: w.plan.name}
	if refused != nil {
		answer.Status, answer.Reason = http.StatusBadRequest, refused.Error()
		return answer
	}
	plane, table := w.Proxy()
	values.Scope = point.scope
	if stream := table.Stream(routing.Public, values.SNI); point.scope == routing.Public && values.SNI != "" && stream != nil && table.Host(values.SNI).Closed == "" {
		answer.Reason, answer.Backends = "TLS is passed through unopened", w.backends(stream.Spec.Backends, &values)
		answer.Winner = &Rule{Object: stream.Owner.String(), Field: stream.Spec.Field, Place: w.place(stream.Owner.ID, stream.Spec.Field), Match: "SNI " + stream.Spec.Host}
		return answer
	}
	decision := table.Decide(&values.Request)
	if decision.Redirect != 0 {
		answer.Status, answer.Reason = decision.Redirect, "the host redirects to "+decision.Host
		return answer
	}
	routed := values.Request
	routed.Host = decision.Host
	for _, candidate := range w.Candidates(&routed, decision.Entry) {
		loser := w.rule(candidate.Entry)
		loser.Lost = candidate.Why
		answer.Losers = append(answer.Losers, loser)
	}
	entry := decision.Entry
	if entry == nil {
		answer.Status, answer.Reason = http.StatusNotFound, "no route matches"
	} else {
		values.Matched = &entry.Spec.Match.Path
		answer.Winner = new(w.rule(entry))
		answer.Policies = entry.Spec.Policy.Sources
		answer.Phases = plane.Phases(entry)
		for _, phase := range answer.Phases {
			answer.Filters = append(answer.Filters, phase.Steps...)
		}
		for _, finding := range w.policyFindings()[entry.Owner.ID] {
			answer.Warnings = append(answer.Warnings, finding.Message)
		}
		if !entry.Spec.Implicit {
			answer.Backends = w.rewrittenBackends(entry, entry, &values)
		}
		answer.Status, answer.Reason = w.ownAnswer(entry, &values)
		if canary := entry.Canary; canary != nil {
			share, _ := canary.Spec.Canary.Share(&values)
			answer.Canary = &CanaryReport{w.rule(canary), share, w.rewrittenBackends(entry, canary, &values)}
		}
	}
	if decision.Closed != "" {
		answer.Status, answer.Reason = http.StatusServiceUnavailable, decision.Closed
	}
	return answer
}

// ownAnswer is the status that the route gives without asking a backend, or zero.
func (w *loaded) ownAnswer(entry *routeEntry, values *routing.Values) (status int, reason string) {
	// From files, a route that is closed for want of a Secret may well be open in the cluster.
	if closed := entry.Program.Closed(); closed != "" && (!w.fromFiles || verdictOf(w.forReport(w.Findings(entry.Owner.ID))) == refused || len(w.Findings(entry.Owner.ID)) == 0) {
		return http.StatusServiceUnavailable, closed
	}
	_, table := w.Proxy()
	for _, filter := range entry.Spec.Policy.Filters {
		switch filter := filter.(type) {
		case *filterspec.RequireHTTPS:
			if _, named := table.Certificate(table.Host(values.Host).Host); values.Scheme == "http" && (named || !filter.IfCertificate) {
				return filter.Status, "the route requires HTTPS"
			}
		case *filterspec.Redirect:
			if len(filter.URL) > 0 {
				return filter.Status, "the route redirects to " + filter.URL.ExpandURL(values)
			}
			return filter.Status, "the route redirects"
		}
	}
	if entry.Spec.Field == nginx.HealthCheckField {
		return http.StatusOK, "the proxy answers this health check itself"
	}
	if entry.Spec.Implicit {
		return http.StatusNotFound, "no rule of the host matches"
	}
	return 0, ""
}

func (w *loaded) rule(entry *routeEntry) Rule {
	route, match := entry.Spec, &entry.Spec.Match
	parts := []string{"host " + cmp.Or(route.Host, "*"), fmt.Sprintf("%s %s", match.Path.Type, match.Path.Value)}
	if route.Fallback && route.Implicit {
		parts[1] = "the paths that no rule takes"
	} else if route.Fallback {
		parts[1] = "default backend"
	}
	if len(match.Methods) > 0 {
		parts = append(parts, "method "+strings.Join(match.Methods, "|"))
	}
	for _, header := range match.Headers {
		parts = append(parts, "header "+header.Name)
	}
	for _, parameter := range match.Query {
		parts = append(parts, "query "+parameter.Name)
	}
	id := entry.Owner.ID
	return Rule{Object: report.ID{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}.String(), Field: route.Field, Place: w.place(id, route.Field), Match: strings.Join(parts, ", ")}
}

func (w *loaded) backends(backends []routing.Backend, values *routing.Values) (reports []BackendReport) {
	_, table := w.Proxy()
	for i := range backends {
		b := &backends[i]
		described := BackendReport{Service: b.Service.String(), Weight: b.Weight, Host: values.Authority, Target: values.RequestURI, Endpoints: []string{}}
		described.Protocol = map[bool][2]string{false: {"http", "h2c"}, true: {"https", "h2"}}[b.TLS != nil][b.Protocol]
		if endpoints := table.Endpoints(b.Service); b.Address != "" {
			described.Endpoints = []string{b.Address}
		} else if endpoints != nil && b.FailStatus == 0 {
			described.Endpoints = append(described.Endpoints, endpoints.Addresses...)
		}
		reports = append(reports, described)
	}
	return reports
}

// rewrittenBackends describes the backends of branch, which is the entry or its canary.
func (w *loaded) rewrittenBackends(entry, branch *routeEntry, values *routing.Values) []BackendReport {
	plane, _ := w.Proxy()
	reports := w.backends(branch.Spec.Backends, values)
	for i := range reports {
		reports[i].Host, reports[i].Target = plane.Target(entry, branch, i, *values)
	}
	return reports
}

package inspect

import (
	"cmp"
	"fmt"
	"strings"
)

func (e *Explanation) print(p *printer) {
	for _, problem := range e.Problems {
		p.linef("%s %s", p.style(red, "error    "), problem.Error())
	}
	for i, answer := range e.Answers {
		if i > 0 {
			p.linef("")
		}
		p.linef("%s at %s", p.style(bold, e.Method+" "+e.URL), answer.Entrance)
		if answer.Installation != "" {
			p.linef("  flags    %s", answer.Installation)
		}
		if answer.Winner != nil {
			answer.Winner.print(p, p.style(green, "route   "))
		}
		for _, policy := range answer.Policies {
			p.linef("  policy   %s", policy)
		}
		for _, phase := range answer.Phases {
			p.linef("  phase    %s: %s", phase.Name, strings.Join(phase.Steps, ", then "))
		}
		if answer.Status != 0 {
			p.linef("  %s %d: %s", p.style(yellow, "answer  "), answer.Status, answer.Reason)
		} else {
			if answer.Reason != "" {
				p.linef("  answer   %s", answer.Reason)
			}
			printBackends(p, answer.Backends)
		}
		if canary := answer.Canary; canary != nil && answer.Status == 0 {
			canary.Rule.print(p, "canary  ")
			p.linef("           gets %.4g%% of such requests", 100*canary.Share)
			printBackends(p, canary.Backends)
		}
		for _, warning := range answer.Warnings {
			p.linef("  %s %s", p.style(red, "warning "), warning)
		}
		printLosers(p, answer.Losers)
	}
	for _, note := range e.Notes {
		p.linef("%s", p.style(yellow, note))
	}
}

func (r *Rule) print(p *printer, label styled) {
	p.linef("  %s %s %s  %s", label, p.style(bold, r.Object), shortField(r.Field), p.style(faint, r.Place))
	if r.Lost == "" {
		p.linef("           %s", r.Match)
	} else {
		p.linef("           %s: %s", r.Match, r.Lost)
	}
}

func printBackends(p *printer, backends []BackendReport) {
	for _, b := range backends {
		weight := ""
		if len(backends) > 1 {
			weight = fmt.Sprintf(", weight %d", b.Weight)
		}
		p.linef("  backend  Service %s over %s%s", b.Service, b.Protocol, weight)
		p.linef("           asked for %s with Host %s", b.Target, b.Host)
		p.linef("           endpoints: %s", cmp.Or(strings.Join(b.Endpoints, ", "), "none known"))
	}
}

// printLosers shows every rule that matched, and the first few that did not.
func printLosers(p *printer, losers []Rule) {
	const mostUnmatched = 10
	unmatched := 0
	for _, loser := range losers {
		if !strings.HasPrefix(loser.Lost, "it matches") {
			unmatched++
			if unmatched > mostUnmatched {
				continue
			}
		}
		loser.print(p, p.style(faint, "lost    "))
	}
	if unmatched > mostUnmatched {
		p.linef("  and %d more that do not match; -o json lists them", unmatched-mostUnmatched)
	}
}

package inspect

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/manifest"
)

// InstallationReport says under whose flags objects were checked.
type InstallationReport struct {
	Name string `json:"name"`
	// Flags were taken from ingress-nginx, for an installation that does not exist yet.
	Flags string `json:"flags,omitempty"`
}

// byGravity has the verdicts from that which yields to any other.
var byGravity = []string{ignored, served, different, refused}

// checkAll gives each object the gravest verdict of the installations that take it.
func checkAll(installations []*loaded) *Report {
	merged := &Report{Objects: []ObjectReport{}, Problems: []manifest.Problem{}}
	type identity struct {
		apiVersion, kind, namespace, name, file string
		line                                    int
	}
	var (
		entries []ObjectReport
		places  = map[identity]int{}
		total   int
	)
	for _, w := range installations {
		result := w.check()
		total = max(total, len(result.Objects)+result.Summary.Other)
		if w.plan.name != "" {
			merged.Installations = append(merged.Installations, InstallationReport{Name: w.plan.name, Flags: w.plan.assumed.String()})
		}
		merged.Problems = appendNew(merged.Problems, result.Problems)
		merged.Notes = appendNew(merged.Notes, w.notes)
		merged.TrustedNamespaces = appendNew(merged.TrustedNamespaces, result.TrustedNamespaces)
		for _, entry := range result.Objects {
			if len(installations) > 1 && entry.Verdict != ignored {
				entry.Installations = []string{w.plan.title()}
			}
			key := identity{entry.APIVersion, entry.Kind, entry.Namespace, entry.Name, entry.File, entry.Line}
			if at, seen := places[key]; seen && w != installations[0] {
				entries[at].merge(entry)
			} else {
				places[key] = len(entries)
				entries = append(entries, entry)
			}
		}
	}
	for _, entry := range entries {
		merged.count(entry)
	}
	merged.Summary.Other = max(total-len(entries), 0)
	slices.Sort(merged.TrustedNamespaces)
	return merged
}

func (o *ObjectReport) merge(other ObjectReport) {
	if other.Verdict == ignored {
		return
	}
	if o.Verdict == ignored {
		*o = other
		return
	}
	o.Findings = appendNew(o.Findings, other.Findings)
	o.Installations = append(o.Installations, other.Installations...)
	if slices.Index(byGravity, other.Verdict) > slices.Index(byGravity, o.Verdict) {
		o.Verdict = other.Verdict
	}
}

// appendNew appends those of more that the list did not have.
func appendNew[T comparable](list, more []T) []T {
	known := list
	for _, item := range more {
		if !slices.Contains(known, item) {
			list = append(list, item)
		}
	}
	return list
}

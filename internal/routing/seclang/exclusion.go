package seclang

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"
)

// maxExclusions bounds those of one snippet, since each request pays for them.
const maxExclusions = 1000

// Exclusion keeps some rules from running, or from seeing some fields. It is applied to each request, so the compiled rules stay shared.
type Exclusion struct {
	// It is for the rules with the tag, or without one for those whose ID is in the range.
	tag      string
	from, to int
	// targets are the fields to hide. With none, the rules do not run at all.
	targets []target
}

// target is a collection, or those of its fields that have a name.
type target struct {
	variable variables.RuleVariable
	name     string
	pattern  *regexp.Regexp
}

func (e *Exclusion) isFor(rule types.RuleMetadata) bool {
	if e.tag != "" {
		return slices.Contains(rule.Tags(), e.tag)
	}
	return e.from <= rule.ID() && rule.ID() <= e.to
}

// parseExclusions reports false for an exception that does more than take away, or that is malformed. Those are left to Coraza.
func parseExclusions(name, arguments string) (exclusions []Exclusion, ok bool) {
	words := strings.Fields(strings.ReplaceAll(arguments, `"`, " "))
	var targets []target
	if name == "secruleupdatetargetbyid" || name == "secruleupdatetargetbytag" {
		if len(words) < 2 {
			return nil, false
		}
		targets, ok = parseTargets(words[len(words)-1])
		if !ok {
			return nil, false
		}
		words = words[:len(words)-1]
	}
	switch name {
	case "secruleremovebytag", "secruleupdatetargetbytag":
		return []Exclusion{{tag: strings.Join(words, ""), targets: targets}}, len(words) == 1
	case "secruleremovebyid", "secruleupdatetargetbyid":
		for _, word := range words {
			from, to, ok := parseIDs(word)
			if !ok {
				return nil, false
			}
			exclusions = append(exclusions, Exclusion{from: from, to: to, targets: targets})
		}
		return exclusions, len(exclusions) > 0
	default:
		return nil, false
	}
}

// parseIDs reads 942100 or 942100-942199.
func parseIDs(text string) (from, to int, ok bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, fromErr := strconv.Atoi(first)
	to, toErr := strconv.Atoi(last)
	// A marker has the ID zero, and must stay.
	return max(from, 1), to, fromErr == nil && toErr == nil && from <= to
}

// parseTargets reads a list such as !ARGS:q|!REQUEST_COOKIES:/^_ga/.
func parseTargets(text string) (targets []target, ok bool) {
	list, negated := strings.CutPrefix(text, "!")
	if !negated {
		return nil, false
	}
	for entry := range strings.SplitSeq(list, "|!") {
		parsed, ok := parseTarget(entry)
		if !ok {
			return nil, false
		}
		targets = append(targets, parsed)
	}
	return targets, true
}

func parseTarget(text string) (parsed target, ok bool) {
	collection, name, _ := strings.Cut(text, ":")
	variable, err := variables.Parse(collection)
	if err != nil || variable == variables.XML {
		return parsed, false
	}
	parsed = target{variable: variable, name: name}
	if len(name) < 3 || name[0] != '/' || name[len(name)-1] != '/' {
		return parsed, !strings.ContainsAny(name, "|'")
	}
	parsed.pattern, err = regexp.Compile("(?i)" + name[1:len(name)-1])
	return parsed, err == nil
}

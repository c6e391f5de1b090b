package seclang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// RuleSet is all the rules of a location.
type RuleSet struct {
	// Text is what Coraza compiles. Locations that differ only in their Exclusions have the same.
	Text       unique.Handle[string]
	Exclusions []Exclusion
	// BodyLimit is the size from which a request's body is too large.
	BodyLimit int64
	// ParsesAnyBody is true if a rule may have a body of an unknown type read as a form.
	ParsesAnyBody bool
}

const (
	// MaxFields replaces Coraza's default of 1,000, past which it examines nothing. ModSecurity has no default.
	MaxFields = 50_000

	standardBodyLimit    = 128 << 20
	recommendedBodyLimit = 13_107_200
	// bodyInMemory is how much of a body Coraza keeps out of a file.
	bodyInMemory = 128 << 10
)

// These rules refuse what the others could not examine. Two have the IDs of ModSecurity's own, so that an exception for those applies.
const (
	unparsedBodyID = "200002"
	unparsedBody   = `SecRule REQBODY_ERROR "!@eq 0" "id:200002,phase:2,t:none,log,deny,status:400,msg:'The body cannot be parsed'"`
	tooManyID      = "200007"
	tooManyFields  = `SecRule ARGUMENTS_LIMIT_REACHED "@eq 1" "id:200007,phase:2,t:none,log,deny,status:400,msg:'The request has too many fields'"`
	partialBody    = `SecRule INBOUND_DATA_ERROR "@eq 1" "id:2147483001,phase:2,t:none,log,deny,status:413,msg:'The body is too large'"`
)

// Join puts a location's rules within the cluster's. As in ModSecurity, the location's
// settings win, its rules run first, and nothing is blocked unless one of them says so.
func Join(cluster, location Rules) *RuleSet {
	settings := includeOnce(cluster.settings, location.settings)
	rules := includeOnce(location.rules, cluster.rules)
	defaults := slices.Concat(location.defaults, cluster.defaults)
	if at := slices.Index(rules, coreSetup); at >= 0 {
		// Included whole, its default actions would clash with the user's.
		rules = slices.Replace(rules, at, at+1, setupRules().rules...)
		defaults = append(defaults, setupRules().defaults...)
	}
	limit, partial := bodyLimit(settings)
	all := slices.Concat(
		[]string{"SecRuleEngine DetectionOnly", "SecRequestBodyAccess On", fmt.Sprint("SecArgumentsLimit ", MaxFields)},
		firstOfEachPhase(defaults), settings, rules,
	)
	written := strings.Join(all, "\n")
	if !defines(written, unparsedBodyID) {
		all = append(all, unparsedBody)
	}
	if !defines(written, tooManyID) {
		all = append(all, tooManyFields)
	}
	if !partial {
		all = append(all, partialBody)
	}
	for _, exception := range slices.Concat(cluster.exceptions, location.exceptions) {
		// ModSecurity lets an update miss, and Coraza does not.
		words := append(strings.Fields(exception), "")
		if id := strings.Trim(words[1], `"'`); !wholeID.MatchString(id) || defines(written, id) {
			all = append(all, exception)
		}
	}
	all = append(all, fmt.Sprint("SecRequestBodyInMemoryLimit ", min(limit, bodyInMemory)), "SecAuditEngine Off")
	return &RuleSet{
		Text:          unique.Make(strings.Join(all, "\n")),
		Exclusions:    slices.Concat(cluster.exclusions, location.exclusions),
		BodyLimit:     limit,
		ParsesAnyBody: slices.Contains(rules, coreRules) || strings.Contains(strings.ToLower(written), "forcerequestbodyvariable"),
	}
}

// includeOnce joins lists of directives, and leaves out a file that has been included already.
func includeOnce(lists ...[]string) []string {
	included := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(directive string) bool {
		repeated := included[directive]
		included[directive] = slices.Contains([]string{recommended, coreSetup, coreRules}, directive)
		return repeated
	})
}

// bodyLimit also reports whether the settings ask for a larger body to pass with only its start examined.
func bodyLimit(settings []string) (limit int64, partial bool) {
	limit = standardBodyLimit
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, " ")
		value = strings.Trim(value, `"`)
		switch {
		case setting == recommended:
			limit, partial = recommendedBodyLimit, false
		case strings.EqualFold(name, "SecRequestBodyLimit"):
			limit, _ = strconv.ParseInt(value, 10, 64) // Coraza names the fault.
		case strings.EqualFold(name, "SecRequestBodyLimitAction"):
			partial = strings.EqualFold(value, "ProcessPartial")
		}
	}
	return limit, partial
}

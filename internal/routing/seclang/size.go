package seclang

import (
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
)

// What compiled rules take, in bytes.
const (
	// textBytes is for each byte of a directive, which may be a list of phrases.
	textBytes = 40
	ruleBytes = 2 << 10
	// referencesBytes is a rule set's own list of the shared OWASP rules, and copyBytes a copy of them.
	referencesBytes = 384 << 10
	copyBytes       = 3 << 20
)

// Size is about what the directives of a location add to the compiled rules that locations share. It compiles nothing.
func Size(text string) int {
	size, ownRules, ownCopy := 0, false, false
	for directive := range directives(text) {
		if directive == "" {
			continue
		}
		name := strings.ToLower(strings.Fields(directive)[0])
		size += textBytes*len(directive) + largestExpression(directive)
		switch {
		case name == "secrule" || name == "secaction":
			size += ruleBytes
			ownRules = true
		case changesRules(name, directive):
			ownCopy = true
		}
	}
	switch {
	case ownCopy:
		return size + copyBytes
	case ownRules:
		return size + referencesBytes
	default:
		return size
	}
}

// changesRules is true of a directive with which the OWASP rules cannot be shared.
func changesRules(name, directive string) bool {
	switch name {
	case "secdefaultaction", "secruleupdateactionbyid":
		return true
	case "secruleupdatetargetbyid", "secruleupdatetargetbytag":
		return !strings.Contains(directive, "!")
	default:
		return false
	}
}

// ruleParts cuts a SecRule into its variables, its operator's name and argument, and its actions.
var ruleParts = regexp.MustCompile(`^(?i:SecRule)\s+(\S+)\s+"!?(?:@(\w+)\s*)?((?:[^"\\]|\\.)*)"(.*)$`)

// largestExpression is the most that the expressions in a directive take.
func largestExpression(directive string) int {
	parts := ruleParts.FindStringSubmatch(directive)
	if parts == nil {
		return regexsize.Within(directive)
	}
	targets, operator, argument, actions := parts[1], parts[2], parts[3], parts[4]
	size := regexsize.Within(targets) + regexsize.Within(actions)
	if operator == "" || operator == "rx" {
		return size + regexsize.OfParsed(argument)
	}
	return size + regexsize.Within(argument)
}

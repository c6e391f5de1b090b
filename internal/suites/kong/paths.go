package kong

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	kongv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonInvalidPath is given for an expression that cannot be used.
const ReasonInvalidPath = "InvalidPath"

const standardRegexPrefix = "/~"

// legacyPlain matches the paths that Kong 2 took for plain text.
var legacyPlain = regexp.MustCompile(`^[a-zA-Z0-9._~/%-]*$`)

// hasMetacharacters overlooks the dot, which plain paths have too.
func hasMetacharacters(path string) bool { return strings.ContainsAny(path, `()[]{}*+?|^$\`) }

// readParameters reads the IngressClassParameters that a class of Kong's names.
func (t *annotating) readParameters() {
	ref := t.ClassParameters
	namesKongs := ref != nil && ref.Kind == "IngressClassParameters" && ptr.Deref(ref.APIGroup, "") == kongv1alpha1.GroupName
	if !t.native || !namesKongs || ref.Namespace == nil {
		return
	}
	parameters, err := t.in.Parameters.Get(*ref.Namespace, ref.Name)
	if err == nil {
		t.parameters = parameters.Spec
		return
	}
	if !slices.ContainsFunc(t.Rules, func(r draft.Rule) bool { return !legacyPlain.MatchString(r.Path) }) {
		return
	}
	what := "the class's IngressClassParameters " + *ref.Namespace + "/" + ref.Name
	if errors.Is(err, read.ErrNotFound) {
		t.own.findings.Add(asWarning(unreadable(err, what, "spec.ingressClassName", "only paths that start with /~ are expressions")))
		return
	}
	// The paths claim what they may mean, so that no wider route takes it.
	t.parameters.EnableLegacyRegexDetection = true
	t.own.close(unreadable(err, what, "spec.ingressClassName", "the routes answer 503"))
}

// match narrows the rule and ranks it as Kong would. A Prefix that holds an expression becomes two rules.
func (t *annotating) match(rule draft.Rule) []draft.Rule {
	c := &t.route.conditions
	match := &rule.Match
	match.DeepWildcard = match.DeepWildcard || t.native
	match.Methods = append(slices.Clip(match.Methods), c.methods...)
	match.SNIs = append(slices.Clip(match.SNIs), c.snis...)
	match.Headers = append(slices.Clip(match.Headers), c.headers...)

	rules := t.expressions(rule, func(expression string) draft.Rule {
		own := rule
		if t.tooCostly {
			own.Match.Path = widestMeaning(expression)
		} else {
			setExpression(&own, expression, t.own.findings)
		}
		return own
	})
	if rules == nil {
		if match.Path.Type == routing.PathRegex || !t.native && len(c.methods)+len(c.snis)+len(c.headers) == 0 {
			return []draft.Rule{rule}
		}
		rules = []draft.Rule{rule}
	}
	for i := range rules {
		if r := &rules[i]; r.Rank == 0 {
			r.Rank = routing.KongRank(&r.Match, r.Kong.RegexPriority)
			r.Kong.OwnRank = true
		}
	}
	return rules
}

// expressions gives the rule as Kong's controller writes it, or nil if that has no expression to speak of.
// as gives the rule with one expression for its path.
func (t *annotating) expressions(rule draft.Rule, as func(expression string) draft.Rule) []draft.Rule {
	switch {
	case rule.Untyped:
		// Outside Kong's dialect, /~user is an ordinary path.
		if expression, ok := t.expression(rule.Path); ok && rule.Match.Path.Type != routing.PathRegex && (t.native || strings.HasPrefix(expression, "/")) {
			return []draft.Rule{as(expression)}
		}
	case !t.native || rule.Match.Path.Type == routing.PathRegex:
	case rule.Match.Path.Type == routing.PathExact:
		if hasMetacharacters(rule.Path) {
			return []draft.Rule{as(rule.Path + "$")}
		}
	default:
		base := "/" + strings.Trim(rule.Path, "/")
		if expression, ok := t.expression(base + "/"); ok {
			return []draft.Rule{as(expression), as(base + "$")}
		}
		if hasMetacharacters(base) {
			rule.Match.Path = routing.PathMatch{Type: routing.PathStringPrefix, Value: routing.KongPath(base + "/")}
			return []draft.Rule{rule, as(base + "$")}
		}
	}
	return nil
}

func (t *annotating) expression(path string) (expression string, ok bool) {
	expression, ok = strings.CutPrefix(path, cmp.Or(t.route.regexPrefix, standardRegexPrefix))
	if ok {
		return expression, true
	}
	return path, t.parameters.EnableLegacyRegexDetection && !legacyPlain.MatchString(path)
}

func setExpression(rule *draft.Rule, expression string, findings *report.Findings) {
	path, err := routing.RegexPath(expression, pathOptions)
	if err == nil && strings.HasPrefix(expression, "/") {
		rule.Match.Path = path
		return
	}
	fault := "it does not start with /"
	if err != nil {
		fault = err.Error()
	}
	rule.Match.Path = widestMeaning(expression)
	finding := report.Refusef(ReasonInvalidPath, rule.Field+".path", "%.200q is not a usable expression (%s), so paths that start with %.200s answer 503", expression, fault, rule.Match.Path.Value).
		Fix("use RE2 syntax, which has no look-around or back-references")
	findings.Add(finding)
	rule.Close(finding)
}

var pathOptions = routing.RegexOptions{Ungrouped: true}

// widestMeaning lets a route whose expression is not compiled keep its claim on whatever that may have meant.
func widestMeaning(expression string) routing.PathMatch {
	literal := strings.TrimPrefix(expression, "^")
	if end := strings.IndexAny(literal, `\.+*?()|[]{}^$`); end >= 0 {
		literal = literal[:end]
	}
	return routing.PathMatch{Type: routing.PathStringPrefix, Value: "/" + strings.TrimPrefix(literal, "/")}
}

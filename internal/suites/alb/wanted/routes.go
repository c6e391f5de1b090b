package wanted

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// AWS's limits on one rule.
const (
	maxRuleValues  = 5
	maxWildcards   = 6
	maxValueLength = 128
)

// Route is one path of an Ingress, or its default backend.
type Route struct {
	Field      string
	Host       string
	Conditions []types.RuleCondition
	// CatchAll is true if it matches every request to its host.
	CatchAll bool
	// Unfit is true if AWS would not take its conditions.
	Unfit bool
	Answer
}

// Answer is what a rule or a listener does with a request.
type Answer struct {
	// Actions name our target groups by name, until those have ARNs.
	Actions []types.Action
	// SecretVersion is set for OIDC.
	SecretVersion string
}

// router reads a member's routes.
type router struct {
	*Member
	key string
	in  IngressReader
	// backendsOnly leaves out signing in, and so reads no Secret.
	backendsOnly bool
}

func (r *router) readRoutes() (err error) {
	if backend := r.Object.Spec.DefaultBackend; backend != nil {
		r.Fallback = &Route{Field: "spec.defaultBackend"}
		r.Fallback.Answer, err = r.answerFor(backend, r.Fallback.Field)
		if err != nil {
			return err
		}
	}
	for i, rule := range r.Object.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for _, j := range pathOrder(rule.HTTP.Paths) {
			path := rule.HTTP.Paths[j]
			one := &Route{Field: fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j), Host: rule.Host}
			r.match(one, &path)
			one.Answer, err = r.answerFor(&path.Backend, one.Field+".backend")
			if err != nil {
				return err
			}
			r.Routes = append(r.Routes, one)
		}
	}
	return nil
}

// match gives a route its conditions.
func (r *router) match(one *Route, path *netv1.HTTPIngressPath) {
	refuse := func(err error) {
		one.Unfit = true
		r.Hold(report.Refusef("InvalidPath", one.Field, "%v", err).Fix("change the path, or split the rule"))
	}
	var hosts []string
	if one.Host != "" {
		hosts = []string{one.Host}
	}
	paths, err := patternsOf(path)
	if err != nil {
		refuse(err)
	}
	extra := r.extraConditions(&path.Backend)
	one.CatchAll = len(extra) == 0 && (len(paths) == 0 || paths[0] == cloud.AnyPath)
	for _, condition := range extra {
		switch aws.ToString(condition.Field) {
		case cloud.HostHeader:
			hosts = append(hosts, cloud.ValuesOf(condition)...)
		case cloud.PathPattern:
			paths = append(paths, cloud.ValuesOf(condition)...)
		default:
			one.Conditions = append(one.Conditions, condition)
		}
	}
	if len(hosts) > 0 {
		one.Conditions = append(one.Conditions, types.RuleCondition{Field: aws.String(cloud.HostHeader), HostHeaderConfig: &types.HostHeaderConditionConfig{Values: lists.SortedSet(hosts)}})
	}
	if len(paths) == 0 && len(one.Conditions) == 0 {
		paths = []string{cloud.AnyPath}
	}
	if len(paths) > 0 {
		one.Conditions = append(one.Conditions, types.RuleCondition{Field: aws.String(cloud.PathPattern), PathPatternConfig: &types.PathPatternConditionConfig{Values: lists.SortedSet(paths)}})
	}
	if err := checkLimits(one.Conditions); err != nil {
		refuse(err)
		// The conditions that cannot be applied may be what keeps strangers out.
		if cloud.RestrictsSource(extra) {
			r.Closed = true
		}
	}
}

func patternsOf(path *netv1.HTTPIngressPath) (patterns []string, err error) {
	switch kind := path.PathType; {
	case kind == nil || *kind == netv1.PathTypeImplementationSpecific:
		if path.Path != "" {
			patterns = []string{path.Path}
		}
		return patterns, nil
	case strings.ContainsAny(path.Path, "*?"):
		return nil, fmt.Errorf("the %s path %q has a wildcard, which only ImplementationSpecific allows", *kind, path.Path)
	case *kind == netv1.PathTypeExact:
		return []string{path.Path}, nil
	}
	stem := strings.TrimRight(path.Path, "/")
	patterns = []string{stem + cloud.AnyPath}
	if stem != "" {
		patterns = append(patterns, stem)
	}
	return patterns, nil
}

func (r *router) extraConditions(backend *netv1.IngressBackend) (conditions []types.RuleCondition) {
	if backend.Service == nil {
		return nil
	}
	a := annotations{member: r.Member}
	name := annotation.ConditionsPrefix + backend.Service.Name
	if !a.decode(name, &conditions) {
		return nil
	}
	for _, condition := range conditions {
		if err := checkCondition(condition); err != nil {
			a.invalid(name, "give each condition a field, and values in the config of that field", "%v", err)
			return nil
		}
	}
	return conditions
}

func checkCondition(c types.RuleCondition) error {
	name := aws.ToString(c.Field)
	configured := map[string]bool{
		cloud.HostHeader:      c.HostHeaderConfig != nil,
		cloud.PathPattern:     c.PathPatternConfig != nil,
		"http-header":         c.HttpHeaderConfig != nil,
		"http-request-method": c.HttpRequestMethodConfig != nil,
		"query-string":        c.QueryStringConfig != nil,
		"source-ip":           c.SourceIpConfig != nil,
	}
	for _, other := range lists.SortedKeys(configured) {
		if configured[other] && other != name {
			return fmt.Errorf("the condition %q has the config of %s", name, other)
		}
	}
	switch {
	case len(cloud.RegexValuesOf(c)) > 0:
		return errors.New("regexValues are not supported")
	case !configured[name] || len(c.Values) > 0 || len(cloud.ValuesOf(c)) == 0:
		return fmt.Errorf("the condition %q is unknown or has no values", name)
	case c.HttpHeaderConfig != nil && aws.ToString(c.HttpHeaderConfig.HttpHeaderName) == "":
		return errors.New("an http-header condition has no httpHeaderName")
	case c.SourceIpConfig != nil:
		for _, value := range c.SourceIpConfig.Values {
			if _, err := netip.ParsePrefix(value); err != nil {
				return fmt.Errorf("%q is not an address range", value)
			}
		}
	}
	return nil
}

func checkLimits(conditions []types.RuleCondition) error {
	count := 0
	wildcards := 0
	for _, condition := range conditions {
		values := cloud.ValuesOf(condition)
		count += len(values)
		for _, value := range values {
			wildcards += strings.Count(value, "*") + strings.Count(value, "?")
			if len(value) > maxValueLength {
				return fmt.Errorf("a value has %d characters, and AWS allows %d", len(value), maxValueLength)
			}
		}
	}
	if count > maxRuleValues || wildcards > maxWildcards {
		return fmt.Errorf("its rule has %d values and %d wildcards, and AWS allows %d and %d", count, wildcards, maxRuleValues, maxWildcards)
	}
	return nil
}

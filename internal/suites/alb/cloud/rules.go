package cloud

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
)

// AWS reads rules back reordered and with defaults filled in, so they are compared as canonical text.

// ValuesOf returns the plain values of a condition, whichever its field.
func ValuesOf(c types.RuleCondition) []string {
	switch {
	case c.HostHeaderConfig != nil:
		return c.HostHeaderConfig.Values
	case c.PathPatternConfig != nil:
		return c.PathPatternConfig.Values
	case c.HttpHeaderConfig != nil:
		return c.HttpHeaderConfig.Values
	case c.HttpRequestMethodConfig != nil:
		return c.HttpRequestMethodConfig.Values
	case c.SourceIpConfig != nil:
		return c.SourceIpConfig.Values
	case c.QueryStringConfig != nil:
		var pairs []string
		for _, pair := range c.QueryStringConfig.Values {
			pairs = append(pairs, aws.ToString(pair.Key)+"="+aws.ToString(pair.Value))
		}
		return pairs
	default:
		return c.Values
	}
}

// RegexValuesOf returns the regular expressions of a condition.
func RegexValuesOf(c types.RuleCondition) []string {
	switch {
	case c.HostHeaderConfig != nil && len(c.HostHeaderConfig.RegexValues) > 0:
		return c.HostHeaderConfig.RegexValues
	case c.PathPatternConfig != nil && len(c.PathPatternConfig.RegexValues) > 0:
		return c.PathPatternConfig.RegexValues
	case c.HttpHeaderConfig != nil && len(c.HttpHeaderConfig.RegexValues) > 0:
		return c.HttpHeaderConfig.RegexValues
	default:
		return c.RegexValues
	}
}

// DescribeConditions returns the same text for conditions that mean the same.
func DescribeConditions(conditions []types.RuleCondition) string {
	var parts []string
	for _, c := range conditions {
		name := aws.ToString(c.Field)
		if c.HttpHeaderConfig != nil {
			name += ":" + aws.ToString(c.HttpHeaderConfig.HttpHeaderName)
		}
		parts = append(parts, fmt.Sprintf("%s%q", name, lists.SortedSet(slices.Concat(ValuesOf(c), RegexValuesOf(c)))))
	}
	return strings.Join(lists.SortedSet(parts), " ")
}

// DescribeActions returns the same text for actions that mean the same. It never includes a client secret.
func DescribeActions(actions []types.Action) string {
	var parts []string
	for _, a := range actions {
		var details []*string
		switch {
		case a.Type == types.ActionTypeEnumForward:
			details = []*string{new(describeForward(a))}
		case a.RedirectConfig != nil:
			c := a.RedirectConfig
			details = []*string{new(string(c.StatusCode)), c.Protocol, c.Host, c.Port, c.Path, c.Query}
		case a.FixedResponseConfig != nil:
			c := a.FixedResponseConfig
			details = []*string{c.StatusCode, c.ContentType, c.MessageBody}
		case a.AuthenticateCognitoConfig != nil:
			c := a.AuthenticateCognitoConfig
			details = []*string{c.UserPoolArn, c.UserPoolClientId, c.UserPoolDomain, c.Scope, c.SessionCookieName,
				new(fmt.Sprint(aws.ToInt64(c.SessionTimeout), c.OnUnauthenticatedRequest, c.AuthenticationRequestExtraParams))}
		case a.AuthenticateOidcConfig != nil:
			c := a.AuthenticateOidcConfig
			details = []*string{c.Issuer, c.AuthorizationEndpoint, c.TokenEndpoint, c.UserInfoEndpoint, c.ClientId, c.Scope, c.SessionCookieName,
				new(fmt.Sprint(aws.ToInt64(c.SessionTimeout), c.OnUnauthenticatedRequest, c.AuthenticationRequestExtraParams))}
		}
		parts = append(parts, fmt.Sprintf("%s%q", a.Type, aws.ToStringSlice(details)))
	}
	return strings.Join(lists.SortedSet(parts), " ")
}

func describeForward(action types.Action) string {
	config := action.ForwardConfig
	if config == nil || len(config.TargetGroups) == 0 {
		return aws.ToString(action.TargetGroupArn)
	}
	var parts []string
	for _, group := range config.TargetGroups {
		part := aws.ToString(group.TargetGroupArn)
		weight := aws.ToInt32(group.Weight)
		switchedOff := group.Weight != nil && weight == 0
		if len(config.TargetGroups) > 1 || switchedOff {
			part += fmt.Sprint("*", weight)
		}
		parts = append(parts, part)
	}
	if sticky := config.TargetGroupStickinessConfig; sticky != nil && aws.ToBool(sticky.Enabled) {
		parts = append(parts, fmt.Sprint("sticky:", aws.ToInt32(sticky.DurationSeconds)))
	}
	return strings.Join(lists.SortedSet(parts), " ")
}

// ForwardsOf lists the target groups that actions name.
func ForwardsOf(actions []types.Action) (groups []string) {
	for _, action := range actions {
		if action.TargetGroupArn != nil {
			groups = append(groups, *action.TargetGroupArn)
		}
		if action.ForwardConfig != nil {
			for _, group := range action.ForwardConfig.TargetGroups {
				groups = append(groups, aws.ToString(group.TargetGroupArn))
			}
		}
	}
	return groups
}

// RestrictsSource reports whether one of the conditions tests the client's address.
func RestrictsSource(conditions []types.RuleCondition) bool {
	return slices.ContainsFunc(conditions, func(c types.RuleCondition) bool { return c.SourceIpConfig != nil })
}

package kong

import (
	"errors"
	"fmt"
	"strings"

	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// unreadable words a failed read of a referenced object. consequence completes "so ...".
func unreadable(err error, what, field, consequence string) report.Finding {
	if errors.Is(err, read.ErrNotFound) {
		return report.Refusef(ReasonReferenceNotFound, field, "%s does not exist, so %s", what, consequence).Fix("create it, or correct the name")
	}
	return report.Refusef(ReasonReferenceNotFound, field, "%s %v, so %s", what, err, consequence).Fix("run the kong suite, and check its role")
}

func asWarning(finding report.Finding) report.Finding {
	finding.Severity = report.Warning
	return finding
}

// inheritRoute gives an Ingress the settings of its KongIngress, which may restrict access. It returns that one's header conditions.
func (in AnnotationInputs) inheritRoute(a *annotations, orOwnName bool) map[string][]string {
	name := a.get("override")
	implied := name == ""
	if implied && !orOwnName {
		return nil
	}
	if implied {
		name = a.owner.Name
	}
	what := "KongIngress " + a.owner.Namespace + "/" + name
	override, err := in.Overrides.Get(a.owner.Namespace, name)
	if err != nil && !implied {
		a.close(unreadable(err, what, a.field("override"), "the routes answer 503"))
	}
	if err != nil || override.Route == nil {
		return nil
	}
	route := override.Route
	a.inheritedFrom, a.inherited = what, map[string]string{
		"methods":                    strings.Join(route.Methods, ","),
		"protocols":                  strings.Join(protocolNames(route.Protocols), ","),
		"snis":                       strings.Join(route.SNIs, ","),
		"regex-priority":             text(route.RegexPriority),
		"strip-path":                 text(route.StripPath),
		"preserve-host":              text(route.PreserveHost),
		"https-redirect-status-code": text(route.HTTPSRedirectStatusCode),
		"path-handling":              route.PathHandling,
		"request-buffering":          text(route.RequestBuffering),
		"response-buffering":         text(route.ResponseBuffering),
	}
	return route.Headers
}

// inheritProxy gives a Service the settings of its KongIngress, and returns that one's upstream.
func (in AnnotationInputs) inheritProxy(a *annotations) *kongv1.Upstream {
	name := a.get("override")
	if name == "" {
		return nil
	}
	what := "KongIngress " + a.owner.Namespace + "/" + name
	override, err := in.Overrides.Get(a.owner.Namespace, name)
	if err != nil {
		// It may ask for TLS, or confine requests to a path.
		a.close(unreadable(err, what, a.field("override"), "its traffic is refused"))
		return nil
	}
	if proxy := override.Proxy; proxy != nil {
		a.inheritedFrom, a.inherited = what, map[string]string{
			"protocol":        string(proxy.Protocol),
			"path":            proxy.Path,
			"retries":         text(proxy.Retries),
			"connect-timeout": text(proxy.ConnectTimeout),
			"read-timeout":    text(proxy.ReadTimeout),
			"write-timeout":   text(proxy.WriteTimeout),
		}
	}
	return override.Upstream
}

func text[T ~int64 | ~bool](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func protocolNames(protocols []kongv1.Protocol) (names []string) {
	for _, protocol := range protocols {
		names = append(names, string(protocol))
	}
	return names
}

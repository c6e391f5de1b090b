package kong

import (
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about annotations.
const (
	ReasonInvalidAnnotation = "InvalidAnnotation"
	ReasonUnknownAnnotation = "UnknownAnnotation"
	ReasonSettingIgnored    = "SettingIgnored"
	ReasonReferenceNotFound = "ReferenceNotFound"
)

const (
	prefix       = "konghq.com/"
	headerPrefix = "headers."
	// oldPlugins is how the first releases of Kong's controller spelled konghq.com/plugins.
	oldPlugins       = "plugins.konghq.com"
	forceSSLRedirect = "ingress.kubernetes.io/force-ssl-redirect"
	serviceUpstream  = "ingress.kubernetes.io/service-upstream"
)

// The annotations that each kind takes, without their prefix.
var (
	routeAnnotations = []string{
		"plugins", "override", "tags", "strip-path", "preserve-host", "protocols", "https-redirect-status-code", "methods", "snis",
		headerPrefix, "headers-separator", "host-aliases", "regex-prefix", "regex-priority", "path-handling",
		"request-buffering", "response-buffering", "rewrite",
	}
	serviceAnnotations = []string{
		"plugins", "override", "tags", "protocol", "path", "connect-timeout", "read-timeout", "write-timeout", "retries", "host-header",
		"client-cert", "tls-verify", "tls-verify-depth", "ca-certificates-secrets", "ca-certificates-configmaps", "upstream-policy",
	}
	streamAnnotations   = []string{"plugins", "tags", "protocols", "snis"}
	consumerAnnotations = []string{"plugins", "tags"}
)

// annotations reads one object's konghq.com/ annotations. Names are given without the prefix.
type annotations struct {
	owner  report.ID
	values map[string]string
	// foreign is true if the findings go to another object, and so must name this one.
	foreign  bool
	findings *report.Findings

	// inherited are values from a KongIngress, for names that the object lacks.
	inherited     map[string]string
	inheritedFrom string
	// closed is why the object's routes answer 503.
	closed string
}

func (a *annotations) get(name string) string {
	if value, ok := a.values[prefix+name]; ok {
		return strings.TrimSpace(value)
	}
	return a.inherited[name]
}

func (a *annotations) field(name string) string {
	if _, own := a.values[prefix+name]; !own && a.inherited[name] != "" {
		return a.inheritedFrom + ", " + strings.ReplaceAll(name, "-", "_")
	}
	return a.fieldOf(prefix + name)
}

func (a *annotations) fieldOf(fullName string) string {
	if a.foreign {
		return a.owner.String() + ", " + report.AnnotationField(fullName)
	}
	return report.AnnotationField(fullName)
}

// close records a finding that leaves it unsafe to serve the routes.
func (a *annotations) close(finding report.Finding) {
	a.findings.Add(finding)
	if a.closed == "" {
		a.closed = finding.String()
	}
}

// refuse is for a malformed value that restricts access.
func (a *annotations) refuse(name, value, want string) {
	a.close(report.Refusef(ReasonInvalidAnnotation, a.field(name), "%q is not valid, so its traffic is refused", value).Fix("use %s", want))
}

// ignore is for a malformed value that can safely be left out.
func (a *annotations) ignore(name, value, want string) {
	a.findings.Add(report.Warnf(ReasonInvalidAnnotation, a.field(name), "%q is not valid, and is ignored", value).Fix("use %s", want))
}

func (a *annotations) list(name string) []string { return split(a.get(name), ",") }

func split(text, separator string) (entries []string) {
	for entry := range strings.SplitSeq(text, separator) {
		entry = strings.TrimSpace(entry)
		if entry != "" && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func parseFlag(text string) (value, ok bool) {
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

func (a *annotations) flag(name string, standard bool) bool {
	text := a.get(name)
	value, ok := parseFlag(text)
	if ok {
		return value
	}
	if text != "" {
		a.ignore(name, text, `"true" or "false"`)
	}
	return standard
}

// number returns nil for a value that is absent or out of range.
func (a *annotations) number(name string, least, most int) *int {
	text := a.get(name)
	if text == "" {
		return nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < least || value > most {
		a.ignore(name, text, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
		return nil
	}
	return &value
}

// tags leaves out any that Kong would refuse, and any that would pass for another object's.
func (a *annotations) tags(more ...string) (tags []string) {
	for _, tag := range append(a.list("tags"), more...) {
		if tag == "" || strings.HasPrefix(tag, "k8s-") || strings.ContainsFunc(tag, isBadInTag) {
			a.ignore("tags", tag, "printable text without / or a comma, that does not start with k8s-")
		} else if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

func isBadInTag(r rune) bool { return r == '/' || r == ',' || !strconv.IsPrint(r) }

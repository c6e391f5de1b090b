// Package nginx reads ingress-nginx's annotations.
package nginx

import (
	"maps"
	"regexp"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Inputs is what Annotate reads.
type Inputs struct {
	Memo read.Memo
}

var restricting = regexp.MustCompile(`^(nginx\.)?ingress\.kubernetes\.io/(.*-source-range|auth-.*|.*-snippet|enable-(global-auth|modsecurity|owasp-core-rules)|` +
	`limit-.*|proxy-body-size|(force-)?ssl-redirect|ssl-(passthrough|ciphers)|backend-protocol|proxy-ssl-.*|(permanent|temporal)-redirect|` +
	`rewrite-target|cors-allow-origin|canary|global-rate-limit.*|lua-resty-waf.*|secure-verify-ca-secret)$`)

// Annotate closes the routes of an Ingress whose annotations restrict access.
func Annotate(d *draft.Draft, _ Inputs) {
	for _, name := range slices.Sorted(maps.Keys(d.Annotations)) {
		if restricting.MatchString(name) {
			d.Close(report.Refusef("UnsupportedAnnotation", report.AnnotationField(name), "it restricts access and is not supported, so the routes answer 503").
				Fix("remove the annotation"))
		}
	}
}

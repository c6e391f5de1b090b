// Package kong serves Kong Ingress Controller's kinds and annotations.
package kong

import (
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const pluginsAnnotation = "konghq.com/plugins"

// AnnotationInputs is what Annotate reads.
type AnnotationInputs struct {
	Memo read.Memo
}

// Annotate closes the routes that ask for Kong plugins, any of which may restrict access.
func Annotate(d *draft.Draft, _ AnnotationInputs) {
	finding := report.Refusef("UnsupportedAnnotation", report.AnnotationField(pluginsAnnotation), "Kong plugins are not supported, so the routes answer 503").
		Fix("remove the annotation")
	for i := range d.Rules {
		rule := &d.Rules[i]
		if d.Annotations[pluginsAnnotation] != "" || rule.Service != nil && rule.Service.Annotations[pluginsAnnotation] != "" {
			rule.Close(finding)
			d.Config.Findings.Add(finding)
		}
	}
}

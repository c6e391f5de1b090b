package annotation

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

var traces = []Annotation{
	{Name: "enable-opentelemetry", Global: true, Parse: into(tracingMode, func(s *Settings) *routing.TracingMode { return &s.Tracing.Mode }),
		Meaning: "Sends [traces](monitoring.md#traces) to `otlp-collector-host`, or else to `OTEL_EXPORTER_OTLP_ENDPOINT`. `false` sends none to either."},
	{Name: "opentelemetry-trust-incoming-span", Default: "true", Global: true, Parse: into(parse.Not, func(s *Settings) *bool { return &s.Tracing.IgnoreCaller }),
		Meaning: "`false` starts a new trace for each request."},
	{Name: "opentelemetry-operation-name", Global: true, Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Tracing.Operation }),
		Meaning: "The name of the request's span, with variables."},
}

func tracingMode(text string) (routing.TracingMode, error) {
	on, err := parse.Boolean(text)
	if on {
		return routing.TraceOn, err
	}
	return routing.TraceOff, err
}

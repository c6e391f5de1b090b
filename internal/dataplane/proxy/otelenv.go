package proxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/runtime/version"
)

// otelEnv reads OpenTelemetry's variables, named without OTEL_, and gathers their faults. No fault quotes a value, which may be a token.
type otelEnv struct {
	lookup func(string) (string, bool)
	faults []error
}

func (e *otelEnv) text(name string) string {
	value, _ := e.lookup("OTEL_" + name)
	return strings.TrimSpace(value)
}

func (e *otelEnv) fault(name, remedy string) {
	e.faults = append(e.faults, fmt.Errorf("OTEL_%s: %s", name, remedy))
}

// exporter names the setting for traces if that is set, and otherwise the one for all signals.
func (e *otelEnv) exporter(name string) string {
	if own := "EXPORTER_OTLP_TRACES_" + name; e.text(own) != "" {
		return own
	}
	return "EXPORTER_OTLP_" + name
}

// oneOf takes the first choice as the default.
func (e *otelEnv) oneOf(name string, choices ...string) string {
	value := cmp.Or(strings.ToLower(e.text(name)), choices[0])
	if !slices.Contains(choices, value) {
		e.fault(name, "choose one of "+strings.Join(choices, ", "))
	}
	return value
}

func (e *otelEnv) number(name string, standard int) int {
	value, err := strconv.ParseInt(cmp.Or(e.text(name), strconv.Itoa(standard)), 10, 32)
	if err != nil || value < 1 {
		e.fault(name, "write a whole number above 0, with no unit")
	}
	return int(value)
}

func (e *otelEnv) pairs(name string) map[string]string {
	found := map[string]string{}
	for pair := range strings.FieldsFuncSeq(e.text(name), func(r rune) bool { return r == ',' }) {
		key, escaped, cut := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		key = strings.TrimSpace(key)
		if !cut || key == "" || err != nil {
			e.fault(name, "write key=value,key=value, with a % or comma in a value escaped as in a URL")
		}
		found[key] = value
	}
	return found
}

// readTracer returns nil unless the environment asks for traces. lookup may be nil.
func readTracer(lookup func(string) (string, bool)) (*steps.Tracer, error) {
	e := &otelEnv{lookup: lookup}
	if lookup == nil || e.text(e.exporter("ENDPOINT"))+e.text("TRACES_EXPORTER") == "" ||
		strings.EqualFold(e.text("SDK_DISABLED"), "true") || e.oneOf("TRACES_EXPORTER", "otlp", "none") == "none" {
		return nil, nil
	}
	resource := map[string]string{"service.name": "signalbox", "service.version": version.String()}
	maps.Copy(resource, e.pairs("RESOURCE_ATTRIBUTES"))
	resource["service.name"] = cmp.Or(e.text("SERVICE_NAME"), resource["service.name"])
	tracer := &steps.Tracer{Collector: e.collector(), Resource: resource, Sampler: e.sampler(), Formats: e.formats(), Limits: filterspec.QueueLimits{
		MaxEntries: e.number("BSP_MAX_QUEUE_SIZE", 2048), BatchSize: e.number("BSP_MAX_EXPORT_BATCH_SIZE", 512),
		BatchDelay: time.Duration(e.number("BSP_SCHEDULE_DELAY", 5000)) * time.Millisecond,
		RetryFor:   time.Duration(e.number("BSP_EXPORT_TIMEOUT", 30_000)) * time.Millisecond,
	}}
	return tracer, errors.Join(e.faults...)
}

func (e *otelEnv) collector() export.OTLPCollector {
	to := export.OTLPCollector{
		GRPC: e.oneOf(e.exporter("PROTOCOL"), "http/protobuf", "grpc") == "grpc", Gzip: e.oneOf(e.exporter("COMPRESSION"), "none", "gzip") == "gzip",
		Timeout: time.Duration(e.number(e.exporter("TIMEOUT"), 10_000)) * time.Millisecond, Header: http.Header{}, TLS: e.tls(),
	}
	for name, value := range e.pairs(e.exporter("HEADERS")) {
		to.Header.Set(name, value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			e.fault(e.exporter("HEADERS"), "an entry is not a valid header")
		}
	}
	name := e.exporter("ENDPOINT")
	endpoint := e.text(name)
	switch {
	case !to.GRPC:
		endpoint = cmp.Or(endpoint, "http://localhost:4318")
	case endpoint == "":
		endpoint = "http://localhost:4317"
	case strings.Contains(endpoint, "://"):
	case strings.EqualFold(e.text(e.exporter("INSECURE")), "true"):
		endpoint = "http://" + endpoint
	default:
		endpoint = "https://" + endpoint
	}
	address, err := url.Parse(endpoint)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		e.fault(name, "write a URL such as http://collector:4318")
	case to.GRPC:
		to.URL = address.Scheme + "://" + address.Host
	case e.text("EXPORTER_OTLP_TRACES_ENDPOINT") != "":
		to.URL = endpoint
	default:
		to.URL = address.JoinPath("v1/traces").String()
	}
	return to
}

func (e *otelEnv) tls() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if name := e.exporter("CERTIFICATE"); e.text(name) != "" {
		text, err := os.ReadFile(e.text(name))
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			e.fault(name, "name a readable file of PEM certificates")
		}
	}
	if name := e.exporter("CLIENT_CERTIFICATE"); e.text(name) != "" {
		certificate, key := e.text(name), e.text(e.exporter("CLIENT_KEY"))
		// It is read for each connection, so that a renewed one is used.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(certificate, key)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			e.fault(name, "with OTEL_EXPORTER_OTLP_CLIENT_KEY, it must name a PEM certificate and its key: "+err.Error())
		}
	}
	return config
}

func (e *otelEnv) sampler() filterspec.Sampler {
	name, parentBased := strings.CutPrefix(e.oneOf("TRACES_SAMPLER",
		"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio", "always_on", "always_off", "traceidratio"), "parentbased_")
	sampler := filterspec.Sampler{Ratio: 1, ParentBased: parentBased}
	switch name {
	case "always_off":
		sampler.Ratio = 0
	case "traceidratio":
		var err error
		sampler.Ratio, err = strconv.ParseFloat(cmp.Or(e.text("TRACES_SAMPLER_ARG"), "1"), 64)
		if within := sampler.Ratio >= 0 && sampler.Ratio <= 1; err != nil || !within {
			e.fault("TRACES_SAMPLER_ARG", "write a number from 0 to 1")
		}
	}
	return sampler
}

func (e *otelEnv) formats() (formats []filterspec.TraceFormat) {
	// Baggage passes through as any header does.
	known := map[string]filterspec.TraceFormat{
		"tracecontext": filterspec.FormatW3C, "b3": filterspec.FormatB3Single, "b3multi": filterspec.FormatB3, "jaeger": filterspec.FormatJaeger, "xray": filterspec.FormatAWS, "ottrace": filterspec.FormatOT, "baggage": "", "none": "",
	}
	for name := range strings.SplitSeq(cmp.Or(e.text("PROPAGATORS"), "tracecontext"), ",") {
		if format, ok := known[strings.ToLower(strings.TrimSpace(name))]; !ok {
			e.fault("PROPAGATORS", "choose from "+strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		} else if format != "" {
			formats = append(formats, format)
		}
	}
	return formats
}

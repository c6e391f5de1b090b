package annotation

import (
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

var backends = []Annotation{
	{Name: "backend-protocol", FallsBack: true, Directs: true, Restricts: true, InCanary: true,
		Parse:   into(parse.OneOf("HTTP", "HTTPS", "GRPC", "GRPCS", "AUTO_HTTP", "FCGI"), func(s *Settings) *string { return &s.Backend.Protocol }),
		Meaning: "`HTTP`, `HTTPS`, `GRPC`, `GRPCS`, `AUTO_HTTP` or `FCGI`."},
	{Name: "upstream-vhost", Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Backend.Host }),
		Meaning: "The `Host` that the backend gets."},
	{Name: "service-upstream", Global: true, Default: "false", InCanary: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Backend.ViaService }),
		Meaning: "Dials the Service's cluster IP, if it has one, in place of its endpoints."},
	{Name: "proxy-body-size", FallsBack: true, Global: true, Directs: true, Default: "0", NginxDefault: "1m", Restricts: true, Parse: into(parse.Size, func(s *Settings) *int64 { return &s.Backend.BodyLimit }),
		Meaning: "A larger request body gets 413. `0` is no limit."},
	{Name: "proxy-request-buffering", Global: true, Default: "off", NginxDefault: "on", Parse: into(parse.OnOff, func(s *Settings) *bool { return &s.Backend.Buffer }),
		Meaning: "Reads the request's body before the backend is asked. Never for gRPC."},
	{Name: "proxy-connect-timeout", Global: true, Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Backend.Timeouts.Connect }),
		Meaning: "In whole seconds. Without it, `--backend-connect-timeout`."},
	{Name: "proxy-read-timeout", Global: true, Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Backend.Timeouts.Read }),
		Meaning: "The backend's longest silence, in seconds. Without it, `--backend-read-timeout`."},
	{Name: "proxy-send-timeout", Global: true, Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Backend.Timeouts.Write }),
		Meaning: "Likewise for sending. Without it, `--backend-write-timeout`."},
	{Name: "proxy-next-upstream", Global: true, NginxDefault: "error timeout", Parse: into(parse.RetryConditions, func(s *Settings) **routing.Retry { return &s.Backend.Retry }),
		Meaning: "When another endpoint is tried: `error`, `timeout`, `invalid_header`, `http_502` and the like, `non_idempotent`, or `off`. Otherwise, when a dial fails."},
	{Name: "proxy-next-upstream-tries", Global: true, Default: "3", Parse: into(parse.Count, func(s *Settings) *int { return &s.Backend.Tries }),
		Meaning: "Tries in all. `0` is one for each endpoint."},
	{Name: "proxy-next-upstream-timeout", Global: true, Default: "0", Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Backend.RetryWithin }),
		Meaning: "No new try starts after this many seconds. `0` is no limit."},
	{Name: "proxy-ssl-secret", Restricts: true, InCanary: true, Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.Backend.TLSSecret }),
		Meaning: "Secret with `ca.crt`, and a client certificate if it has one. Without it, only the name and SNI count."},
	{Name: "proxy-ssl-verify", Default: "off", Restricts: true, InCanary: true, Parse: into(parse.OnOff, func(s *Settings) *bool { return &s.Backend.Verify }),
		Meaning: "Verifies the backend's certificate against that `ca.crt`."},
	{Name: "proxy-ssl-verify-depth", Needs: "proxy-ssl-secret", Default: "1", Restricts: true, InCanary: true, Parse: into(parse.Between(0, 100), func(s *Settings) *int { return &s.Backend.VerifyDepth }),
		Meaning: "The most intermediate certificates allowed."},
	{Name: "proxy-ssl-name", Restricts: true, InCanary: true, Parse: into(parse.BackendName, func(s *Settings) *string { return &s.Backend.ServerName }),
		Meaning: "The name to verify. Without it, `<service>.<namespace>.svc`."},
	{Name: "proxy-ssl-server-name", Default: "off", InCanary: true, Parse: into(parse.OnOff, func(s *Settings) *bool { return &s.Backend.SendSNI }),
		Meaning: "Sends that name as SNI."},
	{Name: "proxy-ssl-protocols", Needs: "proxy-ssl-secret", Default: "TLSv1.2 TLSv1.3", Restricts: true, InCanary: true, Parse: into(parse.TLSVersions, func(s *Settings) *[]uint16 { return &s.Backend.Versions }),
		Meaning: "The lowest and highest of these bound the TLS version."},
	{Name: "proxy-ssl-ciphers", Needs: "proxy-ssl-secret", Default: "DEFAULT", Restricts: true, InCanary: true, Parse: into(parse.BackendCipherSuites, func(s *Settings) *[]uint16 { return &s.Backend.Ciphers }),
		Meaning: "An OpenSSL cipher list, of which the ECDHE and RSA suites with AES or ChaCha20 count."},
	{Name: "default-backend", Parse: into(serviceName, func(s *Settings) *string { return &s.Backend.ErrorService }),
		Meaning: "A Service, by its first port, that answers when the backend has no endpoints."},
	{Name: "custom-http-errors", Global: true, Parse: into(parse.ListOf(parse.Between(300, 599)), func(s *Settings) *[]int { return &s.Backend.ErrorStatuses }),
		Meaning: "Statuses for which that Service answers too, or without it `--default-backend-service`."},
	{Name: "disable-proxy-intercept-errors", Global: true, Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Backend.PassErrors }),
		Meaning: "Limits that to the proxy's own errors."},
	{Name: "proxy-buffering", Global: true, Default: "off", Parse: into(parse.OnOff, func(s *Settings) *bool { return &s.Backend.Buffering }),
		Meaning: "Responses always stream. A snippet's `proxy_cache` needs it `on`, as in nginx."},
	{Name: "enable-access-log", Default: "true", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.AccessLog }),
		Meaning: "`false` keeps the Ingress's requests out of `--access-log`."},
}

func serviceName(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("is not the name of a Service in this namespace")
	}
	return text, nil
}

type FastCGI struct {
	Index  string
	Params types.NamespacedName
}

var fastCGIAnnotations = []Annotation{
	{Name: "fastcgi-index", Parse: into(parse.Token, func(s *Settings) *string { return &s.FastCGI.Index }),
		Meaning: "Ends `$fastcgi_script_name` when the path ends in a slash."},
	{Name: "fastcgi-params-configmap", Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.FastCGI.Params }),
		Meaning: "A ConfigMap of parameters beside nginx's usual ones, such as `SCRIPT_FILENAME`."},
}

type Mirror struct {
	Target *filterspec.ProxyPass
	Host   routing.Template
	Body   bool
}

var mirroring = []Annotation{
	{Name: "mirror-target", Parse: within(mirrorTarget, func(s *Settings) **filterspec.ProxyPass { return &s.Mirror.Target }),
		Meaning: "A URL, usually ending in `$request_uri`, that gets a copy of each admitted request. Never a loopback or link-local address."},
	{Name: "mirror-host", Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Mirror.Host }),
		Meaning: "The copy's `Host`. Without it, the URL's."},
	{Name: "mirror-request-body", Default: "on", Parse: into(parse.OnOff, func(s *Settings) *bool { return &s.Mirror.Body }),
		Meaning: "`off` leaves the body out. With it, a request of over 1 MiB is not copied."},
}

func mirrorTarget(s *variable.Scope, text string) (*filterspec.ProxyPass, error) {
	// nginx adds the request's query to a fixed path.
	_, afterScheme, _ := strings.Cut(text, "://")
	if strings.Contains(afterScheme, "/") && !strings.ContainsAny(afterScheme, "$?") {
		text += "$is_args$args"
	}
	return snippet.FixedPass(s, text)
}

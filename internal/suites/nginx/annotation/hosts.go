package annotation

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

type Host struct {
	Aliases      []string
	RedirectTwin bool
	Passthrough  bool
	Ciphers      []uint16

	CASecret        types.NamespacedName
	VerifyClient    string
	VerifyDepth     int
	Subject         *regexp.Regexp
	ErrorPage       string
	PassCertificate bool
}

var clientCertificates = []Annotation{
	{Name: "auth-tls-secret", Restricts: true, HostWide: true, Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.Host.CASecret }),
		Meaning: "Secret whose `ca.crt` signs client certificates, and whose `ca.crl` revokes them. A request on a connection that was made for another host gets 421."},
	{Name: "auth-tls-verify-client", Default: "on", Restricts: true, HostWide: true,
		Parse:   into(parse.Exactly("on", "off", "optional", "optional_no_ca"), func(s *Settings) *string { return &s.Host.VerifyClient }),
		Meaning: "`on`: an absent or bad certificate gets 400. `optional`: only a bad one. `optional_no_ca`: neither. `off`: none is asked for."},
	{Name: "auth-tls-verify-depth", Default: "1", Restricts: true, HostWide: true, Parse: into(parse.Between(0, 100), func(s *Settings) *int { return &s.Host.VerifyDepth }),
		Meaning: "The most intermediate certificates allowed."},
	{Name: "auth-tls-match-cn", Restricts: true, HostWide: true, Parse: into(parse.RE2, func(s *Settings) **regexp.Regexp { return &s.Host.Subject }),
		Meaning: "An expression that the subject's distinguished name must match, or the answer is 403."},
	{Name: "auth-tls-error-page", HostWide: true, Parse: parseErrorPage,
		Meaning: "Redirects to this URL in place of the 400."},
	{Name: "auth-tls-pass-certificate-to-upstream", Default: "false", Restricts: true, HostWide: true,
		Parse:   into(parse.Boolean, func(s *Settings) *bool { return &s.Host.PassCertificate }),
		Meaning: "Sends the certificate as `ssl-client-cert`."},
	{Name: "ssl-ciphers", Restricts: true, HostWide: true, Parse: into(parse.CipherSuites, func(s *Settings) *[]uint16 { return &s.Host.Ciphers }),
		Meaning: "The host's OpenSSL cipher list for TLS 1.2, of which the ECDHE suites with AES or ChaCha20 count."},
	{Name: "ssl-passthrough", FallsBack: true, Default: "false", Restricts: true, HostWide: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Host.Passthrough }),
		Meaning: "Pipes TLS, unopened, to the backend of path `/`. Ignored without `--enable-ssl-passthrough`. Beside a guard, which it would bypass, the host is closed."},
}

func parseErrorPage(s *Settings, text string) error {
	page, err := variable.URLOrPath(&s.Variables, text)
	if err == nil && len(page) > 1 {
		err = errors.New("has a variable, which is not supported here")
	}
	if err == nil {
		s.Host.ErrorPage = text
	}
	return err
}

func alias(text string) (string, error) {
	if strings.HasPrefix(text, "*") {
		return "", parse.Unsupported(errors.New("is a wildcard"))
	}
	return parse.HostName(text)
}

package annotation

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

type Headers struct {
	Custom                   types.NamespacedName
	RedirectFrom, RedirectTo string
	CookieDomain, CookiePath string
	Relative                 bool
	Rate, RateAfter          int
}

var responses = []Annotation{
	{Name: "custom-headers", Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.Headers.Custom }),
		Meaning: "A ConfigMap of headers for every response. One in another namespace may hold only the `global-allowed-response-headers`."},
	{Name: "proxy-redirect-from", Default: "off", Global: true, Parse: into(parse.Line, func(s *Settings) *string { return &s.Headers.RedirectFrom }),
		Meaning: "Text at the start of the backend's `Location` and `Refresh`, or `~` and an expression."},
	{Name: "proxy-redirect-to", Default: "off", Global: true, Parse: into(parse.Line, func(s *Settings) *string { return &s.Headers.RedirectTo }),
		Meaning: "What replaces it."},
	{Name: "proxy-cookie-domain", Default: "off", Global: true, Parse: into(pairOrOff, func(s *Settings) *string { return &s.Headers.CookieDomain }),
		Meaning: "A `Domain` of the backend's cookies, a space, and what replaces it."},
	{Name: "proxy-cookie-path", Default: "off", Global: true, Parse: into(pairOrOff, func(s *Settings) *string { return &s.Headers.CookiePath }),
		Meaning: "Likewise for the start of their `Path`."},
	{Name: "relative-redirects", Default: "false", Global: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Headers.Relative }),
		Meaning: "Leaves the scheme and host out of a redirect to a path."},
	{Name: "limit-rate", FallsBack: true, Restricts: true, Global: true, Parse: into(parse.Count, func(s *Settings) *int { return &s.Headers.Rate }),
		Meaning: "KiB a second for each response."},
	{Name: "limit-rate-after", FallsBack: true, Restricts: true, Global: true, Parse: into(parse.Count, func(s *Settings) *int { return &s.Headers.RateAfter }),
		Meaning: "KiB that are sent at full speed first."},
}

func pairOrOff(text string) (string, error) {
	if words := parse.Words(text); text != "off" && len(words) != 2 {
		return "", errors.New("is not off, or two words")
	}
	return parse.Line(text)
}

package filter

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type cors struct{ *routing.CORS }

// IsPreflight reports whether a browser is asking what it may send.
func IsPreflight(f *flow.Flow) bool {
	return f.Method == http.MethodOptions && len(f.Header["Origin"]) > 0 && len(f.Header["Access-Control-Request-Method"]) > 0
}

// VaryByOrigin keeps caches from giving one origin another's answer.
func VaryByOrigin(header http.Header) {
	if !httpguts.HeaderValuesContainsToken(header["Vary"], "Origin") {
		header.Add("Vary", "Origin")
	}
}

// SetOrDelete sets a header, or removes it if the value is empty.
func SetOrDelete(header http.Header, name, value string) {
	if value == "" {
		header.Del(name)
	} else {
		header.Set(name, value)
	}
}

func (c cors) Run(f *flow.Flow) *http.Response {
	origin := c.allow(flow.First(f.Header, "Origin"))
	preflight := IsPreflight(f)
	if c.AnyOptions {
		preflight = f.Method == http.MethodOptions && origin != ""
	}
	methods, headers := c.Methods, c.Headers
	if c.EchoWildcards && methods == "*" {
		methods = flow.First(f.Header, "Access-Control-Request-Method")
	}
	if c.EchoWildcards && headers == "*" {
		headers = strings.Join(f.Header["Access-Control-Request-Headers"], ", ")
	}
	f.OnResponse(func(response *http.Response) {
		header := response.Header
		if !c.AnyOrigin || c.EchoWildcards {
			VaryByOrigin(header)
		}
		if origin == "" {
			return
		}
		header.Set("Access-Control-Allow-Origin", origin)
		if header.Del("Access-Control-Allow-Credentials"); c.Credentials {
			header.Set("Access-Control-Allow-Credentials", "true")
		}
		if c.Expose != "" {
			header.Set("Access-Control-Expose-Headers", c.Expose)
		}
		if preflight || c.AnyOptions {
			SetOrDelete(header, "Access-Control-Allow-Methods", methods)
			SetOrDelete(header, "Access-Control-Allow-Headers", headers)
			if c.MaxAge >= 0 {
				header.Set("Access-Control-Max-Age", strconv.Itoa(c.MaxAge))
			}
		}
	})
	if preflight {
		return flow.Answer(cmp.Or(c.PreflightStatus, http.StatusNoContent), "", nil)
	}
	return nil
}

// allow returns the value of Access-Control-Allow-Origin, or "".
func (c cors) allow(origin string) string {
	switch {
	case c.AnyOrigin && !c.EchoWildcards:
		return "*"
	case c.AnyOrigin || slices.ContainsFunc(c.Origins, func(r *regexp.Regexp) bool { return MatchesWhole(r, origin) }):
		return origin
	default:
		return ""
	}
}

// MatchesWhole reports whether the expression's first match is all of the text.
func MatchesWhole(expression *regexp.Regexp, text string) bool {
	span := expression.FindStringIndex(text)
	return span != nil && span[0] == 0 && span[1] == len(text)
}

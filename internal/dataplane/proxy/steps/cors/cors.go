// Package cors has a step for each product's way of answering CORS requests.
package cors

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func isPreflight(x *exchange.Exchange) bool {
	return x.Method == http.MethodOptions && x.Header.Get("Origin") != "" && x.Header.Has("Access-Control-Request-Method")
}

// matchesWhole reports whether an expression's first match is all of the text.
func matchesWhole(expressions []*regexp.Regexp, text string) bool {
	return slices.ContainsFunc(expressions, func(expression *regexp.Regexp) bool {
		span := expression.FindStringIndex(text)
		return span != nil && span[0] == 0 && span[1] == len(text)
	})
}

// varyByOrigin keeps caches from giving one origin another's answer.
func varyByOrigin(header *message.Header) {
	if !header.HasToken("Vary", "Origin") {
		header.Add("Vary", "Origin")
	}
}

// allowOrigin replaces what the backend has said of the origin and of credentials.
func allowOrigin(header *message.Header, origin string, spec *filterspec.CORS) {
	header.Set("Access-Control-Allow-Origin", origin)
	if spec.Credentials {
		header.Set("Access-Control-Allow-Credentials", "true")
	} else {
		header.Del("Access-Control-Allow-Credentials")
	}
	expose(header, spec)
}

func expose(header *message.Header, spec *filterspec.CORS) {
	if spec.Expose != "" {
		header.Set("Access-Control-Expose-Headers", spec.Expose)
	}
}

// allowRequests sets the headers of an answer to a preflight. A negative maxAge is left out.
func allowRequests(header *message.Header, methods, headers string, maxAge int) {
	header.SetOrDelete("Access-Control-Allow-Methods", methods)
	header.SetOrDelete("Access-Control-Allow-Headers", headers)
	if maxAge >= 0 {
		header.Set("Access-Control-Max-Age", strconv.Itoa(maxAge))
	}
}

func requestedHeaders(x *exchange.Exchange) string {
	return x.Header.Joined("Access-Control-Request-Headers")
}

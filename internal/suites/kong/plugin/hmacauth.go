package plugin

import (
	"math"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(hmacAuth, routing.PluginKind{Name: "hmac-auth", Priority: 1030, Guard: true, RouteOnly: true})

func hmacAuth(s *settings) routing.Filter {
	algorithms := []string{"hmac-sha1", "hmac-sha256", "hmac-sha384", "hmac-sha512"}
	return &filterspec.HMACAuth{
		Authentication: filterspec.Authentication{Anonymous: s.text("anonymous", "")}, Realm: s.text("realm", ""),
		Algorithms: s.listOf("algorithms", algorithms, algorithms...), Enforce: s.list("enforce_headers"),
		ClockSkew: time.Duration(s.fraction("clock_skew", 300, 0.001, math.MaxInt32) * float64(time.Second)),
		CheckBody: s.flag("validate_request_body", false), Hide: s.flag("hide_credentials", false),
	}
}

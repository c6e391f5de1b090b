package plugin

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(grpcWeb, routing.PluginKind{Name: "grpc-web", Priority: 3})

func grpcWeb(s *settings) routing.Filter {
	if s.text("proto", "") != "" {
		s.warn("proto", "names a file that the proxy does not read, so calls in JSON get 400")
	}
	return &filterspec.GRPCWeb{AllowOrigin: routing.HeaderText(s.text("allow_origin_header", "*")), StripPath: s.flag("pass_stripped_path", false)}
}

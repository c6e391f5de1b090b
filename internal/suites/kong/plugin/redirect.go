package plugin

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(redirect, routing.PluginKind{Name: "redirect", Priority: 779})

func redirect(s *settings) routing.Filter {
	written := s.text("location", "")
	location := s.url("location", written)
	f := &filterspec.Redirect{Status: s.status("status_code", http.StatusMovedPermanently), URL: routing.Text(strings.TrimSpace(written)), Body: "redirecting"}
	if s.flag("keep_incoming_path", false) {
		origin := url.URL{Scheme: location.Scheme, User: location.User, Host: location.Host}
		fragment := url.URL{Fragment: location.Fragment}
		f.URL = routing.Template{{Text: origin.String()}, {Variable: routing.VarPath}, {Text: fragment.String()}}
		f.KeepQuery = true
	}
	return f
}

package nginx

import (
	"errors"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type mirrorSettings struct {
	target *filterspec.ProxyPass
	host   routing.Template
	body   bool
}

var _ = register(section{Title: "Mirroring", order: 5, configure: configureMirror, Annotations: []Annotation{
	{Name: "mirror-target", parse: within(mirrorTarget, func(s *settings) **filterspec.ProxyPass { return &s.mirror.target }),
		Meaning: "A URL, usually ending in `$request_uri`, that gets a copy of each admitted request. Never a loopback or link-local address."},
	{Name: "mirror-host", parse: within(template, func(s *settings) *routing.Template { return &s.mirror.host }),
		Meaning: "The copy's `Host`. Without it, the URL's."},
	{Name: "mirror-request-body", Default: "on", parse: into(onOff, func(s *settings) *bool { return &s.mirror.body }),
		Meaning: "`off` leaves the body out. With it, a request of over 1 MiB is not copied."},
}})

func mirrorTarget(s *settings, text string) (*filterspec.ProxyPass, error) {
	// nginx adds the request's query to a fixed path.
	if _, rest, _ := strings.Cut(text, "://"); strings.Contains(rest, "/") && !strings.ContainsAny(rest, "$?") {
		text += "$is_args$args"
	}
	pass, err := new(compiler).proxyPass(&block{settings: s}, text, "/_mirror")
	if err != nil || pass == nil || pass.Backend.Address == "" || strings.Contains(text, ownUpstream) {
		return nil, errors.New("is not an http:// or https:// URL with a fixed host")
	}
	return pass, nil
}

func configureMirror(t *translation, l *location) {
	s := &t.mirror
	if s.target == nil {
		t.ignored("mirror-target", "mirror-host", "mirror-request-body")
		return
	}
	pass, headers := *s.target, &filterspec.ProxyHeaders{}
	if pass.KeepHost = s.host != nil; pass.KeepHost {
		headers.Headers = []filterspec.HeaderTemplate{{Name: "Host", Value: s.host}}
	}
	l.add(phaseContent, &filterspec.Mirror{Share: 1, NoBody: !s.body, Backend: routing.Backend{FailStatus: http.StatusBadGateway, Filters: []routing.Filter{headers, &pass}}})
}

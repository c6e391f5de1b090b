package nginx

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
)

func (t *translation) configureMirror(l *location) {
	s := &t.Mirror
	if s.Target == nil {
		t.ignored("mirror-target", "mirror-host", "mirror-request-body")
		return
	}
	pass := *s.Target
	headers := &filterspec.ProxyHeaders{}
	pass.KeepHost = s.Host != nil
	if pass.KeepHost {
		headers.Headers = []filterspec.HeaderTemplate{{Name: "Host", Value: s.Host}}
	}
	l.Add(block.PhaseContent, &filterspec.Mirror{Share: 1, NoBody: !s.Body, Backend: routing.Backend{FailStatus: http.StatusBadGateway, Filters: []routing.Filter{headers, &pass}}})
}

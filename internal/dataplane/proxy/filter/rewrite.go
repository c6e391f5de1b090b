package filter

import (
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type rewrite struct{ *routing.Rewrite }

// Rewrite returns the step of a rewrite, which needs no [Builder].
func Rewrite(spec *routing.Rewrite) flow.Step { return rewrite{spec} }

func (r rewrite) Run(f *flow.Flow) *http.Response {
	if !f.FixedHost {
		if len(r.Host) > 0 {
			f.Out.Host, f.EndpointHost = r.Host.Expand(&f.Values), false
			if !httpguts.ValidHostHeader(f.Out.Host) {
				return f.Fail(http.StatusBadRequest)
			}
		}
		f.EndpointHost = f.EndpointHost || r.EndpointHost
	}
	if len(r.ForwardedPrefix) > 0 {
		f.Header.Set("X-Forwarded-Prefix", r.ForwardedPrefix.Expand(&f.Values))
	}
	if r.Path == nil {
		return nil
	}
	if f.Dialect == routing.Kong && r.Path.Prefix != nil && len(f.Header["X-Forwarded-Prefix"]) == 0 {
		if stripped, _ := f.SplitMatched(); stripped != "" && stripped != "/" {
			f.Header.Set("X-Forwarded-Prefix", stripped)
		}
	}
	if f.FixedPath {
		return nil
	}
	path, query, err := r.Path.ApplyAfter(f.Values, f.Out.Path, f.Out.Query)
	if err != nil {
		return f.Fail(http.StatusBadRequest)
	}
	f.Out.Path, f.Out.Query = path, query
	return nil
}

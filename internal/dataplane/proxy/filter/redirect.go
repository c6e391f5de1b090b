package filter

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type redirect struct{ *routing.Redirect }

func (r redirect) Run(f *flow.Flow) *http.Response {
	status := cmp.Or(r.Status, http.StatusFound)
	if len(r.URL) > 0 {
		location := r.URL.ExpandURL(&f.Values)
		// A path from the client must not turn a local redirect into one to another host.
		if strings.HasPrefix(location, "//") && !strings.HasPrefix(r.URL[0].Text, "//") {
			location = "/" + strings.TrimLeft(location, "/")
		}
		if r.KeepQuery {
			location = withQuery(location, f.RawQuery)
		}
		return flow.Redirect(status, location)
	}
	path, query := f.RawPath, f.RawQuery
	if r.Path != nil {
		var err error
		if path, query, err = r.Path.Apply(&f.Values); err != nil {
			return f.Fail(http.StatusBadRequest)
		}
	}
	port := f.Port
	if r.Port != 0 {
		port = strconv.Itoa(int(r.Port))
	} else if r.Scheme != "" {
		port = ""
	}
	return flow.Redirect(status, withQuery(flow.Origin(cmp.Or(r.Scheme, f.Scheme), cmp.Or(r.Host, f.Host), port)+path, query))
}

// withQuery adds to a URL's query, ahead of any fragment.
func withQuery(location, query string) string {
	if query == "" {
		return location
	}
	base, _, _ := strings.Cut(location, "#")
	joint := "?"
	if strings.Contains(base, "?") {
		joint = "&"
	}
	return base + joint + query + location[len(base):]
}

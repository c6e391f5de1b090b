package filter

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

type errorPages struct {
	statuses []int
	backend  flow.Step
}

func (e *errorPages) Run(f *flow.Flow) *http.Response {
	f.OnResponse(func(response *http.Response) {
		listed := slices.Contains(e.statuses, response.StatusCode)
		if !listed && !f.NoEndpoints {
			return
		}
		fork := f.Fork()
		f.OnDone(fork.Done)
		if listed {
			describeError(fork, f, response.StatusCode)
		} else {
			fork.Out.Held, fork.Out.Rest, fork.Out.Length = f.Out.Held, f.Out.Rest, f.Out.Length
		}
		page := e.backend.Run(fork)
		if !fork.Proxied {
			_ = page.Body.Close()
			return
		}
		if challenges := response.Header["Www-Authenticate"]; len(challenges) > 0 {
			page.Header["Www-Authenticate"] = challenges
		}
		_ = response.Body.Close()
		*response, f.Proxied = *page, true
	})
	return nil
}

// describeError asks for a page with the headers that ingress-nginx's error backends read.
func describeError(fork, f *flow.Flow, status int) {
	if fork.Out.Method != http.MethodHead {
		fork.Out.Method = http.MethodGet
	}
	fork.Out.Path = "/"
	header := fork.Header
	header.Set("X-Code", strconv.Itoa(status))
	SetOrDelete(header, "X-Format", flow.First(f.Header, "Accept"))
	header.Set("X-Original-Uri", f.RequestURI)
	header.Set("X-Namespace", f.Owner.Namespace)
	header.Set("X-Ingress-Name", f.Owner.Name)
	if f.Backend != nil {
		header.Set("X-Service-Name", f.Backend.Service.Name)
		header.Set("X-Service-Port", strconv.Itoa(int(f.Backend.Service.Port)))
	}
}

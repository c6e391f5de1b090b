package filter

import (
	"fmt"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (b *Builder) anyOf(spec *routing.AnyOf, site Site) (flow.Step, error) {
	var (
		steps    []flow.Step
		external []*externalAuth
		basic    bool
	)
	for _, inner := range spec.Filters {
		step, err := b.Build(inner, site)
		if err != nil {
			return nil, err
		}
		switch step := step.(type) {
		case *externalAuth:
			external = append(external, step)
		case addressList:
			// Not being denied is no reason to be spared a password.
			if len(step.Allow) == 0 && len(spec.Filters) > 1 {
				continue
			}
		default:
			if _, ok := inner.(*routing.BasicAuth); !ok {
				return nil, fmt.Errorf("%s cannot be one of the alternatives", inner.FilterName())
			}
			basic = true
		}
		steps = append(steps, step)
	}
	return flow.StepFunc(func(f *flow.Flow) *http.Response {
		var refusal *http.Response
		for _, step := range steps {
			response := step.Run(f)
			if response == nil {
				// What the skipped steps would have removed must not reach the backend either.
				vouched, _ := step.(*externalAuth)
				for _, other := range external {
					if other != vouched {
						other.dropForged(f)
					}
				}
				if basic && vouched == nil {
					delete(f.Header, "Authorization")
				}
				return nil
			}
			// An answer that invites the client to sign in is the most useful.
			if refusal == nil || refusal.StatusCode >= http.StatusForbidden {
				refusal = response
			}
		}
		if refusal == nil {
			return f.Fail(http.StatusForbidden)
		}
		return refusal
	}), nil
}

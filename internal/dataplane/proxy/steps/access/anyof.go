package access

import (
	"fmt"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(newAnyOf)

type anyOf struct {
	guards []pipeline.Guard
	// external are those of the guards that ask another server.
	external    []*externalAuth
	hasPassword bool
}

func newAnyOf(spec *filterspec.AnyOf, site *steps.Site) (pipeline.Guard, error) {
	a := &anyOf{}
	for _, inner := range spec.Filters {
		step, err := site.Build(inner)
		if err != nil {
			return nil, err
		}
		guardStep, _ := step.(pipeline.GuardStep)
		switch guard := guardStep.Guard.(type) {
		case *externalAuth:
			a.external = append(a.external, guard)
		case addressList:
			// Not being denied is no reason to be spared a password.
			if len(guard.Allow) == 0 && len(spec.Filters) > 1 {
				continue
			}
		case addressRules:
		case *basicAuth:
			a.hasPassword = true
		default:
			return nil, fmt.Errorf("%s cannot be one of the alternatives", inner.FilterName())
		}
		a.guards = append(a.guards, guardStep.Guard)
	}
	return a, nil
}

func (a *anyOf) Check(x *exchange.Exchange) *message.Response {
	var refusal *message.Response
	for _, guard := range a.guards {
		response := guard.Check(x)
		if response == nil {
			a.dropUnchecked(x, guard)
			return nil
		}
		// An answer that invites the client to sign in is the most useful.
		if refusal == nil || refusal.StatusCode >= http.StatusForbidden {
			refusal = response
		}
	}
	if refusal == nil {
		return answer.Error(x, http.StatusForbidden)
	}
	// nginx sends the password's 401 to the sign-in page too.
	for _, external := range a.external {
		refusal = external.offerSignIn(x, refusal)
	}
	return refusal
}

// dropUnchecked keeps from the backend what the guards that were skipped would have removed.
func (a *anyOf) dropUnchecked(x *exchange.Exchange, admittedBy pipeline.Guard) {
	vouched, _ := admittedBy.(*externalAuth)
	for _, other := range a.external {
		if other != vouched {
			other.dropForged(x)
		}
	}
	if a.hasPassword && vouched == nil {
		hideAuthorization(x)
	}
}

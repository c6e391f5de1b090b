package firewall

import (
	"cmp"
	"context"
	"net/http"

	"github.com/corazawaf/coraza/v3/types"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// matchesLogged is a rate a second, for each set of rules.
const matchesLogged = 50

var _ = steps.DefineGuard(func(spec *filterspec.ModSecurity, site *steps.Site) (pipeline.Guard, error) {
	log := site.Log
	return &modSecurity{spec, steps.Share(site, spec.Rules.Text, func(context.Context) (*seclang.WAF, error) {
		logged := rate.NewLimiter(matchesLogged, matchesLogged)
		waf, err := spec.Rules.Compile(func(match types.MatchedRule) {
			if logged.Allow() {
				log.Info("A ModSecurity rule matched", "rule", match.Rule().ID(), "message", match.Message(), "blocked", match.Disruptive(),
					"client", match.ClientIPAddress(), "uri", match.URI(), "transaction", match.TransactionID())
			}
		})
		if err != nil {
			log.Error(err, "ModSecurity rules do not compile, so their routes answer 503")
		}
		return waf, err
	})}, nil
})

type modSecurity struct {
	*filterspec.ModSecurity
	waf *steps.Ref[*seclang.WAF]
}

func (m *modSecurity) Check(x *exchange.Exchange) *message.Response {
	waf, err := m.waf.Get(x)
	if err != nil {
		return answer.Fail(x, http.StatusServiceUnavailable, exchange.RouteClosed)
	}
	id := cmp.Or(m.TransactionID.Expand(&x.Values), x.NewID())
	inspection := Begin(x, waf, m.Rules, id)
	x.OnDone(inspection.End)
	if refusal := inspection.Request(); refusal != nil {
		inspection.End()
		return refusal
	}
	x.OnResponse(func(response *message.Response) {
		defer inspection.End()
		if refusal := inspection.Response(response); refusal != nil {
			_ = response.Body.Close()
			*response = *refusal
			x.Step = m.FilterName()
		}
	})
	return nil
}

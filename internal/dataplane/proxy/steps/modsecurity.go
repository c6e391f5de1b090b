package steps

import (
	"cmp"
	"context"
	"net/http"

	"github.com/corazawaf/coraza/v3/types"
	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/firewall"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// matchesLogged is a rate a second, for each set of rules.
const matchesLogged = 50

var _ = define(func(spec *routing.ModSecurity, site *Site) (Step, error) {
	log := site.Log
	return &modSecurity{spec, share(site, spec.Rules.Text, func(context.Context) (*seclang.WAF, error) {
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
	*routing.ModSecurity
	waf *ref[*seclang.WAF]
}

func (m *modSecurity) Run(x *exchange.Exchange) *http.Response {
	waf, err := m.waf.get(x)
	if err != nil {
		return answer.Error(x, http.StatusServiceUnavailable)
	}
	id := cmp.Or(m.TransactionID.Expand(&x.Values), exchange.NewID())
	inspection := firewall.Begin(x, waf, m.Rules, id)
	x.OnDone(inspection.End)
	if refusal := inspection.Request(); refusal != nil {
		inspection.End()
		return refusal
	}
	x.OnResponse(func(response *http.Response) {
		defer inspection.End()
		if refusal := inspection.Response(response); refusal != nil { //nolint:bodyclose // The server closes it.
			_ = response.Body.Close()
			*response = *refusal
		}
	})
	return nil
}

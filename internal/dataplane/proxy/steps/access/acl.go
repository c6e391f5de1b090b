package access

import (
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.ACL, _ *steps.Site) (pipeline.Guard, error) { return acl{spec}, nil })

type acl struct{ *filterspec.ACL }

func (a acl) Check(x *exchange.Exchange) *message.Response {
	var (
		groups         []string
		header         = "X-Consumer-Groups"
		known, partial bool
	)
	if x.Credential != nil && x.Credential.Groups != nil && (x.Consumer == nil || a.PreferVouched) {
		groups, header, known = x.Credential.Groups, "X-Authenticated-Groups", true
	} else if x.Consumer != nil {
		consumer := x.Consumer.Spec()
		for _, group := range consumer.Groups {
			groups = append(groups, group.Name)
		}
		if a.ConsumerGroups {
			groups = append(groups, consumer.ConsumerGroups...)
		}
		known, partial = len(groups)+len(a.Deny) > 0, consumer.MayLackGroups
	}
	inAny := func(list []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(list, group) })
	}
	// A group that is not known could be a denied one.
	denied := inAny(a.Deny) || (len(a.Deny) > 0 && partial)
	allowed := len(a.Allow) == 0 || inAny(a.Allow)
	switch {
	case !known && x.Credential == nil:
		return answer.Message(x, http.StatusUnauthorized, "Unauthorized")
	case !known || denied || !allowed:
		return answer.Message(x, http.StatusForbidden, "You cannot consume this service")
	case !a.HideGroups:
		x.Header.SetOrDelete(header, routing.HeaderText(strings.Join(groups, ", ")))
	}
	return nil
}

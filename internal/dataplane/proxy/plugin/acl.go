package plugin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/filter"
)

type acl struct {
	allow, deny []string
	hideGroups  bool
}

func newACL(s *settings) handler {
	p := &acl{s.list("allow"), s.list("deny"), s.flag("hide_groups_header", false)}
	// No plugin here authenticates groups, so the consumer's own always decide.
	s.flag("always_use_authenticated_groups", false)
	if (len(p.allow) > 0) == (len(p.deny) > 0) {
		s.fault("allow", "or config.deny must have entries, but not both")
	}
	return p
}

func (p *acl) access(c *call) *http.Response {
	if c.consumer == nil || len(p.allow) > 0 && c.credential == nil && len(c.consumer.groups) == 0 {
		return c.KongError(http.StatusUnauthorized, "Unauthorized")
	}
	groups := c.consumer.groups
	inAny := func(list []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(list, group) })
	}
	if inAny(p.deny) || len(p.deny) > 0 && c.consumer.spec.MayLackGroups || len(p.allow) > 0 && !inAny(p.allow) {
		return c.KongError(http.StatusForbidden, "You cannot consume this service")
	}
	if !p.hideGroups {
		filter.SetOrDelete(c.Header, "X-Consumer-Groups", headerText(strings.Join(groups, ", ")))
	}
	return nil
}

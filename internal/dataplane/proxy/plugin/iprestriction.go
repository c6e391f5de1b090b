package plugin

import (
	"cmp"
	"net/http"
	"net/netip"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/limit"
)

type ipRestriction struct {
	allow, deny []netip.Prefix
	status      int
	message     string
}

func newIPRestriction(s *settings) handler {
	prefixes := func(name string) (list []netip.Prefix) {
		s.each(name, s.list(name), "an IP address or a CIDR", func(text string) bool {
			prefix, err := limit.ParsePrefix(text)
			list = append(list, prefix)
			return err == nil
		})
		return list
	}
	p := &ipRestriction{prefixes("allow"), prefixes("deny"), s.status("status", http.StatusForbidden), s.text("message", "")}
	if len(p.allow)+len(p.deny) == 0 {
		s.fault("allow", "or config.deny must have an entry")
	}
	return p
}

func (p *ipRestriction) access(c *call) *http.Response {
	if limit.Admits(p.allow, p.deny, c.Client) {
		return nil
	}
	return c.KongError(p.status, cmp.Or(p.message, "IP address not allowed: "+c.Client.String()))
}

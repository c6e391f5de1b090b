package alb

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

func endsTLS(protocol types.ProtocolEnum) bool {
	return protocol == secure || protocol == types.ProtocolEnumTls
}

type wantedListener struct {
	protocol types.ProtocolEnum
	// members are the active ones that listen here, oldest first.
	members []*member
	policy  string
	// certificates starts with the default one.
	certificates []string
	// fallback is the default action. Its rank is sslRedirect on a listener that has no rules.
	fallback *wantedRule
	rules    []*wantedRule
}

type wantedRule struct {
	answer
	// owner is nil for the default 404.
	owner      *member
	rank       string
	conditions []types.RuleCondition
	// existing is the rule in AWS, once it is known.
	existing *rule
	// claim is true if it only keeps others off a path of a held member.
	claim bool
}

func (w *wantedRule) ownerID() string {
	if w.owner == nil {
		return ""
	}
	if w.claim {
		return fitTag(w.owner.id + claimSuffix)
	}
	return w.owner.id
}

func (p *pass) planListeners() error {
	pl := p.plan
	p.keepHeldListeners()
	for _, m := range pl.active {
		for _, port := range sortedKeys(m.ports) {
			if pl.listeners[port] == nil {
				pl.listeners[port] = &wantedListener{protocol: m.ports[port]}
			}
			l := pl.listeners[port]
			if l.members = append(l.members, m); l.protocol != m.ports[port] {
				m.hold(report.Refusef(reasonConflict, field(listenPorts), "another Ingress of the group uses port %d for %s", port, l.protocol).Fix("use another port"))
				return errReplan
			}
		}
	}
	if err := p.planRedirect(); err != nil {
		return err
	}
	for _, port := range sortedKeys(pl.listeners) {
		l := pl.listeners[port]
		if err := p.planCertificates(l, p.listeners[port]); err != nil {
			return err
		}
		if l.fallback != nil && l.fallback.rank == sslRedirect {
			l.rules = nil
		} else if err := l.planRules(port); err != nil {
			return err
		}
	}
	return nil
}

// planTargetGroups keeps those that a rule uses.
func (pl *plan) planTargetGroups() {
	for _, m := range pl.active {
		if !m.closed {
			maps.Copy(pl.targetGroups, m.targetGroups)
		}
	}
	used := pl.forwards()
	maps.DeleteFunc(pl.targetGroups, func(name string, _ *wantedGroup) bool { return !slices.Contains(used, name) })
}

// forwards lists the target groups in use, by name or ARN.
func (pl *plan) forwards() (groups []string) {
	for _, l := range pl.listeners {
		for _, r := range append(slices.Clone(l.rules), l.fallback) {
			if r != nil {
				groups = append(groups, forwardsOf(r.actions)...)
			}
		}
	}
	return groups
}

// keepHeldListeners starts the plan from what held members have in AWS.
func (p *pass) keepHeldListeners() {
	pl := p.plan
	for port, have := range p.listeners {
		l := &wantedListener{protocol: have.Protocol}
		for _, m := range pl.held {
			keep := func(actions []types.Action, from resource) *wantedRule {
				// Only the first word of a stored rank is group.order.
				rank, _, _ := strings.Cut(from.tags[tagRank], " ")
				kept := &wantedRule{answer: answer{actions, from.tags[tagSecret]}, owner: m, rank: rank}
				if m.closed && kept.rank != sslRedirect {
					kept.answer = unavailable()
				}
				return kept
			}
			if have.tags[tagIngress] == m.id {
				l.fallback = keep(have.DefaultActions, have.resource)
			}
			for _, r := range have.rules {
				if r.tags[tagIngress] == m.id {
					kept := keep(r.Actions, r.resource)
					kept.conditions, kept.existing = r.Conditions, r
					l.rules = append(l.rules, kept)
				}
			}
		}
		if l.fallback != nil || len(l.rules) > 0 || len(pl.active) == 0 {
			pl.listeners[port] = l
		}
	}
}

func (p *pass) planRedirect() error {
	pl := p.plan
	port := pl.setting(sslRedirect)
	if port == "" {
		return nil
	}
	number, _ := strconv.ParseInt(port, 10, 32) // It has been checked.
	if to := pl.listeners[int32(number)]; to == nil || to.protocol != secure {
		return p.refuseAll(sslRedirect, report.Refusef(reasonInvalid, field(sslRedirect), "no listener takes HTTPS on port %s", port).Fix("add it to %s", listenPorts))
	}
	toHTTPS := redirect(types.RedirectActionConfig{Protocol: new(string(secure)), Port: &port, StatusCode: types.RedirectActionStatusCodeEnumHttp301})
	for _, l := range pl.listeners {
		if l.protocol == plain {
			l.fallback = &wantedRule{answer: toHTTPS, owner: pl.agreed[sslRedirect].by[0], rank: sslRedirect}
		}
	}
	for _, m := range pl.active {
		if !m.listensOn(secure) {
			m.Findings.Add(report.Refusef(reasonConflict, field(listenPorts), "the group redirects all HTTP to port %s, where this Ingress has no rules", port).Fix("listen there too"))
		}
	}
	return nil
}

func inGroupOrder(members []*member) []*member {
	return slices.SortedFunc(slices.Values(members), func(a, b *member) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.id, b.id)) })
}

func (p *pass) planCertificates(l *wantedListener, have *listener) error {
	if !endsTLS(l.protocol) {
		return nil
	}
	var certificates []string
	for _, m := range inGroupOrder(l.members) {
		certificates = append(certificates, m.certificates...)
	}
	l.policy = cmp.Or(p.Defaults.SSLPolicy, DefaultSSLPolicy)
	if have != nil && have.Protocol == l.protocol && p.plan.frozen {
		l.policy = aws.ToString(have.SslPolicy)
		if len(l.members) == 0 || slices.ContainsFunc(p.plan.held, func(m *member) bool { return have.owns(m.id) }) {
			certificates = slices.Concat([]string{have.defaultCertificate()}, have.extraCertificates, certificates)
		}
	}
	l.policy = cmp.Or(p.plan.setting(sslPolicy), l.policy)
	for _, arn := range certificates {
		if !slices.Contains(l.certificates, arn) {
			l.certificates = append(l.certificates, arn)
		}
	}
	if len(l.certificates) > 0 {
		return nil
	}
	for _, m := range l.members {
		m.hold(report.Refusef(reasonCertificate, field(certificateARN), "HTTPS needs a certificate, and there is no host to find one by").Fix("name one"))
	}
	return errReplan
}

func (l *wantedListener) planRules(port int32) error {
	for _, m := range l.members {
		if m.network != nil {
			l.fallback = &wantedRule{answer: m.network.forwards[port], owner: m}
			continue
		}
		// redirected has the hosts, or "" for all, that an earlier path sends to HTTPS as a whole.
		redirected := map[string]bool{}
		for _, one := range m.routes {
			if one.loopsOn(port, l.protocol, one.host) || redirected[""] || redirected[one.host] {
				continue
			}
			if to := one.redirection(); to != nil && one.catchAll && l.protocol == plain && *to.Protocol == string(secure) {
				redirected[one.host] = true
			}
			l.rules = append(l.rules, &wantedRule{answer: l.answerOf(m, one), owner: m, rank: m.rank(), conditions: one.conditions})
		}
		if m.fallback == nil || m.fallback.loopsOn(port, l.protocol, "") {
			continue
		}
		if l.fallback != nil {
			m.hold(report.Refusef(reasonConflict, m.fallback.field, "Ingress %s of the same group has the default backend of port %d", l.fallback.ownerID(), port).Fix("keep one"))
			return errReplan
		}
		l.fallback = &wantedRule{answer: l.answerOf(m, m.fallback), owner: m}
	}
	if l.fallback == nil {
		l.fallback = &wantedRule{answer: fixed("404")}
	}
	l.sortRules()
	return nil
}

func (l *wantedListener) answerOf(m *member, one *route) answer {
	switch {
	case m.closed:
		return unavailable()
	case !one.signsIn() || l.protocol == secure:
		return one.answer
	case one.redirection() != nil:
		return redirect(*one.redirection())
	default:
		m.Findings.Add(report.Refusef(reasonUnsupported, field(authType), "signing in needs HTTPS, so protected paths answer 503 over HTTP").Fix("set %s, or listen only for HTTPS", sslRedirect))
		return unavailable()
	}
}

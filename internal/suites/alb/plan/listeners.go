package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Listener is a listener as it should be.
type Listener struct {
	Protocol types.ProtocolEnum
	// Members are the active ones that listen here, oldest first.
	Members []*wanted.Member
	Policy  string
	// Certificates starts with the default one.
	Certificates []string
	// Fallback is the default action. Its Rank is annotation.SSLRedirect on a listener that has no rules.
	Fallback *Rule
	Rules    []*Rule
}

// Rule is a rule, or a default action, as it should be.
type Rule struct {
	wanted.Answer
	// Owner is nil for the default 404.
	Owner      *wanted.Member
	Rank       string
	Conditions []types.RuleCondition
	// Existing is the rule in AWS, once it is known.
	Existing *stack.Rule
	// Claim is true if it only keeps others off a path of a held member.
	Claim bool
}

// OwnerID returns the value of the tag that says whose rule it is.
func (w *Rule) OwnerID() string {
	if w.Owner == nil {
		return ""
	}
	if w.Claim {
		return naming.FitTag(w.Owner.ID + naming.ClaimSuffix)
	}
	return w.Owner.ID
}

func (p *planner) planListeners() error {
	pl := p.plan
	p.keepHeldListeners()
	for _, m := range pl.Active {
		for _, port := range lists.SortedKeys(m.Ports) {
			if pl.Listeners[port] == nil {
				pl.Listeners[port] = &Listener{Protocol: m.Ports[port]}
			}
			l := pl.Listeners[port]
			l.Members = append(l.Members, m)
			if l.Protocol != m.Ports[port] {
				m.Hold(report.Refusef(reason.Conflict, annotation.Field(annotation.ListenPorts), "another Ingress of the group uses port %d for %s", port, l.Protocol).Fix("use another port"))
				return errRefused
			}
		}
	}
	if err := p.planRedirect(); err != nil {
		return err
	}
	for _, port := range lists.SortedKeys(pl.Listeners) {
		l := pl.Listeners[port]
		if err := p.planCertificates(l, p.Listeners[port]); err != nil {
			return err
		}
		if l.Fallback != nil && l.Fallback.Rank == annotation.SSLRedirect {
			l.Rules = nil
		} else if err := l.planRules(port); err != nil {
			return err
		}
	}
	return nil
}

// planTargetGroups picks, of the members' target groups, those that some rule forwards to.
func (pl *Plan) planTargetGroups() {
	for _, m := range pl.Active {
		if !m.Closed {
			maps.Copy(pl.TargetGroups, m.TargetGroups)
		}
	}
	used := pl.Forwards()
	maps.DeleteFunc(pl.TargetGroups, func(name string, _ *wanted.TargetGroup) bool { return !slices.Contains(used, name) })
}

// Forwards lists the target groups in use, by name or ARN.
func (pl *Plan) Forwards() (groups []string) {
	for _, l := range pl.Listeners {
		for _, r := range append(slices.Clone(l.Rules), l.Fallback) {
			if r != nil {
				groups = append(groups, cloud.ForwardsOf(r.Actions)...)
			}
		}
	}
	return groups
}

// keepHeldListeners starts the plan from what held members have in AWS.
func (p *planner) keepHeldListeners() {
	pl := p.plan
	for port, have := range p.Listeners {
		l := &Listener{Protocol: have.Protocol}
		for _, m := range pl.Held {
			keep := func(actions []types.Action, from stack.Resource) *Rule {
				// Only the first word of a stored rank is group.order.
				rank, _, _ := strings.Cut(from.Tags[naming.TagRank], " ")
				kept := &Rule{Answer: wanted.Answer{Actions: actions, SecretVersion: from.Tags[naming.TagSecret]}, Owner: m, Rank: rank}
				if m.Closed && kept.Rank != annotation.SSLRedirect {
					kept.Answer = wanted.Unavailable()
				}
				return kept
			}
			if have.Tags[naming.TagIngress] == m.ID {
				l.Fallback = keep(have.DefaultActions, have.Resource)
			}
			for _, r := range have.Rules {
				if r.Tags[naming.TagIngress] == m.ID {
					kept := keep(r.Actions, r.Resource)
					kept.Conditions = r.Conditions
					kept.Existing = r
					l.Rules = append(l.Rules, kept)
				}
			}
		}
		if l.Fallback != nil || len(l.Rules) > 0 || len(pl.Active) == 0 {
			pl.Listeners[port] = l
		}
	}
}

func (p *planner) planRedirect() error {
	pl := p.plan
	port := pl.Setting(annotation.SSLRedirect)
	if port == "" {
		return nil
	}
	number, _ := strconv.ParseInt(port, 10, 32) // It has been checked.
	if to := pl.Listeners[int32(number)]; to == nil || to.Protocol != cloud.HTTPS {
		return p.refuseAll(annotation.SSLRedirect, report.Refusef(reason.Invalid, annotation.Field(annotation.SSLRedirect), "no listener takes HTTPS on port %s", port).Fix("add it to %s", annotation.ListenPorts))
	}
	toHTTPS := wanted.Redirect(types.RedirectActionConfig{Protocol: new(string(cloud.HTTPS)), Port: &port, StatusCode: types.RedirectActionStatusCodeEnumHttp301})
	for _, l := range pl.Listeners {
		if l.Protocol == cloud.HTTP {
			l.Fallback = &Rule{Answer: toHTTPS, Owner: pl.Agreed[annotation.SSLRedirect].By[0], Rank: annotation.SSLRedirect}
		}
	}
	for _, m := range pl.Active {
		if !m.ListensOn(cloud.HTTPS) {
			m.Findings.Add(report.Refusef(reason.Conflict, annotation.Field(annotation.ListenPorts), "the group redirects all HTTP to port %s, where this Ingress has no rules", port).Fix("listen there too"))
		}
	}
	return nil
}

func inGroupOrder(members []*wanted.Member) []*wanted.Member {
	return slices.SortedFunc(slices.Values(members), func(a, b *wanted.Member) int { return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.ID, b.ID)) })
}

func (p *planner) planCertificates(l *Listener, have *stack.Listener) error {
	if !cloud.EndsTLS(l.Protocol) {
		return nil
	}
	var certificates []string
	for _, m := range inGroupOrder(l.Members) {
		certificates = append(certificates, m.Certificates...)
	}
	l.Policy = cmp.Or(p.Defaults.SSLPolicy, config.DefaultSSLPolicy)
	if have != nil && have.Protocol == l.Protocol && p.plan.Frozen {
		l.Policy = aws.ToString(have.SslPolicy)
		servesHeldMember := slices.ContainsFunc(p.plan.Held, func(m *wanted.Member) bool { return have.Owns(m.ID) })
		if len(l.Members) == 0 || servesHeldMember {
			certificates = slices.Concat([]string{have.DefaultCertificate()}, have.ExtraCertificates, certificates)
		}
	}
	l.Policy = cmp.Or(p.plan.Setting(annotation.SSLPolicy), l.Policy)
	for _, arn := range certificates {
		if !slices.Contains(l.Certificates, arn) {
			l.Certificates = append(l.Certificates, arn)
		}
	}
	if len(l.Certificates) > 0 {
		return nil
	}
	for _, m := range l.Members {
		m.Hold(report.Refusef(reason.CertificateNotFound, annotation.Field(annotation.CertificateARN), "HTTPS needs a certificate, and there is no host to find one by").Fix("name one"))
	}
	return errRefused
}

func (l *Listener) planRules(port int32) error {
	for _, m := range l.Members {
		if m.Network != nil {
			l.Fallback = &Rule{Answer: m.Network.Forwards[port], Owner: m}
			continue
		}
		// redirected has the hosts, or "" for all, that an earlier path sends to HTTPS as a whole.
		redirected := map[string]bool{}
		for _, one := range m.Routes {
			if one.LoopsOn(port, l.Protocol, one.Host) || redirected[""] || redirected[one.Host] {
				continue
			}
			if one.CatchAll && l.Protocol == cloud.HTTP && redirectsToHTTPS(one.Answer) {
				redirected[one.Host] = true
			}
			l.Rules = append(l.Rules, &Rule{Answer: l.answerOf(m, one), Owner: m, Rank: m.Rank(), Conditions: one.Conditions})
		}
		if m.Fallback == nil || m.Fallback.LoopsOn(port, l.Protocol, "") {
			continue
		}
		if l.Fallback != nil {
			m.Hold(report.Refusef(reason.Conflict, m.Fallback.Field, "Ingress %s of the same group has the default backend of port %d", l.Fallback.OwnerID(), port).Fix("keep one"))
			return errRefused
		}
		l.Fallback = &Rule{Answer: l.answerOf(m, m.Fallback), Owner: m}
	}
	if l.Fallback == nil {
		l.Fallback = &Rule{Answer: wanted.Fixed("404")}
	}
	l.sortRules()
	return nil
}

func (l *Listener) answerOf(m *wanted.Member, one *wanted.Route) wanted.Answer {
	switch {
	case m.Closed:
		return wanted.Unavailable()
	case !one.SignsIn() || l.Protocol == cloud.HTTPS:
		return one.Answer
	case one.Redirection() != nil:
		return wanted.Redirect(*one.Redirection())
	default:
		m.Findings.Add(report.Refusef(reason.Unsupported, annotation.Field(annotation.AuthType), "signing in needs HTTPS, so protected paths answer 503 over HTTP").Fix("set %s, or listen only for HTTPS", annotation.SSLRedirect))
		return wanted.Unavailable()
	}
}

// Users returns the members that ask for a certificate.
func (l *Listener) Users(certificate string) []*wanted.Member {
	return slices.DeleteFunc(slices.Clone(l.Members), func(m *wanted.Member) bool { return !slices.Contains(m.Certificates, certificate) })
}

package routetable

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// acmeChallengePath is where an ACME server looks for the answer to an HTTP-01 challenge.
const acmeChallengePath = "/.well-known/acme-challenge/"

// hostUse is how far naming a host makes it an object's.
type hostUse uint8

const (
	// borrows is for what serves no visitor: a certificate alone, or an ACME solver.
	borrows hostUse = iota + 1
	// owns also covers, for a wildcard, the names of one more label.
	owns
	// ownsDeep is for a wildcard that stands for any number of labels.
	ownsDeep
)

// hostClaim says that an object names a host.
type hostClaim struct {
	host  *hostState
	owner *report.Object
	use   hostUse
}

// hostUses lists every host that a Config names.
func hostUses(c *routing.Config) map[routing.HostKey]hostUse {
	uses := map[routing.HostKey]hostUse{}
	note := func(scope routing.Scope, host string, use hostUse) {
		if key := routing.KeyOfHost(scope, host); key.HasOwner() {
			uses[key] = max(uses[key], use)
		}
	}
	// A solver's other parts, such as the routes that its class adds, own no more than its challenge does.
	served := owns
	if onlySolvesChallenges(c) {
		served = borrows
	}
	servesEveryHost := false
	for i := range c.Routes {
		route := &c.Routes[i]
		servesEveryHost = servesEveryHost || route.Host == "" && !route.Implicit
		if route.Match.DeepWildcard && served == owns {
			note(route.Scope, route.Host, ownsDeep)
		} else {
			note(route.Scope, route.Host, served)
		}
	}
	for i := range c.Streams {
		note(c.Streams[i].Scope, c.Streams[i].Host, ownsDeep)
	}
	for i := range c.Certificates {
		// Beside rules without a host, a certificate is what says which names they are for.
		if host := c.Certificates[i].Host; servesEveryHost && !strings.HasPrefix(host, "*") {
			note(routing.Public, host, served)
		} else {
			note(routing.Public, host, borrows)
		}
	}
	for i := range c.Hosts {
		policy := &c.Hosts[i]
		note(routing.Public, policy.Host, served)
		note(routing.Public, policy.RedirectFrom, served)
		for _, alias := range policy.Aliases {
			note(routing.Public, alias, served)
		}
	}
	for _, challenge := range c.Challenges {
		note(routing.Public, challenge.Host, borrows)
	}
	return uses
}

func onlySolvesChallenges(c *routing.Config) (solves bool) {
	for i := range c.Routes {
		route := &c.Routes[i]
		if route.Implicit {
			continue
		}
		if route.Match.Path.Type == routing.PathRegex || !strings.HasPrefix(route.Match.Path.Value, acmeChallengePath) {
			return false
		}
		solves = true
	}
	return solves
}

// claimHosts enters the object for every host that it names. previous is its last version, or nil.
func (m *Model[P]) claimHosts(o, previous *object[P]) {
	if o.owner.Namespace == "" || m.options.Trusted.All() {
		return
	}
	uses := hostUses(o.config)
	// Most updates name the same hosts, and then need not move thousands of claims on a shared one.
	if previous != nil && report.CompareAge(previous.owner, o.owner) == 0 && claimsMatch(previous.hostClaims, uses) {
		o.hostClaims, previous.hostClaims = previous.hostClaims, nil
		for _, claim := range o.hostClaims {
			claim.owner = o.owner
		}
		return
	}
	for key, use := range uses {
		o.hostClaims = append(o.hostClaims, m.hostOwners.enter(key, o.owner, use))
	}
}

func claimsMatch(claims []*hostClaim, uses map[routing.HostKey]hostUse) bool {
	differs := func(claim *hostClaim) bool { return uses[claim.host.key] != claim.use }
	return len(claims) == len(uses) && !slices.ContainsFunc(claims, differs)
}

func (h *hostOwners) enter(key routing.HostKey, owner *report.Object, use hostUse) *hostClaim {
	state := h.stateOf(key)
	claim := &hostClaim{host: state, owner: owner, use: use}
	state.claims = slices.Insert(state.claims, state.placeOf(owner), claim)
	h.markDirty(state)
	return claim
}

func (h *hostOwners) withdraw(claim *hostClaim) {
	state := claim.host
	first := state.placeOf(claim.owner)
	at := first + slices.Index(state.claims[first:], claim)
	state.claims = slices.Delete(state.claims, at, at+1)
	h.markDirty(state)
}

// placeOf is the index of the first claim that is no older than the object.
func (s *hostState) placeOf(owner *report.Object) int {
	at, _ := slices.BinarySearchFunc(s.claims, owner, func(claim *hostClaim, owner *report.Object) int {
		return report.CompareAge(claim.owner, owner)
	})
	return at
}

// checkChallenges warns of a solver that would be refused. It cannot be let in, since it could then get a certificate for anybody's host.
func (m *Model[P]) checkChallenges(o *object[P]) {
	for _, challenge := range o.config.Challenges {
		key := routing.KeyOfHost(routing.Public, challenge.Host)
		owner, foreign := m.foreignOwner(o, key)
		if !foreign {
			continue
		}
		o.findings.Add(report.Warnf(ReasonSolverNotTrusted, challenge.Field,
			"%s belongs to %s, so an HTTP-01 solver in this namespace is refused, and cannot issue or renew this certificate", key, owner.describe(key)).
			Fix("move the Certificate to namespace %s, use a DNS-01 solver, or %s", owner.namespace, tenancy.Remedy(o.owner.Namespace)))
	}
}

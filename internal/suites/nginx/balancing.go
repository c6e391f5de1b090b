package nginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (t *translation) applyBalancing() {
	s := &t.Balancing
	balancing := &routing.Balancing{}
	switch {
	case s.HashBy != nil:
		balancing.Algorithm = routing.ConsistentHash
		balancing.HashOn = []routing.Template{s.HashBy}
		balancing.AddressAsBytes = strings.Contains(cmp.Or(t.valueOf("upstream-hash-by"), t.cluster.Data["upstream-hash-by"]), "binary_remote_addr")
		if s.InSubsets {
			balancing.Subset = s.SubsetSize
		}
	case s.Algorithm == "ewma":
		balancing.Algorithm = routing.LowestLatency
	case s.Affinity == "":
		return
	}
	if s.Affinity != "" {
		balancing.Affinity = new(s.Cookie)
		balancing.Affinity.Persistent = s.AffinityMode == "persistent"
	}
	for i := range t.Rules {
		t.Rules[i].Backends[0].Balancing = balancing
	}
}

// applyCanary makes each rule a branch. Outside ingress-nginx's class it claims each path both as
// written and as an expression, since only the main Ingress says which it is.
func (t *translation) applyCanary() {
	s := &t.Balancing
	canary := new(s.Split)
	canary.WeightTotal = max(canary.WeightTotal, 100)
	canary.OwnAffinity = s.CanaryAffinity == "legacy"
	if s.HeaderValue != "" {
		canary.HeaderMatch = &routing.ValueMatch{Name: canary.Header, Values: []string{s.HeaderValue}}
	} else if s.HeaderPattern != nil {
		canary.HeaderMatch = &routing.ValueMatch{Name: canary.Header, Regexp: s.HeaderPattern}
	}
	if canary.Header == "" {
		t.ignored("canary-by-header", "canary-by-header-value", "canary-by-header-pattern")
	}
	for i := range len(t.Rules) {
		t.Rules[i].Canary = canary
		if t.inNginxClass() {
			locate(&t.Rules[i])
			continue
		}
		twin := t.Rules[i]
		if match, err := regexMatch(&twin); err == nil && match.Type == routing.PathRegex {
			twin.Match.Path, twin.Backends = match, slices.Clone(twin.Backends)
			t.Rules = append(t.Rules, twin)
		}
	}
	// The main Ingress decides the host's certificate.
	t.Config.Certificates = nil
}

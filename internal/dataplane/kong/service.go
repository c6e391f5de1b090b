package kong

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Kong's defaults.
const (
	standardTimeout = time.Minute
	standardRetries = 5
)

// servicePlan is a Kong service and its upstream, under the names that they would like.
type servicePlan struct {
	service     service
	upstream    upstream
	source      report.Object
	shares      []share
	plugins     []routing.Plugin
	client      *routing.KeyPair
	authorities []*certificate
	// Plans with equal signatures become one entity.
	signature, upstreamSignature string
}

// share is one backend's part of an upstream.
type share struct {
	Service routing.ServicePort
	Address string
	Weight  int32
}

// chooseBackends returns those that get traffic, if one upstream can stand for them all.
func (g preparation) chooseBackends(all []routing.Backend) (chosen []*routing.Backend) {
	for i := range all {
		if all[i].Weight > 0 {
			chosen = append(chosen, &all[i])
		}
	}
	for _, b := range chosen {
		first := chosen[0]
		switch {
		case b.FailStatus != 0 && len(chosen) == 1:
			g.closed = true // The translation has said why.
		case b.FailStatus != 0:
			g.refuse("a split in which one share fails")
		case isLocal(b.Address):
			g.closed = true
			g.findings.Add(report.Refusef(ReasonUnsupported, g.field, "%s is a loopback or link-local address, so %s", b.Address, g.outcome).Fix("name a host outside Kong's pod"))
		case b != first && !canShareUpstream(b, first):
			g.refuse("a split whose backends differ in more than address and weight")
		}
	}
	return chosen
}

// isLocal is true of an address that would lead to Kong's own Admin API or to the node's metadata.
func isLocal(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		return ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified()
	}
	// No name ends in a number: it is an address in another spelling, such as 127.1.
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last == "localhost" || last != "" && strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
}

func (g preparation) planHTTP(backends []*routing.Backend, policy *routing.Policy, e *edits) {
	if len(backends) == 0 || e.answers {
		g.destination = emptyPlan("signalbox.answered", "http")
		return
	}
	plan := g.newPlan(backends, policy.Timeouts)
	s := &plan.service
	s.Protocol, s.Path, s.Retries = "http", cmp.Or(e.servicePath, "/"), g.retries(policy.Retry)
	if backends[0].Protocol == routing.HTTP2 {
		s.Protocol, s.Path = "grpc", ""
		if e.servicePath != "" || *g.route.StripPath {
			g.refuse("a change to the path of an HTTP/2 backend")
		}
	}
	if backends[0].TLS != nil {
		s.Protocol += "s"
		if s.Protocol == "grpcs" && (s.Verify || s.ClientCertificate != "") {
			g.refuse("a client certificate or a check of the certificate for a gRPC backend")
		}
	}
	if e.host != "" {
		plan.upstream.settings.set("host_header", e.host)
	} else if !*g.route.PreserveHost {
		delete(plan.upstream.settings, "host_header")
	}
	g.destination = plan.sign()
}

func (g preparation) planStream(backends []*routing.Backend, spec *routing.Stream) {
	plan := g.newPlan(backends, spec.Timeouts)
	switch {
	case spec.Kong.Port.UDP:
		plan.service.Protocol = "udp"
	case backends[0].TLS != nil:
		plan.service.Protocol = "tls"
	default:
		plan.service.Protocol = "tcp"
	}
	if own := backends[0].Kong; own != nil && own.Retries != nil {
		plan.service.Retries = *own.Retries
	}
	g.destination = plan.sign()
}

// emptyPlan has no targets, so that nothing gets through it whatever plugins do.
func emptyPlan(name, protocol string) *servicePlan {
	timeout := standardTimeout.Milliseconds()
	return &servicePlan{
		service:   service{entity: entity{Name: name}, Protocol: protocol, Port: 80, ConnectTimeout: timeout, ReadTimeout: timeout, WriteTimeout: timeout},
		upstream:  upstream{entity: entity{Name: "nowhere.signalbox"}},
		signature: name, upstreamSignature: "nowhere",
	}
}

func (g preparation) newPlan(backends []*routing.Backend, timeouts routing.Timeouts) *servicePlan {
	first := backends[0]
	to := first.Service
	own := cmp.Or(first.Kong, &routing.KongService{
		Name: fmt.Sprintf("%s.%s.%d", to.Namespace, to.Name, to.Port), Upstream: fmt.Sprintf("%s.%s.%d.svc", to.Name, to.Namespace, to.Port),
		Source: report.Object{ID: report.ID{Kind: "Service", Namespace: to.Namespace, Name: to.Name}, Version: "v1"},
	})
	if timeouts.Request > 0 || timeouts.Attempt > 0 {
		g.refuse("a limit on the total time of a request")
	}
	tags := tagsOf(&own.Source, own.Tags)
	plan := &servicePlan{
		service: service{
			entity: entity{Name: own.Name, Tags: tags}, Port: to.Port, Retries: standardRetries,
			ConnectTimeout: milliseconds(timeouts.Connect), ReadTimeout: milliseconds(timeouts.Read), WriteTimeout: milliseconds(timeouts.Write),
		},
		upstream: upstream{entity: entity{Name: own.Upstream, Tags: tags}, settings: g.balancing(first)},
		source:   own.Source, plugins: first.Plugins,
	}
	for _, b := range backends {
		plan.shares = append(plan.shares, share{b.Service, b.Address, b.Weight})
	}
	if len(backends) == 1 {
		plan.shares[0].Weight = 1
	} else {
		suffix := "-split-" + shortHash(string(encode(plan.shares)))
		plan.service.Name, plan.upstream.Name = plan.service.Name+suffix, plan.upstream.Name+suffix
	}
	if first.TLS != nil {
		g.secure(plan, first.TLS, own.OwnTLS)
	}
	return plan
}

func (p *servicePlan) sign() *servicePlan {
	untagged := p.service
	untagged.Tags = nil
	p.upstreamSignature = string(encode([]any{p.upstream.Name, p.upstream.settings, p.shares}))
	p.signature = string(encode([]any{&untagged, references(p.plugins)})) + p.upstreamSignature
	return p
}

func milliseconds(timeout time.Duration) int64 {
	if timeout == routing.NoTimeout {
		return math.MaxInt32 - 1
	}
	return min(max(cmp.Or(timeout, standardTimeout).Milliseconds(), 1), math.MaxInt32-1)
}

func (g preparation) retries(retry *routing.Retry) int {
	if retry == nil {
		return standardRetries
	}
	onKongsConditions := retry.OnError && retry.OnTimeout && len(retry.OnStatus) == 0
	isTimed := retry.Backoff+retry.Within > 0
	isKongs := onKongsConditions && !isTimed && !retry.NonIdempotent
	if retry.Tries != 1 && !isKongs {
		g.findings.Add(report.Warnf(ReasonUnsupported, g.field, "Kong tries again only after an error or a timeout, and then at once").Fix("leave the conditions for retries at their defaults"))
	}
	switch {
	case !retry.OnError || !retry.OnTimeout:
		return 0
	case retry.Tries == 0:
		return standardRetries
	default:
		return min(retry.Tries-1, math.MaxInt16)
	}
}

func (g preparation) secure(plan *servicePlan, tls *routing.BackendTLS, ownRules bool) {
	switch {
	case tls.OnlyForHTTPS || tls.MinVersion+tls.MaxVersion != 0 || len(tls.CipherSuites) > 0:
		g.refuse("these TLS settings for a backend")
	case !ownRules && (tls.Verify || len(tls.Names) > 0):
		g.refuse("a check of the backend's certificate against a name of the route's choosing")
	}
	s := &plan.service
	s.Verify = tls.Verify
	if tls.Verify {
		s.VerifyDepth = tls.MaxDepth
	}
	plan.client = tls.Client
	if tls.Client != nil {
		s.ClientCertificate = routing.KongID("certificates", tls.Client.Digest)
	}
	if !tls.Verify || tls.Roots == nil {
		return
	}
	// Kong takes one certificate to an entity.
	for block, rest := pem.Decode(tls.Roots.PEM); block != nil; block, rest = pem.Decode(rest) {
		if id := routing.KongID("ca_certificates", string(block.Bytes)); block.Type == "CERTIFICATE" && !slices.Contains(s.Authorities, id) {
			s.Authorities = append(s.Authorities, id)
			plan.authorities = append(plan.authorities, &certificate{entity: entity{ID: id, parts: []part{{certificatePart, id}}}, Cert: string(pem.EncodeToMemory(block))})
		}
	}
}

var algorithms = [...]string{
	routing.RoundRobin: "round-robin", routing.ConsistentHash: "consistent-hashing",
	routing.LeastConnections: "least-connections", routing.LowestLatency: "latency",
}

// hashSources gives Kong's name for a variable, and whether it takes an argument.
var hashSources = map[routing.Variable]struct {
	name  string
	named bool
}{
	routing.VarClientAddress: {"ip", false}, routing.VarConsumer: {"consumer", false}, routing.VarPath: {"path", false},
	routing.VarHeader: {"header", true}, routing.VarQueryParam: {"query_arg", true}, routing.VarCapture: {"uri_capture", true},
}

func (g preparation) balancing(b *routing.Backend) fields {
	settings := fields{}
	settings.set("algorithm", algorithms[routing.RoundRobin])
	if b.Kong != nil && b.Kong.Balancing != nil {
		if err := json.Unmarshal(b.Kong.Balancing, &settings); err != nil {
			g.refuse("these settings of an upstream")
		}
		return settings
	}
	balancing := b.Balancing
	if balancing == nil {
		return settings
	}
	if balancing.Affinity != nil || balancing.Health != nil || balancing.HashCookie != "" || len(balancing.HashOn) > 2 {
		g.refuse("this session affinity or health check")
		return settings
	}
	settings.set("algorithm", algorithms[balancing.Algorithm])
	for i, template := range balancing.HashOn {
		if len(template) != 1 || hashSources[template[0].Variable].name == "" {
			g.refuse("a hash of this part of the request")
			continue
		}
		field, source := [...]string{"hash_on", "hash_fallback"}[i], hashSources[template[0].Variable]
		settings.set(field, source.name)
		if source.named {
			settings.set(field+"_"+source.name, template[0].Text)
		}
	}
	return settings
}

// targets spreads each share's weight over its addresses.
func targets(shares []share, endpoints map[routing.ServicePort]*routing.Endpoints) (list []target) {
	weights, heaviest := map[string]float64{}, 0.0
	for _, s := range shares {
		var addresses []string
		if s.Address != "" {
			addresses = []string{s.Address}
		} else if found := endpoints[s.Service]; found != nil {
			addresses = slices.DeleteFunc(slices.Clone(found.Addresses), isLocal)
		}
		for _, address := range addresses {
			if _, listed := weights[address]; !listed {
				list = append(list, target{Target: address})
			}
			weights[address] += float64(s.Weight) / float64(len(addresses))
			heaviest = max(heaviest, weights[address])
		}
	}
	if len(shares) > 1 {
		for i := range list {
			list[i].Weight = max(1, int(math.Round(weights[list[i].Target]/heaviest*1000)))
		}
	}
	return list
}

// canShareUpstream reports whether two backends differ only in address and weight.
func canShareUpstream(a, b *routing.Backend) bool {
	sameProtocol := a.Protocol == b.Protocol && reflect.DeepEqual(a.TLS, b.TLS)
	sameHandling := reflect.DeepEqual(a.Filters, b.Filters) && reflect.DeepEqual(a.Balancing, b.Balancing)
	return sameProtocol && sameHandling && len(a.Plugins)+len(b.Plugins) == 0
}

// Package acme finds the HTTP-01 challenges that cert-manager will send through the proxy,
// so that one that would be refused is reported long before a renewal needs it.
package acme

import (
	"fmt"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	certmanager "github.com/signalbox-dev/signalbox/pkg/apis/certmanager/v1"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Inputs is what finding a Certificate's solver reads.
type Inputs struct {
	Class          class.Inputs
	Issuers        read.Reader[certmanager.Issuer]
	ClusterIssuers read.Reader[certmanager.ClusterIssuer]
}

// Challenges lists the Certificate's hosts whose solver is an Ingress of ours, or may be because the issuer is not in view.
func Challenges(certificate *certmanager.Certificate, in Inputs) *routing.Config {
	config := &routing.Config{}
	if group := certificate.Spec.IssuerRef.Group; group != "" && group != certmanager.GroupName {
		return config
	}
	issuer := in.issuerOf(certificate)
	add := func(host, field string) {
		// A wildcard can be proved only by DNS.
		if host == "" || strings.HasPrefix(host, "*") {
			return
		}
		if issuer == nil || in.isOurs(solverFor(host, certificate.Labels, issuer.ACME.Solvers)) {
			config.Challenges = append(config.Challenges, routing.Challenge{Host: strings.ToLower(host), Field: field})
		}
	}
	for i, host := range certificate.Spec.DNSNames {
		add(host, fmt.Sprintf("spec.dnsNames[%d]", i))
	}
	if name := certificate.Spec.CommonName; !slices.Contains(certificate.Spec.DNSNames, name) {
		add(name, "spec.commonName")
	}
	return config
}

func (in Inputs) issuerOf(certificate *certmanager.Certificate) *certmanager.IssuerSpec {
	ref := certificate.Spec.IssuerRef
	if ref.Kind == "ClusterIssuer" {
		if issuer, err := in.ClusterIssuers.Get("", ref.Name); err == nil {
			return &issuer.Spec
		}
		return nil
	}
	if issuer, err := in.Issuers.Get(certificate.Namespace, ref.Name); err == nil {
		return &issuer.Spec
	}
	return nil
}

func (in Inputs) isOurs(solver *certmanager.Solver) bool {
	if solver == nil || solver.HTTP01 == nil || solver.HTTP01.Ingress == nil {
		return false
	}
	wanted := solver.HTTP01.Ingress
	if wanted.Name != "" {
		return true
	}
	made := &netv1.Ingress{Spec: netv1.IngressSpec{IngressClassName: &wanted.IngressClassName}}
	made.Annotations = map[string]string{class.Annotation: wanted.Class}
	return in.Class.OfIngress(made).Served
}

// solverFor picks as cert-manager does: by name, then by the longest zone, then by the most labels, then the first.
func solverFor(host string, certificateLabels labels.Set, solvers []certmanager.Solver) (best *certmanager.Solver) {
	var bestRank []int
	for i := range solvers {
		selector := &solvers[i].Selector
		zone := longestZone(host, selector.DNSZones)
		matchesName := len(selector.DNSNames) == 0 || slices.Contains(selector.DNSNames, host)
		matchesZone := len(selector.DNSZones) == 0 || zone > 0
		if !matchesName || !matchesZone || !labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(certificateLabels) {
			continue
		}
		rank := []int{min(len(selector.DNSNames), 1), zone, len(selector.MatchLabels)}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = &solvers[i], rank
		}
	}
	return best
}

func longestZone(host string, zones []string) (length int) {
	for _, zone := range zones {
		if host == zone || strings.HasSuffix(host, "."+zone) {
			length = max(length, len(zone))
		}
	}
	return length
}

package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

func TestCheckPrintsTheNamespacesToTrust(t *testing.T) {
	ours := strings.NewReplacer("Name: nginx", "Name: signalbox")
	manifests := ingress("a", "x", "x.test", "") + ingress("b", "w", "x.test", "") + ingress("c", "z", "z.test", "") +
		ours.Replace(ingress("c", "narrow", "a.wide.test", "")+ingress("d", "wide", "*.wide.test", ""))
	result, status := check(t, manifests, "--ingress-class=signalbox", "--trusted-namespaces=platform")
	assert.Equal(t, []string{"b", "d", "platform"}, result.TrustedNamespaces)
	assert.Equal(t, 1, status)

	output, _ := run(t, inspect.CheckCommand(), manifests, "-f", "-", "--ingress-class=nginx,signalbox")
	assert.Contains(t, output, "--trusted-namespaces=b,d\n")

	result, status = check(t, manifests, "--ingress-class=signalbox", "--trusted-namespaces=b,d")
	assert.Empty(t, result.TrustedNamespaces)
	assert.Equal(t, 0, status)
}

func TestCheckWarnsOfRulesWithoutAHostThatStopAtAnothersHost(t *testing.T) {
	ours := strings.NewReplacer("Name: nginx", "Name: signalbox")
	result, _ := check(t, ours.Replace(ingress("a", "shop", "shop.test", "")+ingress("b", "rest", "", "")), "--ingress-class=signalbox")
	assert.Equal(t, []string{"shop served note:ServiceNotFound", "rest different note:ServiceNotFound warning:WildcardNotTrusted"}, verdicts(result))
	assert.Equal(t, []string{"b"}, result.TrustedNamespaces)
}

func TestCheckFollowsAssignedHosts(t *testing.T) {
	manifests := ingress("a", "old", "shop.test", "") + ingress("b", "new", "shop.test", "")
	for _, assigned := range []string{"shop.test=b", " *.Test = b ,", "*.test=a,shop.test=b"} {
		result, _ := check(t, manifests, "--host-owners="+assigned)
		assert.Equal(t, []string{"old refused note:ServiceNotFound refusal:HostTaken", "new served note:ServiceNotFound"}, verdicts(result), assigned)
	}
	for _, bad := range []string{"shop.test", "https://shop.test=b", "shop.test=a,shop.test=b"} {
		output, status := run(t, inspect.CheckCommand(), manifests, "-f", "-", "--host-owners="+bad)
		assert.Equal(t, 2, status)
		assert.Contains(t, output, "--host-owners")
	}
}

func TestCheckWarnsOfASolverThatWouldBeRefused(t *testing.T) {
	const issuer = `apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: acme}
spec:
  acme:
    server: https://acme.test/directory
    solvers:
      - http01: {ingress: {ingressClassName: nginx}}
      - {selector: {dnsZones: [dns.test]}, dns01: {webhook: {}}}
      - {selector: {dnsNames: [http.dns.test]}, http01: {ingress: {class: nginx}}}
      - {selector: {matchLabels: {via: other}}, http01: {ingress: {ingressClassName: other}}}
---
`
	certificate := func(namespace, name, host, issuer, labels string) string {
		return fmt.Sprintf(`apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {namespace: %s, name: %s, labels: {%s}}
spec: {secretName: tls, dnsNames: [%s], issuerRef: {kind: ClusterIssuer, name: %s}}
---
`, namespace, name, labels, host, issuer)
	}
	manifests := issuer + ingress("shop", "a", "shop.test", "") + ingress("shop", "b", "*.dns.test", "") +
		certificate("certs", "refused", "shop.test", "acme", "") +
		certificate("certs", "by-name", "http.dns.test", "acme", "") +
		certificate("certs", "unseen-issuer", "shop.test", "elsewhere", "") +
		certificate("certs", "by-dns", "www.dns.test", "acme", "") +
		certificate("certs", "other-class", "shop.test", "acme", "via: other") +
		certificate("certs", "free", "free.test", "acme", "") +
		certificate("shop", "own", "shop.test", "acme", "")
	result, _ := check(t, manifests)
	assert.Equal(t, []string{
		"a served note:ServiceNotFound", "b served note:ServiceNotFound", "refused different warning:SolverNotTrusted",
		"by-name different warning:SolverNotTrusted", "unseen-issuer different warning:SolverNotTrusted",
	}, verdicts(result))
	assert.Equal(t, []string{"certs"}, result.TrustedNamespaces)

	_, status := check(t, manifests, "--trusted-namespaces=certs")
	assert.Equal(t, 0, status)
}

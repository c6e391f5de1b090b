package absence_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

func TestNetBird(t *testing.T) {
	remote := nb.Start()
	t.Cleanup(remote.Close)
	remote.Add(nb.Zones, nb.Object{"name": "Company", "domain": "company.test"})
	i := newInstallation(t, "--suites=netbird", "--netbird-management-url="+remote.URL, "--netbird-rate-limit=100000",
		"--netbird-api-key="+nb.Token, "--enable-webhooks=false", "--gateway-api-enabled", "--orphan-grace=1ms")
	i.flags = append(i.flags, "--netbird-egress-namespaces="+i.other.Namespace)
	own := i.apply(i.Env, `
apiVersion: netbird.io/v1
kind: NBGroup
metadata: {name: staff}
spec: {name: Staff}
---
{apiVersion: netbird.io/v1, kind: NBPolicy, metadata: {name: office}, spec: {name: Office, sourceGroups: [Staff]}}
---
{apiVersion: v1, kind: Service, metadata: {name: wiki, annotations: {netbird.io/expose: "true", netbird.io/policy: office}}, spec: {ports: [{port: 81}]}}
---
{apiVersion: netbird.io/v1alpha1, kind: Group, metadata: {name: laptops}, spec: {name: Laptops}}
---
{apiVersion: netbird.io/v1alpha1, kind: SetupKey, metadata: {name: laptops}, spec: {name: laptops, ephemeral: false, autoGroups: [{localRef: {name: laptops}}]}}
---
{apiVersion: netbird.io/v1alpha1, kind: NetworkRouter, metadata: {name: edge}, spec: {dnsZoneRef: {name: Company}}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: netbird-public}, spec: {controllerName: gateway.netbird.io/controller}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public}
spec:
  gatewayClassName: netbird-public
  listeners: [{name: edge, port: 1, protocol: gateway.netbird.io/NetworkRouter, allowedRoutes: {namespaces: {from: All}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: lent}, spec: {ports: [{port: 80}]}}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: lent}
spec: {from: [{group: gateway.networking.k8s.io, kind: TCPRoute, namespace: $OTHER}], to: [{group: "", kind: Service}]}
`)
	other := i.apply(i.other, `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80}]}
---
{apiVersion: v1, kind: Service, metadata: {name: db, annotations: {netbird.io/expose: "true", netbird.io/policy: office}}, spec: {ports: [{port: 5432}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: public, namespace: $OWN}]
  hostnames: [shop`+nb.ProxyDomain+`]
  rules: [{backendRefs: [{name: web, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: borrows}
spec: {parentRefs: [{name: public, namespace: $OWN}], rules: [{backendRefs: [{name: lent, namespace: $OWN, port: 80}]}]}
---
apiVersion: netbird.io/v1alpha1
kind: NetworkEgress
metadata: {name: reports}
spec: {networkRouterRef: {namespace: $OWN, name: edge}, target: {ip: {address: 10.9.9.9}}, ports: [{name: sql, port: 5432}]}
`)
	i.remoteCalls = func() int { return len(remote.Calls()) }
	i.facts = func() (facts []string) {
		for _, kind := range []nb.Kind{nb.Groups, nb.SetupKeys, nb.Networks, nb.Routers, nb.Resources, nb.Policies, nb.Records, nb.Services} {
			for _, object := range remote.All(kind) {
				text, err := json.Marshal(object)
				require.NoError(t, err)
				facts = append(facts, fmt.Sprintf("%s %s", kind, text))
			}
		}
		return append(facts, i.objectFacts("apps/v1 Deployment", "v1 Service", "netbird.io/v1 NBResource", "netbird.io/v1alpha1 NetworkResource")...)
	}
	i.settled = []string{
		`^policies .*"81"`, `^policies .*"5432"`, "^services .*shop", "^records .*web", "^setup-keys .*laptops",
		"Deployment .*/router ", "Deployment .*/networkrouter-edge .*egress-forwarder", "^resources .*lent", "^resources .*wiki", "^resources .*db",
	}
	i.absences = []absence{
		i.removal("", "", own["GatewayClass/netbird-public"]),
		i.removal(`^services .*shop|^(records|resources) .*web|NetworkResource .*/web`, "", other["Service/web"]),
		{name: "failing reads of NetBird", flags: []string{"--drift-period=1h"}, begin: func() func() {
			random := rand.New(rand.NewPCG(*seed, 2))
			remote.Inject(func(call nb.Call) (fault nb.Fault) {
				if call.Method == http.MethodGet && random.IntN(4) == 0 {
					fault.Status = http.StatusInternalServerError
				}
				return fault
			})
			return func() { remote.Inject(nil) }
		}},
	}
	i.run()
}

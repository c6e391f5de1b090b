package netbird_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

func TestAGroupNeverAdopts(t *testing.T) {
	r := newRig(t)
	r.remote.Add(nb.Groups, nb.Object{"name": "Theirs"})
	r.start()
	r.AwaitWarning(r.put("Group/twin", "name: Theirs"), "DuplicateName", "Theirs")
	r.await("Group/twin", "Ready", "DuplicateName")

	r.put("Group/ours", "name: Ours")
	ours := text(r.ready("Group/ours"), "status", "groupID")
	r.put("Group/ours", "name: Theirs")
	r.await("Group/ours", "Ready", "DuplicateName")

	r.remote.Remove(nb.Groups, ours)
	r.remove("Group/twin", "Group/ours")
	r.awaitGone("Group/twin", "Group/ours")
	r.one(nb.Groups, "Theirs")
}

func TestASetupKeyIsReplacedWheneverItCannotBeUsed(t *testing.T) {
	r := newRig(t)
	r.start(driftFlag)
	r.put("SetupKey/key", "name: key, ephemeral: true, duration: 24h")
	secret := &corev1.Secret{ObjectMeta: named("setup-key-key")}
	// A pass that was under way may put a Secret's key back, which does as well as a new key.
	awaitUsable := func() (id string) {
		r.AwaitObject(secret, func() error {
			id = text(r.ready("SetupKey/key"), "status", "setupKeyID")
			key := r.one(nb.SetupKeys, `"expires_in":86400`, `"state":"valid"`)
			return harness.Want(key["id"] == id && key["key"] == string(secret.Data["setup-key"]), "it does not hold the key %s", key["id"])
		})
		r.one(nb.SetupKeys)
		return id
	}
	id := awaitUsable()
	for _, spoil := range []func(){
		func() { r.remote.Change(nb.SetupKeys, id, nb.Object{"state": "revoked", "revoked": true}) },
		func() { r.remote.Remove(nb.SetupKeys, id) },
		func() { r.Delete(secret) },
		func() { r.Update(secret, func() { secret.Data["setup-key"] = []byte("abc") }) },
	} {
		spoil()
		id = awaitUsable()
	}
}

func TestAnExpiredKeyIsReplacedAndAnOverusedOneIsReported(t *testing.T) {
	r := newStandInRig(t)
	r.start(driftFlag)
	r.put("SetupKey/key", "name: key, ephemeral: true")
	r.remote.Change(nb.SetupKeys, text(r.ready("SetupKey/key"), "status", "setupKeyID"), nb.Object{"state": "expired"})
	r.remote.Change(nb.SetupKeys, r.one(nb.SetupKeys, `"state":"valid"`).Text("id"), nb.Object{"state": "overused"})
	r.await("SetupKey/key", "Ready", "KeyOverused")
}

func TestNoKeyIsMadeThatCannotBeStoredOrGrouped(t *testing.T) {
	r := newRig(t)
	r.put("Secret/setup-key-blocked", "mine: x")
	r.start()
	r.put("SetupKey/blocked", "name: key, ephemeral: true")
	r.AwaitWarning(r.put("SetupKey/early", "name: key, ephemeral: true, autoGroups: [{name: Later}]"), "UnknownGroup", "Later")
	r.await("SetupKey/blocked", "Ready", "ChildConflict")
	r.await("SetupKey/early", "Ready", "UnknownGroup")
	assert.Empty(t, r.remote.Writes())

	r.remote.Add(nb.Groups, nb.Object{"name": "Later"})
	r.ready("SetupKey/early")
}

func TestANetworkRouterAndItsWorkload(t *testing.T) {
	r := newRig(t)
	r.start()
	r.AwaitWarning(r.put("NetworkRouter/edge", "dnsZoneRef: {name: Missing}"), "no DNS zone")
	r.put("NetworkRouter/edge", routerSpec)
	r.get("PodDisruptionBudget/networkrouter-edge")
	r.await("NetworkRouter/edge", "Ready", "Dependency")
	r.runPods("networkrouter-edge")
	r.ready("NetworkRouter/edge")

	r.put("NetworkRouter/edge", routerSpec+", workloadOverride: {replicas: 1, podTemplate: {spec: {containers: [{name: netbird, workingDir: /tmp}]}}}")
	r.awaitGone("PodDisruptionBudget/networkrouter-edge")
	deployment := &appsv1.Deployment{ObjectMeta: named("networkrouter-edge")}
	r.Get(deployment)
	client := deployment.Spec.Template.Spec.Containers[0]
	assert.Equal(t, "/tmp", client.WorkingDir)
	assert.Equal(t, "setup-key-networkrouter-edge", client.Env[0].ValueFrom.SecretKeyRef.Name)
	assert.Equal(t, []string{"netbird", "status", "--check", "ready"}, client.ReadinessProbe.Exec.Command)

	r.put("NetworkRouter/edge", routerSpec+", workloadOverride: {podTemplate: {spec: {containers: nonsense}}}")
	r.await("NetworkRouter/edge", "Ready", "InvalidConfig")
}

const resourceSpec = "networkRouterRef: {namespace: $NAMESPACE, name: edge}, serviceRef: {name: web}"

func TestARecordFollowsItsZoneAndService(t *testing.T) {
	r := newRig(t)
	r.remote.AddZone("Other", "other.test")
	r.start()
	r.put("NetworkRouter/edge", routerSpec)
	r.put("NetworkResource/web", resourceSpec+", groups: [{name: All}]")
	r.await("NetworkResource/web", "Ready", "Dependency")
	address := text(r.put("Service/web", webPorts), "spec", "clusterIP")
	r.one(nb.Records, `"web.`+r.Namespace+`.company.test"`, `"type":"A"`, address)
	r.one(nb.Resources, address+"/32")

	r.remote.Inject(func(call nb.Call) nb.Fault {
		if call.Kind == nb.Records && call.Method == http.MethodPost {
			return nb.Fault{Status: http.StatusBadGateway, AfterEffect: true}
		}
		return nb.Fault{}
	})
	r.put("NetworkRouter/edge", "dnsZoneRef: {name: Other}")
	r.one(nb.Records, "other.test")
	assert.Len(t, r.remote.All(nb.Records), 1)

	r.remove("Service/web")
	r.awaitCounts(counts{nb.Groups: 1, nb.SetupKeys: 1, nb.Networks: 1, nb.Routers: 1})
}

// Both need a control plane of their own.
func TestIPv6AndTheOlderTCPRoute(t *testing.T) {
	r := rigOn(harness.NewIsolated(t, controlplane.Options{
		CRDs: append(gatewayCRDs("standard"), ourCRDs, alphaTCPRoutes(t)), APIServerFlags: map[string]string{"service-cluster-ip-range": "fd00:96::/112", "advertise-address": "2001:db8::1"},
	}))
	r.putGateways()
	r.put("Service/web", webPorts)
	route := r.Apply("apiVersion: gateway.networking.k8s.io/v1alpha2\nkind: TCPRoute\nmetadata: {name: web, finalizers: [finalizers.netbird.io/tcproute]}\nspec: {parentRefs: [{name: private}], " + toWeb + "}")[0]
	r.start(gatewayFlag)
	r.one(nb.Records, `"type":"AAAA"`, "fd00:96::")
	r.AwaitObject(route, func() error {
		status, _ := route.Object["status"].(map[string]any)
		return harness.Want(len(nb.Object(status).Objects("parents")) == 1 && len(route.GetFinalizers()) == 0, "it is %v", route)
	})
}

func TestTheAPIKeyIsCopiedOnlyToAllowedNamespaces(t *testing.T) {
	r := newRig(t)
	tenant := &rig{Env: r.In(r.NewNamespace())}
	const spec = "clusterName: prod, serviceAccountName: proxy"
	tenant.put("ClusterProxy/prod", spec)
	r.put("ClusterProxy/prod", spec)
	m := r.start()
	r.runPods("clusterproxy-prod")
	r.ready("ClusterProxy/prod")
	secret := &corev1.Secret{ObjectMeta: named("clusterproxy-prod")}
	r.Get(secret)
	assert.Equal(t, nb.Token, string(secret.Data["api-key"]))
	r.one(nb.SetupKeys, `"name":"clusterproxy-`, `"allow_extra_dns_labels":true`)
	tenant.await("ClusterProxy/prod", "Ready", "NamespaceNotAllowed")
	assert.Empty(t, tenant.list("Secret"))

	m.Stop()
	m = r.start("--netbird-api-key-namespaces=" + tenant.Namespace)
	tenant.get("Secret/clusterproxy-prod")
	m.Stop()
	r.start()
	tenant.awaitGone("Secret/clusterproxy-prod")
}

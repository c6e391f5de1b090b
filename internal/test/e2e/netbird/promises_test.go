package netbird_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

func TestDriftIsRepairedAndASteadyStateWritesNothing(t *testing.T) { driftAndRepair(t, newRig(t)) }

func driftAndRepair(t *testing.T, r *rig) {
	r.putEverything()
	m := r.start(gatewayFlag, driftFlag)
	r.awaitEverything()
	r.await("Gateway/public", "Programmed", "True")
	r.steady(50)
	m.Stop()
	m = r.start(gatewayFlag, driftFlag)
	r.steady(50)
	require.Empty(t, slices.DeleteFunc(m.Writes(), func(write string) bool { return strings.Contains(write, "/events") }), "writes to the cluster after a restart")

	id := func(kind nb.Kind, words ...string) string { return r.one(kind, words...).Text("id") }
	laptops, record := id(nb.Groups, "Laptops"), r.one(nb.Records)
	check := r.remote.Add(nb.PostureChecks, nb.Object{"name": "recent", "checks": nb.Object{"nb_version_check": nb.Object{"min_version": "0.70.0"}}})
	r.remote.Change(nb.Groups, laptops, nb.Object{"name": "Renamed", "resources": []nb.Object{{"id": "res0", "type": "host"}}})
	r.remote.Change(nb.SetupKeys, id(nb.SetupKeys, "laptops"), nb.Object{"auto_groups": []string{}})
	r.remote.Change(nb.Policies, id(nb.Policies, "Office TCP"), nb.Object{"enabled": false, "source_posture_checks": []string{check}})
	r.remote.Change(nb.Resources, id(nb.Resources, "svc.cluster.local"), nb.Object{"address": "other.test"})
	r.remote.Change(nb.Records, record.Text("id"), nb.Object{"content": "192.0.2.99"})
	r.remote.Change(nb.Services, id(nb.Services), nb.Object{"enabled": false, "pass_host_header": true, "auth": nb.Object{"password_auth": nb.Object{"enabled": true, "password": "hunter2"}}})
	for _, router := range r.remote.All(nb.Routers) {
		r.remote.Change(nb.Routers, router.Text("id"), nb.Object{"peer_groups": []string{laptops}})
	}
	r.remote.Remove(nb.Policies, id(nb.Policies, "Office UDP"))

	r.one(nb.Groups, "Laptops", "res0")
	// A group that has a resource cannot be deleted.
	r.remote.Change(nb.Groups, laptops, nb.Object{"resources": nil})
	r.one(nb.SetupKeys, `"`+laptops+`"`)
	r.one(nb.Policies, "Office TCP", `"enabled":true,"id"`, check)
	r.one(nb.Resources, "svc.cluster.local")
	r.one(nb.Records, record.Text("content"))
	r.one(nb.Services, `"enabled":true,"id"`, "hunter2", `"pass_host_header":true`)
	r.one(nb.Routers, `"`+id(nb.Groups, "networkrouter")+`"`)
	r.one(nb.Routers, `"`+id(nb.Groups, `"kubernetes"`)+`"`)
	r.awaitCounts(everythingCounts)

	for _, network := range r.remote.All(nb.Networks) {
		r.remote.Remove(nb.Networks, network.Text("id"))
	}
	r.awaitCounts(everythingCounts)
	r.one(nb.Services, `"`+id(nb.Resources, "/32")+`"`, "password_auth")
}

func TestARepairedGroupKeepsItsPeers(t *testing.T) {
	r := newStandInRig(t)
	r.start(driftFlag)
	r.put("Group/laptops", "name: Laptops")
	peer := r.remote.Add(nb.Peers, nb.Object{"name": "laptop"})
	r.remote.Change(nb.Groups, text(r.ready("Group/laptops"), "status", "groupID"), nb.Object{"name": "Renamed", "peers": []string{peer}})
	r.one(nb.Groups, "Laptops", peer)
}

func TestARoutingPeerIsPutBackInItsGroup(t *testing.T) { peersArePutBack(t, newStandInRig(t)) }

func peersArePutBack(t *testing.T, r *rig) {
	r.put("NetworkRouter/edge", routerSpec)
	r.put("NBRoutingPeer/router", "")
	m := r.start(driftFlag)
	for id, c := range map[string]struct{ group, deployment string }{
		"NetworkRouter/edge": {"networkrouter", "networkrouter-edge"}, "NBRoutingPeer/router": {`"kubernetes"`, "router"},
	} {
		add := func(name string) string { return r.remote.Add(nb.Peers, nb.Object{"name": name}) }
		running, ended, laptop, visitor := add(c.deployment+"-5d9c-aaaaa"), add(c.deployment+"-5d9c-bbbbb"), add("laptop"), add("visitor")
		add(c.deployment + "-5d9c-never-a-member")
		group := r.one(nb.Groups, c.group).Text("id")
		r.remote.Change(nb.Groups, group, nb.Object{"peers": []string{running, ended, laptop}})
		object := r.object(id)
		awaitRecord := func(want int) {
			r.AwaitObject(object, func() error {
				record := fmt.Sprint(object.GetAnnotations())
				return harness.Want(strings.Count(record, `"peer/`) == want, "its record is %s", record)
			})
		}
		awaitRecord(2)

		m.Stop()
		r.remote.Remove(nb.Peers, ended)
		r.remote.Change(nb.Groups, group, nb.Object{"peers": []string{visitor}})
		m = r.start(driftFlag)
		assert.ElementsMatch(t, []string{running, visitor}, r.one(nb.Groups, c.group, `"`+running+`"`).Texts("peers"), id)
		awaitRecord(1)
	}
	r.steady(20)
}

// identity is the same when a call is tried again.
func identity(call nb.Call) string {
	var body struct{ Name string }
	_ = json.Unmarshal(call.Body, &body)
	if call.Kind == nb.SetupKeys && call.Method == http.MethodDelete {
		return "" // Each lost key adds a call.
	}
	return call.Method + call.URL + body.Name
}

func TestEachCallFailsOnceWithNoDuplicateAndNoLeak(t *testing.T) {
	for name, c := range map[string]struct {
		reads bool
		fault nb.Fault
	}{
		"writes, before the effect": {false, nb.Fault{Status: http.StatusInternalServerError}},
		"writes, after the effect":  {false, nb.Fault{Status: http.StatusBadGateway, AfterEffect: true}},
		// A status that the client does not hide by trying again.
		"reads": {true, nb.Fault{Status: http.StatusUnauthorized}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			failEach := func() {
				failed := map[string]bool{}
				r.remote.Inject(func(call nb.Call) nb.Fault {
					if (call.Method == http.MethodGet) != c.reads || failed[identity(call)] {
						return nb.Fault{}
					}
					failed[identity(call)] = true
					return c.fault
				})
			}
			failEach()
			r.putEverything()
			r.start(gatewayFlag, driftFlag)
			r.awaitEverything()
			failEach()
			r.removeAll(everything)
		})
	}
}

func TestALostCreateIsFoundByTheDeletionAfterARestart(t *testing.T) {
	r := newRig(t)
	for _, kind := range []nb.Kind{nb.Groups, nb.SetupKeys, nb.Networks, nb.Routers, nb.Resources, nb.Policies, nb.Records, nb.Services} {
		// Creates of this kind take effect and go unanswered, and what they made cannot be read.
		lost := false
		r.remote.Inject(func(call nb.Call) nb.Fault {
			if call.Kind == kind && (lost || call.Method == http.MethodPost) {
				lost = true
				return nb.Fault{Status: http.StatusBadGateway, AfterEffect: true}
			}
			return nb.Fault{}
		})
		before := len(r.remote.All(kind))
		r.putEverything()
		m := r.start(gatewayFlag)
		r.Await("a lost create of "+string(kind), func() error { return harness.Want(len(r.remote.All(kind)) > before, "there is none") })
		m.Stop()
		r.remote.Inject(nil)
		for _, id := range everything {
			object := r.object(id)
			object.SetNamespace(r.Namespace)
			_ = r.Client.Delete(t.Context(), object)
		}
		m = r.start(gatewayFlag)
		r.removeAll(everything)
		r.awaitGone("GatewayClass/netbird-public")
		m.Stop()
	}
}

func TestDeletingInAnyOrderLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.start(gatewayFlag)
	for seed := range uint64(3) {
		r.putEverything()
		r.awaitEverything()
		order := slices.Clone(everything)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		t.Log(order)
		for _, id := range order {
			object := r.get(id)
			r.Delete(object)
			// These two wait for what uses them, and the router is made again.
			if id != "NBGroup/staff" && id != "GatewayClass/netbird-public" && id != "NBRoutingPeer/router" {
				r.AwaitGone(object)
			}
		}
		r.removeAll(order)
		r.awaitGone("GatewayClass/netbird-public")
	}
}

func TestARefusedTokenShowsInReadyAndAnEvent(t *testing.T) {
	r := newRig(t)
	r.start("--netbird-api-key=nbp_wrong")
	for _, id := range []string{"Group/staff", "NBGroup/staff"} {
		r.AwaitWarning(r.put(id, "name: Staff"), "TokenRefused")
		r.await(id, "Ready", "TokenRefused")
	}
}

func TestADeletedTokenLosesAndLeaksNothing(t *testing.T) {
	r := newRig(t)
	r.put("Group/kept", "name: Kept")
	r.put("Group/deleted", "name: Deleted")
	m := r.start(driftFlag)
	id := text(r.ready("Group/kept"), "status", "groupID")
	r.ready("Group/deleted")

	r.remote.SetTokenDeleted(true)
	assert.Equal(t, id, text(r.await("Group/kept", "Ready", "TokenRefused"), "status", "groupID"))
	r.remove("Group/deleted")
	calls := len(r.remote.Calls())
	r.Await("more calls", func() error { return harness.Want(len(r.remote.Calls()) > calls+6, "there are too few") })
	assert.NotEmpty(t, r.get("Group/deleted").GetFinalizers())
	assert.NotContains(t, fmt.Sprint(r.get("Group/kept"), m.Log()), nb.Hash(nb.Token))

	r.remote.SetTokenDeleted(false)
	r.awaitGone("Group/deleted")
	assert.Equal(t, id, text(r.ready("Group/kept"), "status", "groupID"))
	r.awaitCounts(counts{nb.Groups: 1})
}

func TestTheOperatorsObjectsAreTakenOverInPlace(t *testing.T) {
	r := newRig(t)
	group := r.remote.Add(nb.Groups, nb.Object{"name": "kubernetes"})
	webGroup := r.remote.Add(nb.Groups, nb.Object{"name": "Web"})
	laptops := r.remote.Add(nb.Groups, nb.Object{"name": "Laptops"})
	network := r.remote.Add(nb.Networks, nb.Object{"name": "kubernetes", "description": "Created by kubernetes-operator"})
	keyID := r.remote.Add(nb.SetupKeys, nb.Object{"name": "kubernetes", "type": "reusable", "key": "0A1B2C3D-0000-4000-8000-000000000000", "state": "valid", "auto_groups": []string{group}})
	key := r.one(nb.SetupKeys).Text("key")
	router := r.remote.Add(nb.Routers, nb.Object{"parent": network, "peer_groups": []string{group}, "metric": 9999, "masquerade": true, "enabled": true})
	address, generated := "web."+r.Namespace+".svc.cluster.local", "office-"+r.Namespace+"-web"
	resource := r.remote.Add(nb.Resources, nb.Object{"parent": network, "name": r.Namespace + "-web", "address": address, "type": "domain", "enabled": true, "groups": []string{webGroup}})
	policy := r.remote.Add(nb.Policies, nb.Object{"name": "Office TCP", "enabled": true, "rules": []nb.Object{{
		"enabled": true, "action": "accept", "protocol": "tcp", "bidirectional": true, "sources": []string{laptops}, "destinations": []string{webGroup}, "ports": []string{"80"},
	}}})

	const cleanup = "finalizers: [netbird.io/cleanup]"
	ownedBy := func(id string) string {
		owner := r.get(id)
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
	}
	r.put("NBRoutingPeer/router", "", cleanup)
	r.put("NBGroup/router", "name: kubernetes", ownedBy("NBRoutingPeer/router"), "finalizers: [netbird.io/group-cleanup, netbird.io/routing-peer-cleanup]")
	r.put("Secret/router", "setupKey: "+key, ownedBy("NBRoutingPeer/router"))
	r.put("Service/web", "ports: [{port: 80}]", cleanup,
		`annotations: {netbird.io/expose: "", netbird.io/groups: Web, netbird.io/policy: office, netbird.io/policy-source-groups: Laptops, netbird.io/policy-name: "office:Office"}`)
	uid := r.put("NBResource/web", fmt.Sprintf("name: $NAMESPACE-web, networkID: %s, address: %s, groups: [Web], policyName: office, tcpPorts: [80], policySourceGroups: [Laptops], policyFriendlyName: {office: Office}", network, address), cleanup).GetUID()
	r.put("NBGroup/web", "name: Web", ownedBy("NBResource/web"), "finalizers: [netbird.io/group-cleanup, netbird.io/resource-cleanup]")
	r.put("NBPolicy/"+generated, "name: Office, sourceGroups: [Laptops]", cleanup, "annotations: {netbird.io/generated-by: $NAMESPACE/web}")
	r.put("Group/laptops", "name: Laptops", "finalizers: [finalizers.netbird.io/group]")
	for id, status := range map[string]map[string]any{
		"NBRoutingPeer/router": {"networkID": network, "setupKeyID": keyID, "routerID": router}, "NBGroup/router": {"groupID": group}, "NBGroup/web": {"groupID": webGroup},
		"NBResource/web": {"networkResourceID": resource, "groups": []any{webGroup}}, "NBPolicy/" + generated: {"tcpPolicyID": policy}, "Group/laptops": {"groupID": laptops},
	} {
		r.setStatus(id, status)
	}

	r.start("--allow-automatic-policy-creation", driftFlag)
	for _, id := range []string{"NBRoutingPeer/router", "NBResource/web", "NBPolicy/" + generated, "Group/laptops"} {
		r.ready(id)
	}
	service := r.object("Service/web")
	r.AwaitObject(service, func() error { return harness.Want(len(service.GetFinalizers()) == 0, "it has a finalizer") })
	r.steady(20)
	assert.Empty(t, r.remote.Writes())
	assert.Equal(t, uid, r.get("NBResource/web").GetUID())

	r.remove("Service/web", "Group/laptops")
	r.awaitGone("NBResource/web", "NBGroup/web", "NBPolicy/"+generated, "Group/laptops")
	r.remove("NBRoutingPeer/router")
	r.awaitGone("NBRoutingPeer/router", "NBGroup/router")
	// The operator may have found these three by name.
	r.awaitCounts(counts{nb.Groups: 2, nb.Networks: 1})
}

// Package netbird_test runs the netbird suite against a real API server and a stand-in for NetBird, or NetBird itself.
// Its tests do not run in parallel, since every manager sees every NBPolicy and GatewayClass.
package netbird_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

const (
	gatewayFlag = "--gateway-api-enabled"
	driftFlag   = "--drift-period=300ms"
	quiet       = 700 * time.Millisecond
)

var ourCRDs = controlplane.RepoPath("config/crd/netbird.io")

func gatewayCRDs(channel string, plurals ...string) (files []string) {
	dir, err := gatewayapi.CRDs(channel)
	if err != nil {
		log.Fatal(err)
	}
	for _, plural := range append(plurals, "gatewayclasses", "gateways", "httproutes", "referencegrants") {
		files = append(files, filepath.Join(dir, "gateway.networking.k8s.io_"+plural+".yaml"))
	}
	return files
}

func TestMain(m *testing.M) {
	harness.Main(m, controlplane.Options{CRDs: append(gatewayCRDs("standard", "tcproutes"), ourCRDs), Controllers: []string{"garbagecollector"}})
}

var apiVersions = map[string]string{
	"NBSetupKey": "netbird.io/v1", "NBGroup": "netbird.io/v1", "NBRoutingPeer": "netbird.io/v1", "NBResource": "netbird.io/v1", "NBPolicy": "netbird.io/v1",
	"Group": "netbird.io/v1alpha1", "SetupKey": "netbird.io/v1alpha1", "NetworkRouter": "netbird.io/v1alpha1", "NetworkResource": "netbird.io/v1alpha1",
	"NetworkEgress": "netbird.io/v1alpha1", "ClusterProxy": "netbird.io/v1alpha1", "SidecarProfile": "netbird.io/v1alpha1",
	"GatewayClass": "gateway.networking.k8s.io/v1", "Gateway": "gateway.networking.k8s.io/v1", "HTTPRoute": "gateway.networking.k8s.io/v1",
	"TCPRoute": "gateway.networking.k8s.io/v1", "ReferenceGrant": "gateway.networking.k8s.io/v1beta1",
	"Service": "v1", "ConfigMap": "v1", "Secret": "v1", "Deployment": "apps/v1", "PodDisruptionBudget": "policy/v1",
}

// rig is a namespace and a NetBird account. Its objects are named "Kind/name".
type rig struct {
	*harness.Env
	remote   *nb.Server
	zone     string
	managers []*harness.Manager
}

func newRig(t *testing.T) *rig { return rigOn(harness.New(t)) }

// newStandInRig is for a test that needs what no call to a real server brings about, such as peers.
func newStandInRig(t *testing.T) *rig { return rigWith(harness.New(t), nb.Start()) }

// rigOn uses the real server at NETBIRD_URL, if that is set.
func rigOn(e *harness.Env) *rig {
	url := os.Getenv("NETBIRD_URL")
	if url == "" {
		return rigWith(e, nb.Start())
	}
	remote, err := nb.StartBeside(url, os.Getenv("NETBIRD_TOKEN"))
	require.NoError(e.T, err)
	return rigWith(e, remote)
}

func rigWith(e *harness.Env, remote *nb.Server) *rig {
	r := &rig{Env: e, remote: remote}
	r.zone = r.remote.AddZone("Company", "company.test")
	e.T.Cleanup(func() {
		r.remote.Close()
		for _, difference := range r.remote.Differences() {
			e.T.Error(difference)
		}
		r.checkNoKeyLeaked()
		for _, kind := range []string{"NBPolicy", "GatewayClass"} {
			for _, object := range r.list(kind) {
				_ = e.Client.Patch(context.Background(), &object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
				_ = e.Client.Delete(context.Background(), &object)
			}
		}
	})
	return r
}

func (r *rig) start(flags ...string) *harness.Manager {
	r.T.Helper()
	all := []string{"--suites=netbird", "--netbird-management-url=" + r.remote.URL, "--netbird-rate-limit=100000"}
	for flag, value := range map[string]string{"--netbird-api-key": nb.Token, "--enable-webhooks": "false"} {
		if !strings.Contains(strings.Join(flags, " "), flag+"=") {
			all = append(all, flag+"="+value)
		}
	}
	m := r.StartManager(append(all, flags...)...)
	r.managers = append(r.managers, m)
	return m
}

// checkNoKeyLeaked ends every test.
func (r *rig) checkNoKeyLeaked() {
	var events corev1.EventList
	require.NoError(r.T, r.Client.List(context.Background(), &events))
	seen := []any{events}
	for kind, version := range apiVersions {
		// A cluster with an older release's CRDs lacks some kinds.
		if _, err := r.Client.IsObjectNamespaced(r.object(kind)); meta.IsNoMatchError(err) {
			continue
		}
		if strings.HasPrefix(version, "netbird.io") || kind == "HTTPRoute" || kind == "Deployment" {
			seen = append(seen, r.list(kind))
		}
	}
	for _, m := range r.managers {
		seen = append(seen, m.Log())
	}
	text, err := json.Marshal(seen)
	require.NoError(r.T, err)
	for _, key := range append(r.remote.IssuedKeys(), "nbp_") {
		assert.False(r.T, strings.Contains(string(text), key), "a log, Event or object holds %s", key)
	}
}

func (r *rig) list(kind string) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersions[kind], "kind": kind + "List"}}
	require.NoError(r.T, r.Client.List(context.Background(), list, client.InNamespace(r.Namespace)))
	return list.Items
}

func (r *rig) object(id string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(id, "/")
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersions[kind], "kind": kind, "metadata": map[string]any{"name": name}}}
}

// put applies an object, given its spec and any other fields of its metadata in YAML's flow style.
func (r *rig) put(id, spec string, metadata ...string) *unstructured.Unstructured {
	r.T.Helper()
	kind, name, _ := strings.Cut(id, "/")
	field := map[bool]string{true: "stringData", false: "spec"}[kind == "Secret"]
	return r.Apply(fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n%s: {%s}", apiVersions[kind], kind, strings.Join(append(metadata, "name: "+name), ", "), field, spec))[0]
}

func (r *rig) get(id string) *unstructured.Unstructured {
	r.T.Helper()
	object := r.object(id)
	r.AwaitObject(object, func() error { return nil })
	return object
}

func (r *rig) remove(ids ...string) {
	r.T.Helper()
	for _, id := range ids {
		r.Delete(r.object(id))
	}
}

func (r *rig) awaitGone(ids ...string) {
	r.T.Helper()
	for _, id := range ids {
		r.AwaitGone(r.object(id))
	}
}

func (r *rig) setStatus(id string, status map[string]any) {
	r.T.Helper()
	object := r.object(id)
	r.UpdateStatus(object, func() { object.Object["status"] = status })
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// await waits for a condition, of the object or of any parent, whose status or else reason is as given.
func (r *rig) await(id, condition, want string) *unstructured.Unstructured {
	r.T.Helper()
	object := r.object(id)
	r.AwaitObject(object, func() error {
		status, _, _ := unstructured.NestedMap(object.Object, "status")
		for _, holder := range append(nb.Object(status).Objects("parents"), status) {
			for _, c := range holder.Objects("conditions") {
				if c["type"] == condition && (c["status"] == want || c["status"] == "False" && c["reason"] == want) {
					return nil
				}
			}
		}
		return fmt.Errorf("want %s %s; its status is %v", condition, want, status)
	})
	return object
}

func (r *rig) ready(id string) *unstructured.Unstructured {
	r.T.Helper()
	return r.await(id, "Ready", "True")
}

// runPods plays the Deployment controller.
func (r *rig) runPods(deployment string) {
	r.T.Helper()
	r.setStatus("Deployment/"+deployment, map[string]any{"observedGeneration": r.get("Deployment/" + deployment).GetGeneration(), "replicas": int64(3), "readyReplicas": int64(3)})
}

// one waits until exactly one remote object of a kind has all the words in its JSON.
func (r *rig) one(kind nb.Kind, words ...string) (found nb.Object) {
	r.T.Helper()
	r.Await(fmt.Sprintf("one of the %s to have %q", kind, words), func() error {
		all, matches := r.remote.All(kind), 0
	objects:
		for _, object := range all {
			spelled, _ := json.Marshal(object)
			for _, word := range words {
				if !strings.Contains(string(spelled), word) {
					continue objects
				}
			}
			found = object
			matches++
		}
		return harness.Want(matches == 1, "they are %v", all)
	})
	return found
}

type counts map[nb.Kind]int

// awaitCounts waits until the account holds just so many objects, beside the group All and the zones.
func (r *rig) awaitCounts(want counts) {
	r.T.Helper()
	r.Await("the account's objects", func() error {
		for _, kind := range []nb.Kind{nb.Groups, nb.SetupKeys, nb.Networks, nb.Routers, nb.Resources, nb.Policies, nb.Records, nb.Services} {
			all := r.remote.All(kind)
			if kind == nb.Groups {
				all = all[1:]
			}
			if len(all) != want[kind] {
				return fmt.Errorf("want %d %s; they are %v", want[kind], kind, all)
			}
		}
		return nil
	})
}

// steady checks that nothing is written, over at least as many reads.
func (r *rig) steady(reads int) {
	r.T.Helper()
	calls, writes := len(r.remote.Calls()), len(r.remote.Writes())
	r.Await("more reads", func() error { return harness.Want(len(r.remote.Calls()) >= calls+reads, "there are too few") })
	r.Consistently("no write to NetBird", quiet, func() error {
		return harness.Want(len(r.remote.Writes()) == writes, "it got %v", r.remote.Writes()[writes:])
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

const (
	webPorts   = `ports: [{name: http, port: 80}, {name: dns, port: 53, protocol: UDP}]`
	routerSpec = `dnsZoneRef: {name: Company}`
	controller = `controllerName: gateway.netbird.io/controller`
	listener   = `listeners: [{name: edge, port: 1, protocol: gateway.netbird.io/NetworkRouter}]`
	hostname   = "shop" + nb.ProxyDomain
	toWeb      = `rules: [{backendRefs: [{name: web, port: 80}]}]`
	publicSpec = `parentRefs: [{name: public}], hostnames: [` + hostname + `], ` + toWeb
)

func (r *rig) putGateways() {
	r.put("NetworkRouter/edge", routerSpec)
	for _, name := range []string{"public", "private"} {
		r.put("GatewayClass/netbird-"+name, controller)
		r.put("Gateway/"+name, "gatewayClassName: netbird-"+name+", "+listener)
	}
}

// everything uses each remote kind, from both halves of the API.
var (
	everything       = []string{"NBGroup/staff", "NBPolicy/office", "Service/web", "NBRoutingPeer/router", "Group/laptops", "SetupKey/laptops", "NetworkRouter/edge", "Gateway/public", "Gateway/private", "HTTPRoute/shop", "GatewayClass/netbird-public"}
	everythingCounts = counts{nb.Groups: 5, nb.SetupKeys: 3, nb.Networks: 2, nb.Routers: 2, nb.Resources: 2, nb.Policies: 2, nb.Records: 1, nb.Services: 1}
)

func (r *rig) putEverything() {
	r.put("NBGroup/staff", "name: Staff")
	r.put("NBPolicy/office", "name: Office, sourceGroups: [Staff]")
	r.put("Service/web", webPorts, `annotations: {netbird.io/expose: "true", netbird.io/policy: office}`)
	r.put("Group/laptops", "name: Laptops")
	r.put("SetupKey/laptops", "name: laptops, ephemeral: false, autoGroups: [{localRef: {name: laptops}}]")
	r.putGateways()
	r.put("HTTPRoute/shop", publicSpec)
}

func (r *rig) awaitEverything() {
	r.T.Helper()
	r.runPods("networkrouter-edge")
	for _, id := range []string{"NBGroup/staff", "NBResource/web", "NBPolicy/office", "NBRoutingPeer/router", "SetupKey/laptops", "NetworkRouter/edge", "NetworkResource/web", "HTTPRoute/shop"} {
		r.ready(id)
	}
	r.awaitCounts(everythingCounts)
}

// removeAll deletes objects in order, and checks that nothing is left. The shared router goes once nothing would make it again.
func (r *rig) removeAll(ids []string) {
	r.T.Helper()
	for _, id := range append(ids[:len(ids):len(ids)], "NBRoutingPeer/router") {
		object := r.object(id)
		object.SetNamespace(r.Namespace)
		require.NoError(r.T, client.IgnoreNotFound(r.Client.Delete(r.T.Context(), object)))
	}
	r.Await("every object to go", func() error {
		for _, kind := range []string{"NBRoutingPeer", "NBGroup", "NBResource", "NBPolicy", "Group", "SetupKey", "NetworkRouter", "NetworkResource", "Gateway", "HTTPRoute", "Service"} {
			if left := r.list(kind); len(left) > 0 {
				if kind == "NBRoutingPeer" {
					_ = r.Client.Delete(r.T.Context(), &left[0])
				}
				return fmt.Errorf("%v is left", left[0].Object)
			}
		}
		return nil
	})
	r.awaitCounts(nil)
}

package ingress

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const shopURL = "http://shop.test/"

var (
	fromOwner = traffic.From("web")
	fromOther = traffic.From("other")
)

// tenants is two namespaces. The other's Ingress, which names old.test, would win any comparison of ages.
type tenants struct {
	*harness.Env
	owner, other *harness.Env
	old          *netv1.Ingress
}

func newTenants(e *harness.Env) *tenants {
	first, second := e.NewNamespace(), e.NewNamespace()
	s := &tenants{Env: e, other: e.In(min(first, second)), owner: e.In(max(first, second))}
	s.owner.Backend("web")
	s.other.Backend("other")
	s.old = harness.Ingress("old", "old.test", "/", "other")
	s.other.Create(s.old)
	return s
}

func (s *tenants) openShop() *netv1.Ingress {
	shop := harness.Ingress("shop", "shop.test", "/", "web")
	s.owner.Create(shop)
	return shop
}

// nameShop edits the older Ingress to name the owner's host. The host seen.test shows when a replica has the edit.
func (s *tenants) nameShop() {
	s.other.Update(s.old, func() {
		s.old.Spec.Rules = slices.Concat(harness.Ingress("", "shop.test", "/", "other").Spec.Rules, harness.Ingress("", "seen.test", "/", "other").Spec.Rules)
	})
}

func (s *tenants) awaitStored(text string) {
	s.Await("the Leases to say "+text, func() error {
		leases := &coordinationv1.LeaseList{}
		require.NoError(s.T, s.Client.List(s.T.Context(), leases, client.InNamespace(s.Namespace)))
		stored := ""
		for _, lease := range leases.Items {
			stored += lease.Annotations["signalbox.dev/host-owners"]
		}
		return harness.Want(strings.Contains(stored, text), "they say %q", stored)
	})
}

func TestAnOlderIngressTakesNoHostByAnEdit(t *testing.T) {
	s := newTenants(parallel(t))
	replicas := []*harness.Manager{s.StartManager("--leader-elect"), s.StartManager("--leader-elect")}
	s.openShop()
	for _, m := range replicas {
		m.Await(shopURL, fromOwner)
	}

	s.other.Update(s.old, func() { s.old.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{"shop.test"}}} })
	s.other.AwaitWarning(s.old, "HostTaken", "belongs to namespace "+s.owner.Namespace)
	s.nameShop()
	s.awaitStored("shop.test " + s.owner.Namespace + "\n")
	for _, m := range append(replicas, s.StartManager("--leader-elect")) {
		m.Await("http://seen.test/", fromOther)
		m.Expect(shopURL, fromOwner)
	}
}

func TestAHostOutlastsAnEditWhileNoReplicaRuns(t *testing.T) {
	s := newTenants(parallel(t))
	m := s.StartManager()
	s.openShop()
	m.Await(shopURL, fromOwner)
	m.Stop()

	s.nameShop()
	m = s.StartManager()
	m.Expect("http://seen.test/", fromOther)
	m.Expect(shopURL, fromOwner)
}

func TestAHostIsHeldWhileItsIngressIsReplaced(t *testing.T) {
	s := newTenants(parallel(t))
	shop := s.openShop()
	m := s.StartManager()
	s.nameShop()
	s.other.Create(harness.Ingress("wide", "*.test", "/", "other"), harness.Ingress("every", "", "/", "other"))
	m.Await("http://any.test/", fromOther)
	m.Await("http://elsewhere/", fromOther)

	s.owner.Delete(shop)
	s.other.AwaitWarning(s.old, "HostTaken", "--host-hold")
	m.Expect(shopURL, notFound)
	m.Stop()
	m = s.StartManager()
	m.Expect(shopURL, notFound)

	s.openShop()
	m.Await(shopURL, fromOwner)
}

func TestAHostIsFreeOnEveryReplicaAfterItsHold(t *testing.T) {
	s := newTenants(parallel(t))
	shop := s.openShop()
	flags := []string{"--leader-elect", "--host-hold=1s"}
	replicas := []*harness.Manager{s.StartManager(flags...), s.StartManager(flags...)}
	s.nameShop()
	s.owner.Delete(shop)
	for _, m := range replicas {
		m.Await(shopURL, fromOther)
	}
	s.owner.AwaitWarning(s.openShop(), "HostTaken")
	s.awaitStored("shop.test " + s.other.Namespace + "\n")
}

func TestTheAdministratorHandsAHostOver(t *testing.T) {
	s := newTenants(parallel(t))
	shop := s.openShop()
	m := s.StartManager()
	s.nameShop()
	m.Stop()

	m = s.StartManager("--host-owners=shop.test=" + s.other.Namespace)
	m.Expect(shopURL, fromOther)
	s.owner.AwaitWarning(shop, "HostTaken", "as --host-owners says")
	m.Stop()
	s.StartManager().Expect(shopURL, fromOther)
}

// leaseFaults fails the calls for Leases with the methods that are switched on.
type leaseFaults struct {
	http.RoundTripper
	reads, writes *atomic.Bool
}

func (f leaseFaults) RoundTrip(request *http.Request) (*http.Response, error) {
	fails := f.writes
	if request.Method == http.MethodGet {
		fails = f.reads
	}
	if strings.Contains(request.URL.Path, "/leases") && fails.Load() {
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: request}, nil
	}
	return f.RoundTripper.RoundTrip(request)
}

func (s *tenants) launchWithFaults(reads, writes *atomic.Bool) *harness.Manager {
	config := s.Credentials(s.Roles()...)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return leaseFaults{next, reads, writes} })
	return s.LaunchManager(config)
}

func TestReplicasThatDecidedApartFollowWhatIsStored(t *testing.T) {
	s := newTenants(parallel(t))
	var never, firstFails, secondFails atomic.Bool
	firstFails.Store(true)
	secondFails.Store(true)
	first := s.launchWithFaults(&never, &firstFails)
	first.AwaitReady()
	s.openShop()
	// The route waits for no write.
	first.Await(shopURL, fromOwner)
	s.nameShop()
	second := s.launchWithFaults(&never, &secondFails)
	second.AwaitReady()
	second.Expect(shopURL, fromOther)

	firstFails.Store(false)
	second.Await(shopURL, fromOwner)
	first.Expect(shopURL, fromOwner)
}

func TestAReplicaServesNothingBeforeItHasReadTheOwners(t *testing.T) {
	s := newTenants(parallel(t))
	s.openShop()
	s.StartManager().Stop()
	s.nameShop()

	var never, readsFail atomic.Bool
	readsFail.Store(true)
	m := s.launchWithFaults(&readsFail, &never)
	s.Consistently("no route", time.Second, func() error {
		response, err := m.Do(t.Context(), shopURL)
		return harness.Want(m.Ready() != nil && (err != nil || response.Status != http.StatusOK), "it serves")
	})
	readsFail.Store(false)
	m.AwaitReady()
	m.Expect(shopURL, fromOwner)
}

func TestACertificateOrASolverAloneOwnsNoHost(t *testing.T) {
	s := newTenants(parallel(t))
	const challenge = ".well-known/acme-challenge/token"
	s.other.Update(s.old, func() { s.old.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{"shop.test"}}} })
	solver := harness.Ingress("solver", "shop.test", "/"+challenge, "other")
	solver.Spec.IngressClassName = new("nginx")
	s.other.Create(solver)
	m := s.StartManager("--ingress-class=signalbox,nginx")
	m.Expect(shopURL+challenge, fromOther)

	s.openShop()
	m.Await(shopURL, fromOwner)
	m.Expect(shopURL+challenge, fromOwner)
	s.other.AwaitWarning(solver, "HostTaken")
}

func TestADefaultBackendTakesNoRequestOfAnotherNamespacesHost(t *testing.T) {
	for _, class := range []string{"signalbox", "kong", "nginx"} {
		t.Run(class, func(t *testing.T) {
			s := newTenants(parallel(t))
			cart, rest := harness.Ingress("cart", "shop.test", "/cart", "web"), harness.Ingress("rest", "", "/", "other")
			rest.Spec.DefaultBackend, rest.Spec.Rules = &rest.Spec.Rules[0].HTTP.Paths[0].Backend, nil
			cart.Spec.IngressClassName, rest.Spec.IngressClassName = &class, &class
			s.other.Create(rest)
			s.owner.Create(cart)
			m := s.StartManager("--ingress-class=" + class)
			m.Expect("http://free.test/", fromOther)
			m.Expect(shopURL+"cart", fromOwner)
			m.Expect(shopURL+"account", notFound)
		})
	}
}

func TestACertificateIsWarnedBeforeItsSolverIsRefused(t *testing.T) {
	t.Parallel()
	s := newTenants(harness.NewIsolated(t, controlplane.Options{}))
	require.NoError(t, s.ControlPlane.InstallCRDs(t.Context(), "testdata/cert-manager.yaml"))
	m := s.StartManager()
	objects := s.other.Apply(`
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: acme}
spec: {acme: {solvers: [{http01: {ingress: {ingressClassName: signalbox}}}]}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec: {secretName: shop, dnsNames: [shop.test], issuerRef: {name: acme}}
`)
	certificate := objects[1]
	s.openShop()
	m.Await(shopURL, fromOwner)
	event := s.other.AwaitWarning(certificate, "SolverNotTrusted", "cannot issue or renew")
	assert.Contains(t, event.Message, "move the Certificate to namespace "+s.owner.Namespace)
}

func TestCheckOnAClusterFollowsTheStoredOwners(t *testing.T) {
	s := newTenants(parallel(t))
	s.openShop()
	s.StartManager().Stop()
	s.nameShop()

	var output strings.Builder
	check := inspect.CheckCommand()
	check.SetOut(&output)
	check.SetErr(io.Discard)
	check.SetArgs([]string{
		"--kubeconfig=" + s.ControlPlane.Kubeconfig, "--suites=ingress", "--runtime-namespace=" + s.Namespace,
		"--watch-namespace=" + s.owner.Namespace + "," + s.other.Namespace,
	})
	require.Error(t, check.ExecuteContext(t.Context()))
	assert.Contains(t, output.String(), "host shop.test belongs to namespace "+s.owner.Namespace)
}

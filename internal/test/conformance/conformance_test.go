//go:build conformance

// Package conformance_test runs the Gateway API's own suite, unmodified, against
// bin/signalbox. `make conformance` builds what it needs and starts it.
package conformance_test

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/test/conformance/managerpod"
	"github.com/signalbox-dev/signalbox/internal/test/conformance/node"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
)

const className = "signalbox"

var profiles = []suite.ConformanceProfile{
	suite.GatewayHTTPConformanceProfile, suite.GatewayGRPCConformanceProfile, suite.GatewayTLSConformanceProfile,
	suite.GatewayTCPConformanceProfile, suite.GatewayUDPConformanceProfile,
}

func TestConformance(t *testing.T) {
	require.NotEmpty(t, os.Getenv("IN_NETWORK_NAMESPACE"), "run this with `make conformance`")
	plane, machine := startCluster(t)
	managerpod.Start(t, plane, machine, "gateway", "proxy", "--health-probe-bind-address=:8081", "--http-address=0", "--https-address=0", "--cluster-local-address=0")
	managerpod.Start(t, plane, machine, "gateway-services", "controllers", "--health-probe-bind-address=:8082")

	// The suite runs the tests of the features that the class's status claims.
	class := &gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: className}, Spec: gatewayv1.GatewayClassSpec{ControllerName: layout.Controller}}
	require.NoError(t, plane.Client.Create(t.Context(), class))
	require.Eventually(t, func() bool {
		return plane.Client.Get(t.Context(), client.ObjectKeyFromObject(class), class) == nil && len(class.Status.SupportedFeatures) > 0
	}, time.Minute, 100*time.Millisecond, "the GatewayClass's supportedFeatures")

	// Not t.Setenv, which would forbid the suite's parallel tests.
	require.NoError(t, os.Setenv("KUBECONFIG", plane.Kubeconfig))
	options := conformance.DefaultOptions(t)
	options.GatewayClassName, options.CleanupBaseResources = className, false
	options.ReportOutputPath = controlplane.RepoPath("bin/gateway-conformance.yaml")
	const home = "https://github.com/signalbox-dev/signalbox"
	options.Implementation.Organization, options.Implementation.Project = "signalbox-dev", "signalbox"
	options.Implementation.URL, options.Implementation.Contact = home, []string{home + "/issues"}
	options.UsableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: node.Pool.Addr().Next().String()}}
	options.UnusableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "203.0.113.1"}}
	for _, profile := range profiles {
		options.ConformanceProfiles = append(options.ConformanceProfiles, profile.Name)
	}
	var passed sync.Map
	options.Hook = func(t *testing.T, test suite.ConformanceTest, _ *suite.ConformanceTestSuite) {
		passed.Store(test.ShortName, !t.Failed() && !t.Skipped())
	}
	t.Cleanup(func() { summarize(t, &passed) })
	conformance.RunConformanceWithOptions(t, options)
}

// summarize counts every test of each profile, where the suite's report leaves out the unclaimed ones.
func summarize(t *testing.T, results *sync.Map) {
	for _, profile := range profiles {
		passed, total := map[bool]int{}, map[bool]int{}
		for _, test := range tests.ConformanceTests {
			if !profile.CoreFeatures.Union(profile.ExtendedFeatures).HasAll(test.Features...) {
				continue
			}
			core := profile.CoreFeatures.HasAll(test.Features...)
			total[core]++
			if result, started := results.Load(test.ShortName); result == true {
				passed[core]++
			} else if started {
				t.Errorf("%s: %s failed or was skipped", profile.Name, test.ShortName)
			}
		}
		fmt.Printf("%s: %d of %d core tests and %d of %d extended tests passed\n", profile.Name, passed[true], total[true], passed[false], total[false])
	}
}

func startCluster(t *testing.T) (*controlplane.ControlPlane, *node.Node) {
	// The standard channel lacks the field that the tests of retries use.
	crds, err := gatewayapi.CRDs("experimental")
	require.NoError(t, err)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{
		CRDs:        []string{crds},
		Controllers: []string{"deployment", "replicaset", "endpointslice", "garbagecollector", "namespace"},
		AddToScheme: []func(*runtime.Scheme) error{gatewayv1.Install},
	})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)

	machine, err := node.Start(t.Context(), node.Options{Client: kubernetes.NewForConfigOrDie(plane.Config), Dir: t.TempDir(), Programs: map[string]string{
		"signalbox":                              controlplane.RepoPath("bin/signalbox"),
		"registry.k8s.io/gateway-api/echo-basic": controlplane.RepoPath("bin/conformance/echo-basic"),
		"registry.k8s.io/coredns/coredns":        controlplane.RepoPath("bin/conformance/dns"),
	}})
	require.NoError(t, err)
	t.Cleanup(machine.Stop)
	require.NoError(t, plane.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: managerpod.Namespace}}))
	return plane, machine
}

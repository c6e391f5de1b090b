//go:build oracle

package oracle

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/convert"
	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

var conversionRounds = flag.Uint64("conversions", 2, "How many rounds of random hosts to convert.")

// convert applies what `signalbox convert` prints, and returns the Ingresses that it says will differ.
func (w *world) convert() (differing []string) {
	var out bytes.Buffer
	cmd := inspect.ConvertCommand()
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SilenceUsage = true
	cmd.SetArgs([]string{
		"-o=json", "--kubeconfig=" + w.ControlPlane.Kubeconfig, "--watch-namespace=" + w.Namespace, "--gateway-class=" + w.Namespace,
		"--ingress-class=nginx", "--configmap=" + w.Namespace + "/controller",
	})
	failure := cmd.ExecuteContext(w.T.Context())
	var result struct {
		Objects   []struct{ Object json.RawMessage }
		Ingresses []convert.Verdict
	}
	require.NoError(w.T, json.Unmarshal(out.Bytes(), &result), failure)
	w.Create(&gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}, Spec: gatewayv1.GatewayClassSpec{ControllerName: layout.Controller}})
	for _, printed := range result.Objects {
		w.Apply(string(printed.Object))
	}
	for _, verdict := range result.Ingresses {
		if len(verdict.Differences) > 0 {
			w.T.Log(verdict.Name, verdict.Differences)
			differing = append(differing, verdict.Name)
		}
	}
	return differing
}

func TestConvertedHostsAnswerAsTheirIngressesDo(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*conversionRounds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			settings := pick(g, randomSettings)
			w, hosts := newWorld(t), g.hosts(settings)
			nameIngresses(hosts)
			before := w.startSignalbox(settings, hosts)
			differing := w.convert()
			hosts = slices.DeleteFunc(hosts, func(h host) bool {
				return slices.ContainsFunc(h.ingresses, func(i ingress) bool { return slices.Contains(differing, i.name) })
			})
			require.Greater(t, len(hosts), hostsPerRound*9/10)
			// This manager sees no Ingress, and not their ConfigMap.
			m := w.StartManager("--suites=gateway", "--share-address-with="+w.Namespace)
			compared := w.compareProxies(before, newClient(t, m.HTTP, m.HTTPS), "-Ingress +HTTPRoute", settings, hosts)
			t.Logf("%d requests compared", compared)
		})
	}
}

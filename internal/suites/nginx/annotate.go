// Package nginx carries out ingress-nginx's annotations, in any class, and its
// defaults and ConfigMap in a class of its own.
package nginx

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Settings are the administrator's.
type Settings struct {
	// Passthrough allows ssl-passthrough.
	Passthrough bool
	// NoCatchAll forbids spec.defaultBackend, and NoExternalName the Services of that type.
	NoCatchAll, NoExternalName bool
	// ConfigMap is the controller's. Unless Named, it is the standard one, which need not exist.
	ConfigMap types.NamespacedName
	Named     bool
	LastSeen  *LastSeen

	// HealthCheckPath is answered with 200 for hosts that no rule names. It may be empty.
	HealthCheckPath string

	TCPServices, UDPServices types.NamespacedName
	// DefaultBackend is the Service for unmatched requests and error pages.
	DefaultBackend types.NamespacedName
	Trusted        tenancy.Trusted
}

// Inputs is what Annotate reads.
type Inputs struct {
	Settings   Settings
	Secrets    certs.Settings
	Class      class.Inputs
	Ingresses  read.Reader[netv1.Ingress]
	Services   read.Reader[corev1.Service]
	ConfigMaps read.Reader[corev1.ConfigMap]
	Certs      certs.Inputs
	Costly     costly.Inputs
}

type translation struct {
	*draft.Draft
	settings
	in      Inputs
	cluster *cluster
	// servers has the hosts that have a server-snippet.
	servers map[string]*serverSnippet
}

// Annotate changes a draft as its annotations, its hosts' snippets and its class's defaults say.
func (in Inputs) Annotate(d *draft.Draft) {
	in.Settings.refuseForbiddenBackends(d)
	in.inheritBackendTLS(d)
	keys, servers := ours(d.Annotations, d.Policy.Dialect), in.serverSnippets(d)
	in.refuseMisplacedGuards(d)
	if len(keys)+len(servers) == 0 && d.Policy.Dialect != routing.Nginx {
		return
	}
	t := &translation{Draft: d, in: in, cluster: in.clusterOf(d.Policy.Dialect), servers: servers}
	t.settings = t.cluster.defaults
	t.namespace, t.ingress = d.Namespace, d.Name
	t.addImplicitRoots()
	if !t.compileAhead() {
		return
	}
	t.declareVariables()
	t.read(keys)
	t.obeyCluster()
	t.noteDifferences()

	t.applyBalancing()
	if t.balancing.canary {
		for i := range t.Rules {
			t.applyBackend(&t.Rules[i], &t.backend)
		}
		t.applyCanary()
		return
	}
	t.applyPaths()
	t.applyClientAuth()
	t.applyHostTLS()
	t.applyLocations()
	t.applyPassthrough()
	t.applyHostNames()
}

// hosts lists the hosts of the rules, each once.
func (t *translation) hosts() []string {
	hosts := make([]string, len(t.Rules))
	for i := range t.Rules {
		hosts[i] = t.Rules[i].Host
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// secret reads a Secret that an annotation names. Its error suits certs.Explain.
func (t *translation) secret(name types.NamespacedName) (*corev1.Secret, error) {
	if err := t.in.Secrets.MayUse(t.Namespace, name); err != nil {
		return nil, err
	}
	return t.in.Certs.Secrets.Get(name.Namespace, name.Name)
}

// configMap yields, in order, the entries of a ConfigMap that an annotation names. It closes the routes if that cannot be read.
func (t *translation) configMap(annotation string, name types.NamespacedName, anyNamespace bool) iter.Seq2[string, string] {
	var object *corev1.ConfigMap
	err := errors.New("is in another namespace")
	if anyNamespace || name.Namespace == t.Namespace {
		object, err = t.in.ConfigMaps.Get(name.Namespace, name.Name)
	}
	if err == nil {
		return sortedEntries(object.Data)
	}
	finding := report.Refusef(ReasonInvalidAnnotation, field(annotation), "ConfigMap %s %v, so %s", name, err, routesClosed)
	if errors.Is(err, read.ErrNotFound) {
		finding = report.Refusef(ReasonConfigMapNotFound, field(annotation), "ConfigMap %s does not exist, so %s", name, routesClosed)
	}
	t.Close(finding.Fix("create it in this namespace, or correct the name"))
	return sortedEntries(nil)
}

func sortedEntries(data map[string]string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if !yield(key, data[key]) {
				return
			}
		}
	}
}

package nginx

import (
	"errors"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Prefix starts the name of each of ingress-nginx's annotations.
const Prefix = annotation.Prefix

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
	annotation.Settings
	in      Inputs
	cluster *configmap.Config
	// servers has the hosts that have a server-snippet.
	servers map[string]*serverSnippet
}

// Annotate changes a draft as its annotations, its hosts' snippets and its class's defaults say.
func (in Inputs) Annotate(d *draft.Draft) {
	in.Settings.refuseForbiddenBackends(d)
	in.inheritBackendTLS(d)
	keys := annotation.Keys(d.Annotations, d.Policy.Dialect)
	servers := in.serverSnippets(d)
	in.refuseMisplacedGuards(d)
	if len(keys)+len(servers) == 0 && d.Policy.Dialect != routing.Nginx {
		return
	}
	t := &translation{Draft: d, in: in, cluster: in.clusterOf(d.Policy.Dialect), servers: servers}
	t.translate(keys)
}

// translate takes the names of the annotations to read.
func (t *translation) translate(keys []string) {
	t.Settings = t.cluster.Defaults
	t.Variables.Namespace = t.Namespace
	t.Variables.Ingress = t.Name
	t.addImplicitRoots()
	if !t.compileAhead() {
		return
	}
	t.declareVariables()
	t.read(keys)
	t.obeyCluster()
	t.noteDifferences()

	t.applyBalancing()
	if t.Balancing.Canary {
		for i := range t.Rules {
			t.applyBackend(&t.Rules[i], &t.Backend)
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

// inNginxClass is true under ingress-nginx's defaults.
func (t *translation) inNginxClass() bool { return t.Policy.Dialect == routing.Nginx }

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
func (t *translation) configMap(key string, name types.NamespacedName) iter.Seq2[string, string] {
	object, err := t.in.ConfigMaps.Get(name.Namespace, name.Name)
	if err != nil {
		t.refuseConfigMap(key, name, err)
		return configmap.Entries(nil)
	}
	return configmap.Entries(object.Data)
}

// ownConfigMap is configMap for one that must be in the Ingress's namespace.
func (t *translation) ownConfigMap(key string, name types.NamespacedName) iter.Seq2[string, string] {
	if name.Namespace != t.Namespace {
		t.refuseConfigMap(key, name, errors.New("is in another namespace"))
		return configmap.Entries(nil)
	}
	return t.configMap(key, name)
}

func (t *translation) refuseConfigMap(key string, name types.NamespacedName, err error) {
	finding := report.Refusef(reason.InvalidAnnotation, annotation.Field(key), "ConfigMap %s %v, so %s", name, err, reason.RoutesClosed)
	if errors.Is(err, read.ErrNotFound) {
		finding = report.Refusef(reason.ConfigMapNotFound, annotation.Field(key), "ConfigMap %s does not exist, so %s", name, reason.RoutesClosed)
	}
	t.Close(finding.Fix("create it in this namespace, or correct the name"))
}

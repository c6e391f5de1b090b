package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
)

// convert takes the cluster's other controllers too, so as to serve nothing of theirs.
func convert(from *installation, others []*installation, all *objects) *settings {
	to := &settings{source: from.source, configMapNames: map[string]string{}}
	to.notes, to.needless = slices.Concat(all.notes, from.notes), from.needless
	to.convertClasses(from, others, all)
	to.classes = to.Values.SideBySideClasses
	for _, flag := range slices.Sorted(maps.Keys(from.flags)) {
		to.convertFlag(from, all, flag, from.flags[flag])
	}
	to.convertConfig(from, all)
	to.convertSharedSecrets(from, all)
	to.convertWorkload(from)
	to.convertServices(from)
	to.convertHostPorts(from)
	return to
}

func classOf(ingress *netv1.Ingress) string {
	return cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[class.Annotation])
}

// convertClasses adds the class of --ingress-class only if it is needed, since it may be another controller's.
func (to *settings) convertClasses(from *installation, others []*installation, all *objects) {
	v, annotated := &to.Values, from.flags.AnnotatedClass()
	v.SideBySideClasses = slices.Clone(from.classes)
	inUse := slices.ContainsFunc(objectsOf[*netv1.Ingress](all), func(i *netv1.Ingress) bool { return i.Annotations[class.Annotation] == annotated })
	anothers := slices.ContainsFunc(others, func(other *installation) bool { return slices.Contains(other.classes, annotated) }) ||
		slices.ContainsFunc(objectsOf[*netv1.IngressClass](all), func(c *netv1.IngressClass) bool {
			return c.Name == annotated && c.Spec.Controller != from.flags.Controller()
		})
	byName := from.flags["ingress-class-by-name"] == "true"
	switch {
	case slices.Contains(from.classes, annotated):
	case inUse && anothers && !byName:
		to.notef("This controller also serves Ingresses whose annotation names %s, which is another's class. They are left to that one, since Signalbox would serve the whole class.", annotated)
	case inUse || byName || len(from.classes) == 0 && !anothers:
		v.SideBySideClasses = append(v.SideBySideClasses, annotated)
	case annotated != "nginx":
		to.notef("The class %s of --ingress-class is left out, since no Ingress that was read has it as an annotation. Add it to sideBySideClasses if one does.", annotated)
	}
	slices.Sort(v.SideBySideClasses)

	// A class that only an annotation names has no IngressClass to say whose it is.
	unmarked := slices.ContainsFunc(v.SideBySideClasses, func(name string) bool { return name != "nginx" && !slices.Contains(from.classes, name) })
	if controller := from.flags.Controller(); unmarked || controller != class.NginxController {
		v.ExtraArgs = append(v.ExtraArgs, "--controller-class="+controller)
	}
}

// needlessFlags run ingress-nginx's own machinery, which the chart sets up in its own way.
var needlessFlags = strings.Fields(`apiserver-host certificate-authority deep-inspect default-server-port disable-full-test disable-leader-election disable-sync-events
	dynamic-configuration-retries election-id election-ttl enable-annotation-validation enable-metrics enable-ssl-chain-completion health-check-timeout
	internal-logger-address kubeconfig logtostderr metrics-per-host monitor-max-batch-size post-shutdown-grace-period profiler-address profiler-port profiling
	ssl-passthrough-proxy-port status-port status-update-interval stream-port sync-period sync-rate-limit update-status-on-shutdown v
	validating-webhook validating-webhook-certificate validating-webhook-key`)

// flagsReadElsewhere are carried over with the classes, the workload or the Services.
var flagsReadElsewhere = strings.Fields(`controller-class healthz-host healthz-port http-port https-port ingress-class ingress-class-by-name publish-service shutdown-grace-period`)

func (to *settings) convertFlag(from *installation, all *objects, flag, value string) {
	v := &to.Values
	switch flag {
	case ingressnginx.ConfigMapFlag, ingressnginx.TCPFlag, ingressnginx.UDPFlag:
		to.convertConfigMapFlag(from, flag, value)
	case "default-ssl-certificate":
		v.DefaultCertificate = value
	case "watch-namespace":
		v.WatchNamespaces = strings.Fields(value)
	case "watch-namespace-selector":
		to.convertNamespaceSelector(from, value)
	case "publish-status-address":
		v.PublishAddresses = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		to.notef("publishAddresses keeps %s, which leads to ingress-nginx now. Point it at Signalbox, or change it, for the take-over.", value)
	case "enable-ssl-passthrough", "disable-catch-all", "disable-svc-external-name", "watch-ingress-without-class":
		v.ExtraArgs = append(v.ExtraArgs, "--"+flag+"="+value)
	case "health-check-path":
		if value != "/healthz" {
			v.ExtraArgs = append(v.ExtraArgs, "--"+flag+"="+value)
		}
	case "default-backend-service":
		v.ExtraArgs = append(v.ExtraArgs, "--"+flag+"="+value)
		to.notef("Service %s stays the default backend. Keep it when you uninstall ingress-nginx.", value)
	case "annotations-prefix":
		if value+"/" != nginx.Prefix {
			v.SideBySideClasses = []string{}
			to.notef("No class is served, since guards under %s would be ignored. Copy those annotations to %s, and then set sideBySideClasses to %v.", value, nginx.Prefix, to.classes)
		}
	case "update-status":
		if value == "false" {
			to.notef("ingress-nginx writes no status. If Signalbox should write none either, keep its classes in sideBySideClasses.")
		}
	case "report-node-internal-ip-address":
		to.notef("Status has a node's external address if it has one. To keep the internal ones, list them in publishAddresses.")
	case "enable-topology-aware-routing":
		v.TopologyAwareRouting = value != "false"
		if v.TopologyAwareRouting {
			to.notef("Without the chart, topology-aware routing needs each pod's node in --topology-node.")
		}
	default:
		if slices.Contains(needlessFlags, flag) {
			to.needsNothing("--" + flag)
		} else if !slices.Contains(flagsReadElsewhere, flag) {
			to.notef("The flag --%s has no counterpart. Check that nothing of yours relies on it.", flag)
		}
	}
}

func (to *settings) convertConfigMapFlag(from *installation, flag, name string) {
	to.configMapNames[flag] = name
	_, found := from.configMaps[flag]
	switch {
	case flag == ingressnginx.ConfigMapFlag && found:
		to.foundConfigMap = true
	case flag == ingressnginx.ConfigMapFlag:
		to.Values.ExistingConfigMap = name
		to.notef("ConfigMap %s was not found. Routes answer 503 while it is missing, since it may hold guards.", name)
	case !found:
		to.notef("ConfigMap %s was not found, so its ports are left out.", name)
	}
}

// convertNamespaceSelector never drops a malformed selector alone, which would serve every namespace.
func (to *settings) convertNamespaceSelector(from *installation, text string) {
	if text == "" {
		return
	}
	v := &to.Values
	if _, err := labels.Parse(text); err != nil {
		v.WatchNamespaces = []string{from.namespace}
		to.notef("--watch-namespace-selector=%s is malformed, so only %s is watched. List the others in watchNamespaces.", text, from.namespace)
		return
	}
	v.ExtraArgs = append(v.ExtraArgs, "--watch-namespace-selector="+text)
}

func (to *settings) convertSharedSecrets(from *installation, all *objects) {
	if from.configMaps[ingressnginx.ConfigMapFlag]["allow-cross-namespace-resources"] == "false" {
		return
	}
	v := &to.Values
	for _, ingress := range objectsOf[*netv1.Ingress](all) {
		if name := classOf(ingress); name == "" || slices.Contains(to.classes, name) {
			v.SharedSecrets = append(v.SharedSecrets, nginx.ForeignSecrets(ingress)...)
		}
	}
	v.SharedSecrets = slices.Compact(slices.Sorted(slices.Values(v.SharedSecrets)))
}

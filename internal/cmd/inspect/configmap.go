package inspect

import (
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const reasonNotRead = "ConfigMapNotRead"

// Nothing but a name or a label says which ConfigMaps a controller outside the input reads.
var (
	controllerName = regexp.MustCompile(`(ingress-nginx|nginx-ingress).*-controller$|^(ingress-nginx|nginx-ingress|nginx-configuration|nginx-load-balancer-conf)$`)
	streamsName    = regexp.MustCompile(`^(tcp|udp)-services$|ingress-nginx.*-(tcp|udp)$`)
)

func namedLikeIngressNginx(object metav1.Object) bool {
	return object.GetLabels()["app.kubernetes.io/name"] == "ingress-nginx" || controllerName.MatchString(object.GetName())
}

func namesStreams(object metav1.Object) bool { return streamsName.MatchString(object.GetName()) }

// configMapGetter returns read.ErrNotFound for a ConfigMap that the input lacks.
type configMapGetter func(namespace, name string) (*corev1.ConfigMap, error)

func (get configMapGetter) Get(namespace, name string) (*corev1.ConfigMap, error) {
	return get(namespace, name)
}

// namedConfigMaps returns those that the flags name, by flag.
func (w *loaded) namedConfigMaps() map[string]types.NamespacedName {
	settings, _ := suite.Provided[nginx.Settings](w.Runtime())
	return map[string]types.NamespacedName{ingressnginx.ConfigMapFlag: settings.ConfigMap, ingressnginx.TCPFlag: settings.TCPServices, ingressnginx.UDPFlag: settings.UDPServices}
}

// checkConfigMap reports on a ConfigMap of ingress-nginx's. ours is false for any other.
func (w *loaded) checkConfigMap(configMap *corev1.ConfigMap) (findings report.Findings, ours bool) {
	name, named := types.NamespacedName{Namespace: configMap.Namespace, Name: configMap.Name}, w.namedConfigMaps()
	switch {
	case name == named[ingressnginx.TCPFlag] || name == named[ingressnginx.UDPFlag]:
		return nginx.CheckStreams(configMap.Data), true
	case w.isAnothers(name):
		return nil, false
	case name == named[ingressnginx.ConfigMapFlag]:
		return w.forReport(configmap.Check(configMap, w.configMaps).Findings), true
	case namesStreams(configMap):
		return w.checkUnreadStreams(configMap), true
	}
	checked := configmap.Check(configMap, w.configMaps)
	if !namedLikeIngressNginx(configMap) && !checked.Guards || checked.Known == 0 {
		return nil, false
	}
	findings = w.forReport(checked.Findings)
	lost := configmap.Check(w.notCopied(configMap, ingressnginx.ConfigMapFlag), w.configMaps)
	if lost.Effective > 0 {
		unread := report.Warnf(reasonNotRead, "metadata.name", "--configmap does not name this ConfigMap, so its settings are lost").Fix("set --configmap=%s", name)
		if lost.Guards {
			unread.Severity, unread.Message = report.Refusal, unread.Message+", with its guards"
		}
		findings = slices.Insert(findings, 0, unread)
	}
	return findings, true
}

func (w *loaded) checkUnreadStreams(configMap *corev1.ConfigMap) report.Findings {
	protocol := streamsName.FindStringSubmatch(configMap.Name)
	flag := protocol[1] + protocol[2] + "-services-configmap"
	findings := nginx.CheckStreams(configMap.Data)
	if len(w.notCopied(configMap, flag).Data) > 0 {
		findings.Add(report.Refusef(reasonNotRead, "metadata.name", "no flag names this ConfigMap, so its ports are not served").
			Fix("set --%s=%s/%s", flag, configMap.Namespace, configMap.Name))
	}
	return findings
}

// notCopied returns a ConfigMap without the keys that the flag's own has too, as it does after `signalbox migrate`.
func (w *loaded) notCopied(configMap *corev1.ConfigMap, flag string) *corev1.ConfigMap {
	name := w.namedConfigMaps()[flag]
	if name.Name == "" || !w.plan.settings.has(flag) {
		return configMap
	}
	copied, err := w.configMaps.Get(name.Namespace, name.Name)
	if err != nil {
		return configMap
	}
	rest := configMap.DeepCopy()
	maps.DeleteFunc(rest.Data, func(key, value string) bool {
		return copied.Data[key] == value || slices.Contains(ingressnginx.ConvertedKeys, key)
	})
	return rest
}

// isAnothers reports whether a ConfigMap concerns only classes that this installation does not serve.
func (w *loaded) isAnothers(name types.NamespacedName) bool {
	isNamed := func(other *loaded) bool {
		return slices.Contains(slices.Collect(maps.Values(other.namedConfigMaps())), name)
	}
	if isNamed(w) && w.plan.settings.has(ingressnginx.ConfigMapFlag) {
		return false
	}
	anothers := false
	if len(w.controllers) > 1 {
		for _, controller := range w.controllers {
			if !slices.ContainsFunc(ingressnginx.ConfigMapFlags, func(flag string) bool { return controller.flags[flag] == name.String() }) {
				continue
			}
			if served, _ := splitClasses(controller.classes, w.plan.settings.classes()); len(served) > 0 {
				return false
			}
			anothers = true
		}
	}
	return !isNamed(w) && (anothers || slices.ContainsFunc(w.installations, isNamed))
}

package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
)

// These are the keys of the controller's ConfigMap that name another.
const (
	addHeadersKey      = "add-headers"
	proxySetHeadersKey = "proxy-set-headers"
)

// installation is how one controller of ingress-nginx runs.
type installation struct {
	remarks
	source, namespace, name string
	flags                   ingressnginx.Flags
	// configMaps has the content of those that were found, by the flag or key that names them.
	configMaps map[string]map[string]string
	classes    []string

	workload workload
	// container is the controller's, in the workload's pod.
	container *corev1.Container
	services  []*corev1.Service

	// Each of these is nil if there is none.
	autoscaler         *autoscalingv2.HorizontalPodAutoscalerSpec
	budget             *policyv1.PodDisruptionBudgetSpec
	monitor            *serviceMonitor
	accountAnnotations map[string]string
}

// workload is the spec of a Deployment or a DaemonSet.
type workload struct {
	kind            string
	replicas        *int32
	minReadySeconds int32
	strategy        document
	pod             corev1.PodTemplateSpec
}

// installations returns every controller that runs in a Deployment or DaemonSet.
func (all *objects) installations() (found []*installation, err error) {
	add := func(meta *metav1.ObjectMeta, spec document, w workload) {
		from := &installation{source: w.kind + " " + meta.Namespace + "/" + meta.Name, namespace: meta.Namespace, name: meta.Name, workload: w}
		from.container, from.flags = ingressnginx.Find(meta.Namespace, &from.workload.pod.Spec)
		if from.container != nil {
			from.accountWorkload(meta, spec)
			found = append(found, from)
		}
	}
	for _, d := range objectsOf[*appsv1.Deployment](all) {
		add(&d.ObjectMeta, documentOf(d.Spec), workload{
			kind: "Deployment", replicas: d.Spec.Replicas, minReadySeconds: d.Spec.MinReadySeconds, strategy: documentOf(d.Spec.Strategy), pod: d.Spec.Template,
		})
	}
	for _, d := range objectsOf[*appsv1.DaemonSet](all) {
		add(&d.ObjectMeta, documentOf(d.Spec), workload{
			kind: "DaemonSet", minReadySeconds: d.Spec.MinReadySeconds, strategy: documentOf(d.Spec.UpdateStrategy), pod: d.Spec.Template,
		})
	}
	for _, from := range found {
		from.classes = from.flags.Classes(objectsOf[*netv1.IngressClass](all))
		if err := from.findConfigMaps(all); err != nil {
			return nil, err
		}
		from.findScaling(all)
		from.findServices(all)
	}
	return found, nil
}

// ownVariables are those that ingress-nginx's chart always sets.
var ownVariables = []string{"POD_NAME", "POD_NAMESPACE", "LD_PRELOAD"}

func (from *installation) accountWorkload(meta *metav1.ObjectMeta, spec document) {
	from.account("spec.", spec, workloadHandlings())
	from.account("container.", documentOf(from.container), containerHandlings())
	for _, key := range slices.Sorted(maps.Keys(withoutBookkeeping(meta.Annotations))) {
		from.notef("The workload's annotation %s is not carried over: %s.", key, aboutAdminSettings)
	}
	for _, container := range from.workload.pod.Spec.Containers {
		if container.Name != from.container.Name {
			from.notef("The container %s is not carried over: %s.", container.Name, aboutSidecars)
		}
	}
	for _, variable := range from.container.Env {
		if !slices.Contains(ownVariables, variable.Name) {
			from.notef("The variable %s is not carried over: %s.", variable.Name, aboutEnv)
		}
	}
	for _, volume := range from.workload.pod.Spec.Volumes {
		if volume.Name != "webhook-cert" {
			from.notef("The volume %s is not carried over: %s.", volume.Name, aboutVolumes)
		}
	}
	for _, mount := range from.container.VolumeMounts {
		if strings.HasPrefix(mount.MountPath, "/etc/nginx") || strings.Contains(mount.MountPath, "modules") {
			from.notef("What is mounted at %s is not carried over: %s.", mount.MountPath, aboutModules)
		}
	}
}

func (from *installation) findConfigMaps(all *objects) error {
	from.configMaps = map[string]map[string]string{}
	find := func(key, reference string) error {
		namespace, name, named := strings.Cut(strings.TrimSpace(reference), "/")
		if !named {
			return nil
		}
		configMap, err := all.configMap(namespace, name)
		if err != nil {
			return fmt.Errorf("cannot read ConfigMap %s, which may hold guards: %w", reference, err)
		}
		if configMap != nil {
			from.configMaps[key] = configMap.Data
		}
		return nil
	}
	for _, flag := range ingressnginx.ConfigMapFlags {
		if err := find(flag, from.flags[flag]); err != nil {
			return err
		}
	}
	for _, key := range []string{addHeadersKey, proxySetHeadersKey} {
		if err := find(key, from.configMaps[ingressnginx.ConfigMapFlag][key]); err != nil {
			return err
		}
	}
	return nil
}

// selects is false for a selector that is nil or invalid.
func selects(selector *metav1.LabelSelector, of map[string]string) bool {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(labels.Set(of))
}

// findScaling finds the objects that refer to the workload or its pods.
func (from *installation) findScaling(all *objects) {
	pod := &from.workload.pod
	for _, scaler := range objectsOf[*autoscalingv2.HorizontalPodAutoscaler](all) {
		// KEDA's own has metrics that only its ScaledObject provides.
		if scaler.Namespace == from.namespace && scaler.Spec.ScaleTargetRef.Name == from.name && metav1.GetControllerOf(scaler) == nil {
			from.autoscaler = &scaler.Spec
		}
	}
	for _, scaler := range objectsOf[*autoscalingv1.HorizontalPodAutoscaler](all) {
		if scaler.Namespace == from.namespace && scaler.Spec.ScaleTargetRef.Name == from.name {
			from.autoscaler = &autoscalingv2.HorizontalPodAutoscalerSpec{
				MinReplicas: scaler.Spec.MinReplicas, MaxReplicas: scaler.Spec.MaxReplicas, Metrics: utilization(corev1.ResourceCPU, scaler.Spec.TargetCPUUtilizationPercentage),
			}
		}
	}
	for _, budget := range objectsOf[*policyv1.PodDisruptionBudget](all) {
		if budget.Namespace == from.namespace && selects(budget.Spec.Selector, pod.Labels) {
			from.budget = &budget.Spec
		}
	}
	for _, account := range objectsOf[*corev1.ServiceAccount](all) {
		if account.Namespace == from.namespace && account.Name == pod.Spec.ServiceAccountName {
			from.accountAnnotations = account.Annotations
		}
	}
	for _, policy := range objectsOf[*netv1.NetworkPolicy](all) {
		if policy.Namespace == from.namespace && selects(&policy.Spec.PodSelector, pod.Labels) {
			from.notef("NetworkPolicy %s is not carried over: %s.", policy.Name, aboutNetworkPolicy)
		} else if from.admittedBy(policy, all) {
			from.notef("NetworkPolicy %s/%s admits ingress-nginx. Have it admit Signalbox's pods too, before you move traffic.", policy.Namespace, policy.Name)
		}
	}
}

func (from *installation) admittedBy(policy *netv1.NetworkPolicy, all *objects) bool {
	namespaceLabels := map[string]string{corev1.LabelMetadataName: from.namespace}
	for _, namespace := range objectsOf[*corev1.Namespace](all) {
		if namespace.Name == from.namespace {
			maps.Copy(namespaceLabels, namespace.Labels)
		}
	}
	for _, rule := range policy.Spec.Ingress {
		for _, peer := range rule.From {
			namespaceFits := selects(peer.NamespaceSelector, namespaceLabels) || peer.NamespaceSelector == nil && policy.Namespace == from.namespace
			podFits := peer.PodSelector == nil || selects(peer.PodSelector, from.workload.pod.Labels)
			admitsEveryPod := selects(peer.NamespaceSelector, nil) && (peer.PodSelector == nil || selects(peer.PodSelector, nil))
			if peer.IPBlock == nil && namespaceFits && podFits && !admitsEveryPod {
				return true
			}
		}
	}
	return false
}

// findServices finds those that lead to the controller, and the custom objects that refer to them or to it.
func (from *installation) findServices(all *objects) {
	var selecting []*corev1.Service
	for _, service := range objectsOf[*corev1.Service](all) {
		selector := service.Spec.Selector
		if service.Namespace != from.namespace || len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(from.workload.pod.Labels)) {
			continue
		}
		selecting = append(selecting, service)
		if slices.ContainsFunc(service.Spec.Ports, from.takesTraffic) {
			from.services = append(from.services, service)
			from.account("Service "+service.Name+"'s ", documentOf(service.Spec), serviceHandlings())
		} else {
			from.needsNothing("Service " + service.Name)
		}
	}
	for _, object := range all.custom {
		from.noteCustom(object, selecting)
	}
}

func (from *installation) noteCustom(object *customObject, services []*corev1.Service) {
	spec, name := &object.Spec, object.Kind+" "+object.Metadata.Namespace+"/"+object.Metadata.Name
	beside := object.Metadata.Namespace == from.namespace
	watched := beside || spec.NamespaceSelector.Any || slices.Contains(spec.NamespaceSelector.MatchNames, from.namespace)
	switch object.Kind {
	case "ScaledObject":
		if beside && spec.ScaleTargetRef.Name == from.name {
			from.notef("%s is not carried over: %s.", name, aboutKEDA)
		}
	case "VerticalPodAutoscaler":
		if beside && spec.TargetRef.Name == from.name {
			from.notef("%s is not carried over: make one for Signalbox's workload.", name)
		}
	case "TargetGroupBinding":
		if beside && slices.ContainsFunc(services, func(s *corev1.Service) bool { return s.Name == spec.ServiceRef.Name }) {
			from.notef("%s is not carried over: bind a target group to Signalbox's Service.", name)
		}
	case "PrometheusRule":
		if beside {
			from.notef("%s is not carried over: %s.", name, aboutRules)
		}
	case "PodMonitor", "ServiceMonitor":
		scrapes := selects(&spec.Selector, from.workload.pod.Labels) ||
			slices.ContainsFunc(services, func(s *corev1.Service) bool { return selects(&spec.Selector, s.Labels) })
		endpoints := slices.Concat(spec.Endpoints, spec.PodMetricsEndpoints)
		if watched && scrapes && len(endpoints) > 0 {
			from.monitor = &serviceMonitor{
				Enabled: true, Interval: cmp.Or(endpoints[0].Interval, "30s"), HonorLabels: endpoints[0].HonorLabels, Labels: withoutBookkeeping(object.Metadata.Labels),
			}
			from.notef("%s becomes metrics.serviceMonitor, with its interval, labels and honorLabels. For its other settings, write your own.", name)
		}
	}
}

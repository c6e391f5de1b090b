package migrate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The defaults of config/chart, which a test compares.
const (
	chartDelaySeconds    = 30
	chartTimeoutSeconds  = 40
	chartMinReadySeconds = 10
	chartMemoryRequest   = "128Mi"
	chartMemoryLimit     = "512Mi"
	// chartSpareSeconds is what the chart adds to the delay and the time-out, for the grace period.
	chartSpareSeconds = 5
)

// bookkeeping matches the labels and annotations that tools keep about the old objects.
var bookkeeping = regexp.MustCompile(`^(app$|app\.kubernetes\.io/|argocd\.argoproj\.io/|checksum/|cloud\.google\.com/neg-status|(deployment|deprecated\.daemonset)\.|` +
	`container\.apparmor\.|helm\.sh/|(helm|kustomize)\.toolkit\.fluxcd\.io/|kubectl\.kubernetes\.io/|meta\.helm\.sh/|metallb\.[a-z.]+/ip-allocated-from-pool)`)

func withoutBookkeeping(pairs map[string]string) map[string]string {
	kept := maps.Clone(pairs)
	maps.DeleteFunc(kept, func(key, _ string) bool { return bookkeeping.MatchString(key) })
	return kept
}

func (to *settings) convertWorkload(from *installation) {
	v, w, pod := &to.Values, &from.workload, &from.workload.pod.Spec
	v.NodeSelector, v.Tolerations, v.PriorityClassName, v.HostNetwork = pod.NodeSelector, pod.Tolerations, pod.PriorityClassName, pod.HostNetwork
	v.Kind, v.UpdateStrategy = w.kind, w.strategy
	if w.kind == "Deployment" {
		v.Replicas = w.replicas
		to.convertScaling(from)
	}
	if w.minReadySeconds > chartMinReadySeconds {
		v.MinReadySeconds = w.minReadySeconds
	}
	v.ServiceAccountAnnotations = withoutBookkeeping(from.accountAnnotations)
	if from.monitor != nil {
		v.Metrics = &metrics{ServiceMonitor: from.monitor}
	}
	to.convertListening(from)
	to.convertPodMetadata(from)
	to.convertPodSpec(from)
	to.convertResources(from.container.Resources)
	to.convertShutdown(from)
}

func utilization(name corev1.ResourceName, percent *int32) []autoscalingv2.MetricSpec {
	if ptr.Deref(percent, 0) == 0 {
		return nil
	}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: percent}
	return []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}}
}

func (to *settings) convertScaling(from *installation) {
	v := &to.Values
	if b := from.budget; b != nil {
		v.PodDisruptionBudget = &budget{MinAvailable: b.MinAvailable, MaxUnavailable: b.MaxUnavailable}
	}
	scaler := from.autoscaler
	if scaler == nil {
		return
	}
	v.Replicas = nil
	v.Autoscaling = &autoscaling{Enabled: true, MinReplicas: ptr.Deref(scaler.MinReplicas, 1), MaxReplicas: scaler.MaxReplicas, Behavior: scaler.Behavior}
	for _, metric := range scaler.Metrics {
		switch of := metric.Resource; {
		case of != nil && of.Name == corev1.ResourceCPU && of.Target.AverageUtilization != nil:
			v.Autoscaling.TargetCPUUtilizationPercentage = *of.Target.AverageUtilization
			continue
		case metric.ContainerResource != nil:
			metric = *metric.DeepCopy()
			metric.ContainerResource.Container = "manager"
		}
		v.Autoscaling.Metrics = append(v.Autoscaling.Metrics, metric)
	}
	if len(v.Autoscaling.Metrics) > 0 {
		to.notef("autoscaling.metrics has targets that were chosen for nginx. Compare them with what Signalbox uses.")
	}
}

func (to *settings) convertPodMetadata(from *installation) {
	v, pod := &to.Values, &from.workload.pod
	v.PodAnnotations, v.PodLabels = withoutBookkeeping(pod.Annotations), withoutBookkeeping(pod.Labels)
	// The old Services must not come to select the new pods.
	for _, service := range from.services {
		for key := range service.Spec.Selector {
			delete(v.PodLabels, key)
		}
	}
	const scrapePort = "prometheus.io/port"
	if _, scraped := v.PodAnnotations[scrapePort]; scraped {
		v.PodAnnotations[scrapePort] = strconv.Itoa(int(to.metricsPort()))
		if v.HostNetwork {
			to.notef("With hostNetwork, metrics listen on loopback. To scrape them, set privateNodeIPs or metrics.secure.")
		}
	}
}

// convertPodSpec has the selectors that meant the old pods mean the new ones.
func (to *settings) convertPodSpec(from *installation) {
	v, pod := &to.Values, from.workload.pod.Spec.DeepCopy()
	ours := &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": "signalbox", "app.kubernetes.io/component": "proxy"}}
	rewrite := func(term *corev1.PodAffinityTerm) {
		if from.isOwnSelector(term.LabelSelector) {
			term.LabelSelector, term.Namespaces = ours, nil
		}
	}
	rewriteAll := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			rewrite(&required[i])
		}
		for i := range preferred {
			rewrite(&preferred[i].PodAffinityTerm)
		}
	}
	if affinity := pod.Affinity; affinity != nil && *affinity != (corev1.Affinity{}) {
		if a := affinity.PodAffinity; a != nil {
			rewriteAll(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		if a := affinity.PodAntiAffinity; a != nil {
			rewriteAll(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		v.Affinity = affinity
	}
	for i := range pod.TopologySpreadConstraints {
		pod.TopologySpreadConstraints[i].LabelSelector = ours
	}
	extra := corev1.PodSpec{
		DNSConfig: pod.DNSConfig, HostAliases: pod.HostAliases, RuntimeClassName: pod.RuntimeClassName, TopologySpreadConstraints: pod.TopologySpreadConstraints,
	}
	if pod.DNSPolicy != corev1.DNSClusterFirst {
		extra.DNSPolicy = pod.DNSPolicy
	}
	if pod.SchedulerName != corev1.DefaultSchedulerName {
		extra.SchedulerName = pod.SchedulerName
	}
	v.ExtraPodSpec = documentOf(extra)
	maps.DeleteFunc(v.ExtraPodSpec, func(_ string, value any) bool { return isEmpty(value) })
}

// isOwnSelector leaves the release's name aside, since Helm values do not say it. A template in them can only mean the release.
func (from *installation) isOwnSelector(selector *metav1.LabelSelector) bool {
	if selector == nil {
		return false
	}
	const instance = "app.kubernetes.io/instance"
	rest := selector.DeepCopy()
	if _, known := from.workload.pod.Labels[instance]; !known {
		delete(rest.MatchLabels, instance)
		rest.MatchExpressions = slices.DeleteFunc(rest.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == instance })
	}
	return strings.Contains(selector.String(), "{{") || selects(rest, from.workload.pod.Labels) && !selects(rest, nil)
}

// convertResources gives Signalbox no less memory than its chart does, since nginx's figure says little about its needs.
func (to *settings) convertResources(old corev1.ResourceRequirements) {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	maps.Copy(limits, old.Limits)
	// As in the API server, a limit stands for a request that is left out.
	maps.Copy(requests, old.Limits)
	maps.Copy(requests, old.Requests)
	if request := requests[corev1.ResourceMemory]; request.Cmp(resource.MustParse(chartMemoryRequest)) < 0 {
		delete(requests, corev1.ResourceMemory)
	}
	limit, limited := limits[corev1.ResourceMemory]
	if !limited {
		limit = requests[corev1.ResourceMemory]
	}
	delete(limits, corev1.ResourceMemory)
	if limit.Cmp(resource.MustParse(chartMemoryLimit)) >= 0 {
		limits[corev1.ResourceMemory] = limit
	} else if limited {
		to.notef("The memory limit of %s becomes the chart's %s, for which Signalbox's buffers are sized.", &limit, chartMemoryLimit)
	}
	if !limited {
		to.notef("ingress-nginx has no memory limit. Signalbox has one, and closes connections to stay below it: raise resources.limits.memory for many thousands of routes.")
	}
	if len(requests)+len(limits) > 0 {
		to.Values.Resources = &corev1.ResourceRequirements{Requests: requests, Limits: limits}
	}
}

var sleepCommand = regexp.MustCompile(`\bsleep +(\d{1,5})\b`)

// convertShutdown keeps the wait before nginx stops accepting, and the whole grace period. Neither gets shorter than the chart's.
func (to *settings) convertShutdown(from *installation) {
	delay, _ := strconv.ParseInt(from.flags["shutdown-grace-period"], 10, 32) // Without the flag there is no wait.
	if lifecycle := from.container.Lifecycle; lifecycle != nil && lifecycle.PreStop != nil {
		delay += to.preStopSeconds(lifecycle.PreStop)
	}
	delay = max(delay, chartDelaySeconds)
	grace := ptr.Deref(from.workload.pod.Spec.TerminationGracePeriodSeconds, 0)
	timeout := max(grace-delay-chartSpareSeconds, chartTimeoutSeconds)
	if delay != chartDelaySeconds || timeout != chartTimeoutSeconds {
		to.Values.Shutdown = &shutdown{DelaySeconds: delay, TimeoutSeconds: timeout}
	}
	if total := delay + timeout + chartSpareSeconds; grace > 0 && grace < total {
		to.notef("The grace period of %d s becomes %d s, so that a load balancer can drop a pod before it stops. shutdown sets it.", grace, total)
	}
}

func (to *settings) preStopSeconds(hook *corev1.LifecycleHandler) int64 {
	if hook.Sleep != nil {
		return hook.Sleep.Seconds
	}
	command := strings.Join(cmp.Or(hook.Exec, &corev1.ExecAction{}).Command, " ")
	if sleep := sleepCommand.FindStringSubmatch(command); sleep != nil {
		seconds, _ := strconv.ParseInt(sleep[1], 10, 32) // The expression admits only short numbers.
		return seconds
	}
	if command != "/wait-shutdown" {
		to.notef("The preStop hook is not carried over: the image has no shell, so set shutdown.delaySeconds to the time that it waits.")
	}
	return 0
}

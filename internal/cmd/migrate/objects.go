package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/manifest"
)

const clusterTimeout = time.Minute

// The kinds that are read. In a cluster, the optional ones may be absent or forbidden.
var (
	requiredKinds = []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("Deployment"),
		appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		corev1.SchemeGroupVersion.WithKind("Service"),
		netv1.SchemeGroupVersion.WithKind("Ingress"),
		netv1.SchemeGroupVersion.WithKind("IngressClass"),
	}
	optionalKinds = []schema.GroupVersionKind{
		autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"),
		corev1.SchemeGroupVersion.WithKind("Namespace"),
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		netv1.SchemeGroupVersion.WithKind("NetworkPolicy"),
		policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	}
	customKinds = []schema.GroupVersionKind{
		{Group: "autoscaling.k8s.io", Version: "v1", Kind: "VerticalPodAutoscaler"},
		{Group: "elbv2.k8s.aws", Version: "v1beta1", Kind: "TargetGroupBinding"},
		{Group: "keda.sh", Version: "v1alpha1", Kind: "ScaledObject"},
		{Group: "monitoring.coreos.com", Version: "v1", Kind: "PodMonitor"},
		{Group: "monitoring.coreos.com", Version: "v1", Kind: "PrometheusRule"},
		{Group: "monitoring.coreos.com", Version: "v1", Kind: "ServiceMonitor"},
	}
	// Files may also have these.
	fileKinds = []schema.GroupVersionKind{
		autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"),
		corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	}
)

// objects is what was read from the files or the cluster. Each has its namespace.
type objects struct {
	remarks
	typed  []runtime.Object
	custom []*customObject
	// configMap returns nil for one that is absent.
	configMap func(namespace, name string) (*corev1.ConfigMap, error)
}

// customObject has the fields that matter of any of the customKinds.
type customObject struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		TargetRef, ScaleTargetRef, ServiceRef struct{ Name string }

		Selector          metav1.LabelSelector
		NamespaceSelector struct {
			Any        bool
			MatchNames []string
		}
		Endpoints, PodMetricsEndpoints []struct {
			Interval    string
			HonorLabels bool
		}
	}
}

func objectsOf[T runtime.Object](all *objects) (found []T) {
	for _, object := range all.typed {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func (all *objects) addCustom(namespace string, fields map[string]any) {
	object := &customObject{}
	encoded, _ := json.Marshal(fields) // They were decoded from JSON or YAML.
	// A field of another shape is left empty, and the others are still filled in.
	_ = json.Unmarshal(encoded, object)
	object.Metadata.Namespace = namespace
	all.custom = append(all.custom, object)
}

func (o *options) read(ctx context.Context) (*objects, error) {
	if len(o.paths) == 0 && len(o.helmValues) == 0 {
		return readCluster(ctx, o.kubeconfig)
	}
	all := &objects{}
	reader := &manifest.Reader{
		Scheme: scheme.Scheme,
		Wants: func(kind schema.GroupVersionKind) string {
			if slices.Contains(slices.Concat(requiredKinds, optionalKinds, fileKinds), kind) {
				return kind.Version
			}
			// `helm template` prints this version, which has the same schema.
			if kind.Group == autoscalingv2.GroupName && kind.Version == "v2beta2" {
				return "v2"
			}
			return ""
		},
		OnSkipped: func(object manifest.Skipped, fields map[string]any) {
			if slices.Contains(customKinds, object.Kind) {
				all.addCustom(cmp.Or(object.Namespace, o.namespace), fields)
			}
		},
	}
	if len(o.paths) > 0 {
		reader.Read(o.paths...)
	}
	if len(reader.Problems) > 0 {
		problem := reader.Problems[0]
		return nil, fmt.Errorf("%s: %s; signalbox check -f lists every such problem", problem.File, problem.Message)
	}
	for _, object := range reader.Objects {
		object.Object.SetNamespace(cmp.Or(object.Object.GetNamespace(), o.namespace))
		all.typed = append(all.typed, object.Object)
	}
	all.configMap = func(namespace, name string) (*corev1.ConfigMap, error) {
		// Of two with one name the later counts, as in `signalbox check`.
		for _, found := range slices.Backward(objectsOf[*corev1.ConfigMap](all)) {
			if found.Namespace == namespace && found.Name == name {
				return found, nil
			}
		}
		return nil, nil
	}
	return all, nil
}

func readCluster(ctx context.Context, kubeconfig string) (*objects, error) {
	config, err := manager.LoadKubeconfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%w; or name files with -f or --helm-values", err)
	}
	config.Timeout = clusterTimeout
	api, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	all := &objects{configMap: func(namespace, name string) (*corev1.ConfigMap, error) {
		found := &corev1.ConfigMap{}
		if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return found, nil
	}}
	for _, kind := range slices.Concat(requiredKinds, optionalKinds, customKinds) {
		err := all.list(ctx, api, kind)
		optional := !slices.Contains(requiredKinds, kind)
		switch {
		case err == nil, optional && meta.IsNoMatchError(err):
		case optional && apierrors.IsForbidden(err):
			all.notef("You may not list the kind %s, so any that concerns ingress-nginx is not carried over. Look for one by hand.", kind.Kind)
		default:
			return nil, fmt.Errorf("cannot read the cluster: %w", err)
		}
	}
	return all, nil
}

func (all *objects) list(ctx context.Context, api client.Reader, kind schema.GroupVersionKind) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := api.List(ctx, list); err != nil {
		return err
	}
	for _, item := range list.Items {
		if slices.Contains(customKinds, kind) {
			all.addCustom(item.GetNamespace(), item.Object)
			continue
		}
		typed, err := scheme.Scheme.New(kind)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, typed)
		}
		if err != nil {
			return err
		}
		all.typed = append(all.typed, typed)
	}
	return nil
}

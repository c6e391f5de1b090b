package inspect

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var configMaps = kind.Info{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}

// readFiles reads the files once, and gives their objects to each installation.
func (s *source) readFiles(paths []string, stdin io.Reader, shown *progress) ([]*loaded, error) {
	input := &loaded{plan: plan{settings: s.given}, fromFiles: true, byID: map[report.ID]*manifest.Object{}, progress: shown}
	if err := input.open(nil); err != nil {
		return nil, err
	}
	versions := map[schema.GroupKind][]kind.Info{configMaps.GroupVersionKind().GroupKind(): {configMaps}}
	for _, row := range input.Rows() {
		if key := row.Kind.GroupVersionKind().GroupKind(); row.Runs() && !slices.Contains(versions[key], row.Kind) {
			versions[key] = append(versions[key], row.Kind)
		}
	}
	reader := &manifest.Reader{
		Scheme: input.Runtime().Scheme,
		Stdin:  stdin,
		Wants: func(gvk schema.GroupVersionKind) string {
			shown.done.Add(1)
			return decodeAs(gvk, versions[gvk.GroupKind()])
		},
		OnSkipped: func(object manifest.Skipped, fields map[string]any) {
			input.noteSkipped(object, cmp.Or(object.Namespace, s.namespace), fields)
		},
	}
	shown.begin("Reading")
	reader.Read(paths...)
	shown.begin("Translating")
	input.problems, input.skipped, input.configMaps = reader.Problems, reader.Skipped, input.fileConfigMap
	input.takeObjects(reader.Objects, versions, s.namespace)
	input.completeControllers()

	var all []*loaded
	for _, plan := range plansFor(s.given, nil, input.controllers) {
		w := new(*input)
		w.plan = plan
		if err := w.open(nil); err != nil {
			return nil, err
		}
		for _, object := range w.objects {
			shown.done.Add(1)
			// The API server would not store it.
			if object.Findings.Refused() {
				continue
			}
			if err := w.offer(object, versions[object.Kind.GroupKind()]); err != nil {
				return nil, err
			}
		}
		w.Settle()
		all = append(all, w)
	}
	return all, nil
}

// takeObjects keeps the last object of each name, as the API server would have it.
func (w *loaded) takeObjects(objects []*manifest.Object, versions map[schema.GroupKind][]kind.Info, namespace string) {
	now := metav1.NewTime(time.Now())
	for i, object := range objects {
		admit(object.Object, versions[object.Kind.GroupKind()][0].Namespaced, namespace, now, i)
		if earlier := w.byID[idOf(object)]; earlier != nil {
			object.Findings.Add(w.repeated(earlier, object))
		}
		w.byID[idOf(object)] = object
	}
	for _, object := range objects {
		if w.byID[idOf(object)] == object {
			object.Findings.Add(validate(object)...)
			w.objects = append(w.objects, object)
		}
	}
}

// noteSkipped keeps what matters of the kinds that no row reads: policies, and ingress-nginx's workloads.
func (w *loaded) noteSkipped(object manifest.Skipped, namespace string, fields map[string]any) {
	if found := readPolicy(report.ID{Group: object.Kind.Group, Kind: object.Kind.Kind, Namespace: namespace, Name: object.Name}, fields); found != nil {
		w.policies = append(w.policies, found)
	}
	if object.Kind.Group != appsv1.GroupName || object.Kind.Kind != "Deployment" && object.Kind.Kind != "DaemonSet" {
		return
	}
	// Both kinds have their pod in the same place. One that does not decode runs no controller.
	var workload appsv1.DaemonSet
	encoded, _ := json.Marshal(fields)
	_ = json.Unmarshal(encoded, &workload)
	if _, flags := ingressnginx.Find(namespace, &workload.Spec.Template.Spec); flags != nil {
		w.controllers = append(w.controllers, &nginxController{name: namespace + "/" + object.Name, flags: flags})
	}
}

func (w *loaded) completeControllers() {
	var classes []*netv1.IngressClass
	for _, object := range w.objects {
		if class, isClass := object.Object.(*netv1.IngressClass); isClass {
			classes = append(classes, class)
		}
	}
	if len(w.controllers) == 0 {
		w.controllers = controllersByRelease(w.objects, classes)
	}
	giveClasses(w.controllers, classes)
}

func (w *loaded) fileConfigMap(namespace, name string) (*corev1.ConfigMap, error) {
	if found, ok := w.object(report.ID{Kind: configMaps.Kind, Namespace: namespace, Name: name}).(*corev1.ConfigMap); ok {
		return found, nil
	}
	return nil, read.ErrNotFound
}

// repeated is a warning if the earlier object, which goes unchecked, says something else.
func (w *loaded) repeated(earlier, later *manifest.Object) report.Finding {
	earlier.Object.SetUID(later.Object.GetUID())
	place := w.place(idOf(earlier), "")
	if equality.Semantic.DeepEqual(earlier.Object, later.Object) && !slices.ContainsFunc(earlier.Findings, func(f report.Finding) bool { return f.Severity > report.Note }) {
		return report.Notef("Repeated", "", "this repeats the object at %s", place)
	}
	return report.Warnf("Repeated", "", "this replaces the object of the same name at %s, which was not checked", place).Fix("rename or remove one")
}

// decodeAs picks a version that a row has. Those of a Gateway API kind all have one schema.
func decodeAs(gvk schema.GroupVersionKind, known []kind.Info) string {
	switch {
	case slices.ContainsFunc(known, func(info kind.Info) bool { return info.Version == gvk.Version }):
		return gvk.Version
	case len(known) > 0 && gvk.Group == gatewayv1.GroupName:
		return known[0].Version
	default:
		return ""
	}
}

// offer stores the object under every version that the API server would show it in.
func (w *loaded) offer(object *manifest.Object, known []kind.Info) error {
	if object.Kind.Group != gatewayv1.GroupName || len(known) == 1 {
		w.Offer(object.Object)
		return nil
	}
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	for _, info := range known {
		converted, err := w.Runtime().Scheme.New(info.GroupVersionKind())
		if err == nil {
			err = json.Unmarshal(encoded, converted)
		}
		if err != nil {
			return err
		}
		w.Offer(converted)
	}
	return nil
}

// admit does to an object what the API server would on creating it. Objects
// without a creation time are equally new, so their names settle conflicts.
func admit(object kind.Object, namespaced bool, namespace string, now metav1.Time, serial int) {
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	if !namespaced {
		object.SetNamespace("")
	}
	if created := object.GetCreationTimestamp(); created.IsZero() {
		object.SetCreationTimestamp(now)
	}
	object.SetUID(cmp.Or(object.GetUID(), types.UID("unstored-"+strconv.Itoa(serial))))
	object.SetGeneration(max(object.GetGeneration(), 1))
	switch object := object.(type) {
	case *corev1.Secret:
		for key, value := range object.StringData {
			if object.Data == nil {
				object.Data = map[string][]byte{}
			}
			object.Data[key] = []byte(value)
		}
		object.Type, object.StringData = cmp.Or(object.Type, corev1.SecretTypeOpaque), nil
	case *corev1.Service:
		object.Spec.Type = cmp.Or(object.Spec.Type, corev1.ServiceTypeClusterIP)
		for i := range object.Spec.Ports {
			port := &object.Spec.Ports[i]
			port.Protocol, port.TargetPort = cmp.Or(port.Protocol, corev1.ProtocolTCP), cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
		}
	}
}

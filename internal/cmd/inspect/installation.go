package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
)

// Workload is a Deployment or DaemonSet that runs the manager.
type Workload struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Image     string   `json:"image"`
	Suites    []string `json:"suites"`
	Ready     int32    `json:"ready"`
	Wanted    int32    `json:"wanted"`
	// Leader is empty if the lease has run out, or there is no election.
	Leader string `json:"leader,omitempty"`
	// Addresses are those of its published Service.
	Addresses []string `json:"addresses,omitempty"`
	// Faults say why it does not do its work, and Caveats what could not be learnt about it.
	Faults  []string `json:"faults,omitempty"`
	Caveats []string `json:"caveats,omitempty"`

	selector  *metav1.LabelSelector
	container corev1.Container
	settings  settings
	flags     *pflag.FlagSet
}

// listWorkloads returns those of every installation. namespace may be empty.
func listWorkloads(ctx context.Context, api client.Reader, namespace string) (found []*Workload, err error) {
	var (
		deployments appsv1.DeploymentList
		daemonSets  appsv1.DaemonSetList
	)
	for _, list := range []client.ObjectList{&deployments, &daemonSets} {
		if err := api.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": "signalbox"}); err != nil {
			return nil, fmt.Errorf("cannot look for the installation: %w; name its namespace with -n", err)
		}
	}
	add := func(kind string, meta *metav1.ObjectMeta, selector *metav1.LabelSelector, pod *corev1.PodSpec, ready, wanted int32) {
		for _, c := range pod.Containers {
			if len(c.Args) > 0 && c.Args[0] == "manager" {
				found = append(found, &Workload{Kind: kind, Namespace: meta.Namespace, Name: meta.Name, Image: c.Image, Ready: ready, Wanted: wanted, selector: selector, container: c})
			}
		}
	}
	for i := range daemonSets.Items {
		d := &daemonSets.Items[i]
		add("DaemonSet", &d.ObjectMeta, d.Spec.Selector, &d.Spec.Template.Spec, d.Status.NumberReady, d.Status.DesiredNumberScheduled)
	}
	for i := range deployments.Items {
		d := &deployments.Items[i]
		add("Deployment", &d.ObjectMeta, d.Spec.Selector, &d.Spec.Template.Spec, d.Status.ReadyReplicas, *d.Spec.Replicas)
	}
	return found, nil
}

// findWorkloads returns those of one installation. namespace may be empty.
func findWorkloads(ctx context.Context, api client.Reader, namespace string) ([]*Workload, error) {
	found, err := listWorkloads(ctx, api, namespace)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	for _, workload := range found {
		namespaces = append(namespaces, workload.Namespace)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	switch len(namespaces) {
	case 0:
		return nil, errors.New("no Deployment or DaemonSet with the label app.kubernetes.io/name=signalbox runs the manager; to see what one would do, use signalbox check")
	case 1:
		return found, nil
	default:
		return nil, fmt.Errorf("there are installations in %s; choose one with -n", strings.Join(namespaces, " and "))
	}
}

func (w *Workload) caveat(format string, args ...any) {
	w.Caveats = append(w.Caveats, fmt.Sprintf(format, args...))
}

// environment is the container's, without what comes from Secrets.
func (w *Workload) environment(ctx context.Context, api client.Reader) map[string]string {
	configMap := func(name string) map[string]string {
		var found corev1.ConfigMap
		if err := api.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: name}, &found); client.IgnoreNotFound(err) != nil {
			w.caveat("its settings in ConfigMap %s are left out: %v", name, err)
		}
		return found.Data
	}
	env := map[string]string{}
	for _, from := range w.container.EnvFrom {
		if from.ConfigMapRef != nil {
			for key, value := range configMap(from.ConfigMapRef.Name) {
				env[from.Prefix+key] = value
			}
		}
	}
	for _, variable := range w.container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = variable.Value
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			env[variable.Name] = w.Namespace
		case from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIP":
			env[variable.Name] = "127.0.0.1" // Nothing is bound, so any address will do.
		case from.ConfigMapKeyRef != nil:
			if value, ok := configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]; ok {
				env[variable.Name] = value
			}
		}
	}
	return env
}

// readFlags parses the container's arguments and environment as the manager does.
func (w *Workload) readFlags(ctx context.Context, api client.Reader) error {
	w.flags = pflag.NewFlagSet(w.Name, pflag.ContinueOnError)
	manager.NewOfflineFlags().AddTo(w.flags)
	w.flags.ParseErrorsAllowlist.UnknownFlags = true
	env, args := w.environment(ctx, api), slices.Clone(w.container.Args[1:])
	for i := range args {
		for name, value := range env {
			args[i] = strings.ReplaceAll(args[i], "$("+name+")", value)
		}
		name, _, _ := strings.Cut(args[i], "=")
		if bare, isFlag := strings.CutPrefix(name, "--"); isFlag && w.flags.Lookup(bare) == nil {
			w.caveat("this version of the command does not know its flag %s", name)
		}
	}
	set := func(flag *pflag.Flag, value string) error {
		// The pod's files are not on this machine, and a flag that names one must not make this command read its own.
		if flag.Name == "kubeconfig" || strings.HasSuffix(flag.Name, "-file") || strings.HasSuffix(flag.Name, "-path") || strings.HasSuffix(flag.Name, "-dir") {
			return nil
		}
		w.settings = append(w.settings, setting{flag.Name, value})
		return w.flags.Set(flag.Name, value)
	}
	errs := []error{w.flags.ParseAll(args, set)}
	env["SIGNALBOX_RUNTIME_NAMESPACE"] = cmp.Or(env["SIGNALBOX_RUNTIME_NAMESPACE"], w.Namespace)
	w.flags.VisitAll(func(flag *pflag.Flag) {
		if value, ok := env["SIGNALBOX_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))]; ok && !flag.Changed {
			errs = append(errs, set(flag, value))
		}
	})
	w.Suites, _ = w.flags.GetStringSlice("suites") // It is of that type.
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the flags of %s %s/%s: %w", w.Kind, w.Namespace, w.Name, err)
	}
	return nil
}

func (w *Workload) flag(name string) string { return w.flags.Lookup(name).Value.String() }

func (w *Workload) installation() installation.Name { return installation.Name(w.flag("installation")) }

// plan names the default class too, so that it can be told from other installations'.
func (w *Workload) plan() plan {
	settings := w.settings
	if !settings.has("ingress-class") {
		settings = append(slices.Clone(settings), setting{"ingress-class", w.installation().Qualify(class.Own)})
	}
	return plan{name: w.Kind + " " + w.Namespace + "/" + w.Name, settings: settings}
}

func (w *Workload) leaseName() string {
	if w.settings.has("leader-election-id") {
		return w.flag("leader-election-id")
	}
	return w.installation().Qualify(manager.Name)
}

// readState finds the leader and the addresses.
func (w *Workload) readState(ctx context.Context, api client.Reader) {
	if w.Ready == 0 {
		w.Faults = append(w.Faults, "no replica is ready, so it does none of its work")
	}
	if w.flag("leader-elect") == "true" {
		var lease coordinationv1.Lease
		err := api.Get(ctx, client.ObjectKey{Namespace: w.flag("runtime-namespace"), Name: w.leaseName()}, &lease)
		w.Leader = holder(&lease.Spec)
		if client.IgnoreNotFound(err) != nil {
			w.caveat("its leader is unknown: %v", err)
		} else if w.Leader == "" {
			w.Faults = append(w.Faults, "no replica leads, so it writes nothing")
		}
	}
	if namespace, name, published := strings.Cut(w.flag("publish-service"), "/"); published {
		var service corev1.Service
		if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &service); err != nil {
			w.caveat("its address is unknown: %v", err)
		}
		for _, address := range service.Status.LoadBalancer.Ingress {
			w.Addresses = append(w.Addresses, cmp.Or(address.Hostname, address.IP))
		}
	}
}

// clockSlack allows for a difference between this machine's clock and the leader's.
const clockSlack = time.Minute

func holder(lease *coordinationv1.LeaseSpec) string {
	if lease.HolderIdentity == nil || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil ||
		time.Since(lease.RenewTime.Time) > time.Duration(*lease.LeaseDurationSeconds)*time.Second+clockSlack {
		return ""
	}
	pod, _, _ := strings.Cut(*lease.HolderIdentity, "_")
	return pod
}

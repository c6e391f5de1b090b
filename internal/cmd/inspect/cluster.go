package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	contactTimeout = 10 * time.Second
	loadTimeout    = 3 * time.Minute
	clusterName    = "cluster"
)

// readCluster loads the cluster once for each installation. namespace chooses one, and may be empty.
func (s *source) readCluster(ctx context.Context, namespace string, shown *progress) ([]*loaded, error) {
	config, err := s.manager.Kubeconfig()
	if err != nil {
		return nil, fmt.Errorf("%w; or name manifests with -f", err)
	}
	config.WarningHandler = rest.NoWarnings{}
	// The watches would wait for an API server that is away.
	if err := contact(config); err != nil {
		return nil, fmt.Errorf("cannot reach the cluster: %w", err)
	}
	api, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	shown.begin("Looking for installations")
	plans, controllers, notes, err := s.planCluster(ctx, api, namespace)
	if err != nil {
		return nil, err
	}
	var all []*loaded
	for _, plan := range plans {
		w := &loaded{plan: plan, controllers: controllers, notes: notes, progress: shown}
		if err := w.loadCluster(ctx, config, api); err != nil {
			return nil, err
		}
		all = append(all, w)
	}
	return all, nil
}

func (s *source) planCluster(ctx context.Context, api client.Reader, namespace string) (plans []plan, controllers []*nginxController, notes []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	running, err := runningPlans(ctx, api, namespace)
	switch {
	case apierrors.IsForbidden(err) && namespace == "":
		notes = append(notes, "You may not list Deployments and DaemonSets, so no installation's flags were taken. Name its namespace with -n, or give its flags.")
	case err != nil:
		return nil, nil, nil, err
	case namespace != "" && len(running) == 0:
		return nil, nil, nil, fmt.Errorf("-n %s: no installation there routes traffic; to check only that namespace's objects, use --watch-namespace", namespace)
	}
	controllers, err = listControllers(ctx, api)
	if err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return nil, nil, nil, fmt.Errorf("cannot look for ingress-nginx: %w", err)
	}
	if namespace != "" {
		return plansFor(s.given, running, nil), controllers, notes, nil
	}
	return plansFor(s.given, running, controllers), controllers, notes, nil
}

// runningPlans has a plan for each workload that routes.
func runningPlans(ctx context.Context, api client.Reader, namespace string) (plans []plan, err error) {
	workloads, err := listWorkloads(ctx, api, namespace)
	if err != nil {
		return nil, err
	}
	for _, workload := range workloads {
		if err := workload.readFlags(ctx, api); err != nil {
			return nil, err
		}
		if workload.routes() {
			plans = append(plans, workload.plan())
		}
	}
	return plans, nil
}

func listControllers(ctx context.Context, api client.Reader) (controllers []*nginxController, err error) {
	var (
		deployments appsv1.DeploymentList
		daemonSets  appsv1.DaemonSetList
		classList   netv1.IngressClassList
	)
	for _, list := range []client.ObjectList{&deployments, &daemonSets, &classList} {
		if err := api.List(ctx, list); err != nil {
			return nil, err
		}
	}
	add := func(meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
		if _, flags := ingressnginx.Find(meta.Namespace, pod); flags != nil {
			controllers = append(controllers, &nginxController{name: meta.Namespace + "/" + meta.Name, flags: flags})
		}
	}
	for i := range deployments.Items {
		add(&deployments.Items[i].ObjectMeta, &deployments.Items[i].Spec.Template.Spec)
	}
	for i := range daemonSets.Items {
		add(&daemonSets.Items[i].ObjectMeta, &daemonSets.Items[i].Spec.Template.Spec)
	}
	var classes []*netv1.IngressClass
	for i := range classList.Items {
		classes = append(classes, &classList.Items[i])
	}
	giveClasses(controllers, classes)
	return controllers, nil
}

func (w *loaded) loadCluster(ctx context.Context, config *rest.Config, api client.Reader) error {
	w.byID, w.configMaps = map[report.ID]*manifest.Object{}, clusterConfigMaps(ctx, api)
	if err := w.open(config); err != nil {
		return err
	}
	w.progress.follow(func() string {
		states := w.Runtime().Store.States()
		total := len(states)
		return fmt.Sprintf("Reading the cluster: %d of %d kinds", len(slices.DeleteFunc(states, func(k store.KindState) bool { return k.State == store.Waiting })), total)
	})
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err := w.Load(ctx); err != nil {
		return fmt.Errorf("cannot read the cluster: %w; you need list and watch on each kind, or --watch-namespace", err)
	}
	for _, watched := range w.Runtime().Store.States() {
		// Nodes only supply status addresses.
		if watched.State == store.Forbidden && watched.Kind.Kind != "Node" {
			w.problems = append(w.problems, manifest.Problem{File: clusterName, Message: "you may not list kind " + watched.Kind.String() + ", so the result is incomplete"})
		}
	}
	for _, row := range w.Rows() {
		if row.Shape == suite.Route {
			for _, object := range w.Runtime().Store.Objects(row.Kind) {
				w.add(row.Kind, object)
			}
		}
	}
	slices.SortFunc(w.objects, func(a, b *manifest.Object) int { return idOf(a).Compare(idOf(b)) })
	w.addPolicies(ctx, api)
	return nil
}

func clusterConfigMaps(ctx context.Context, api client.Reader) configMapGetter {
	return func(namespace, name string) (*corev1.ConfigMap, error) {
		ctx, cancel := context.WithTimeout(ctx, contactTimeout)
		defer cancel()
		found := &corev1.ConfigMap{}
		err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found)
		if apierrors.IsNotFound(err) {
			return nil, read.ErrNotFound
		}
		return found, err
	}
}

// addPolicies looks only if an object of the Gateway API is served, since it has to read every CRD.
func (w *loaded) addPolicies(ctx context.Context, api client.Reader) {
	for owner := range w.Configs() {
		if owner.Group != gatewayv1.GroupName {
			continue
		}
		namespaces, _ := w.flags.GetStringSlice("watch-namespace") // It is of that type.
		if len(namespaces) == 0 {
			namespaces = []string{corev1.NamespaceAll}
		}
		if err := w.listPolicies(ctx, api, namespaces); err != nil {
			w.problems = append(w.problems, manifest.Problem{File: clusterName, Message: "cannot look for other products' policies, which may hold guards: " + err.Error()})
		}
		return
	}
}

func contact(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Timeout = contactTimeout
	probe, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		_, err = probe.ServerResourcesForGroupVersion("v1")
	}
	return err
}

func (w *loaded) add(info kind.Info, object kind.Object) {
	added := &manifest.Object{Object: object, Kind: info.GroupVersionKind()}
	if w.byID[idOf(added)] == nil {
		w.byID[idOf(added)], w.objects = added, append(w.objects, added)
	}
}

// addControllerConfigMaps looks in every namespace, since the controller's is seldom among the watched ones.
func (w *loaded) addControllerConfigMaps(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	named := slices.Collect(maps.Values(w.namedConfigMaps()))
	list, api := &metav1.PartialObjectMetadataList{}, w.Runtime().Client
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	err := api.List(ctx, list)
	for i := 0; err == nil && i < len(list.Items); i++ {
		item := &list.Items[i]
		name := client.ObjectKeyFromObject(item)
		if namedLikeIngressNginx(item) || namesStreams(item) || slices.Contains(named, name) || w.controllerReads(name) {
			found := &corev1.ConfigMap{}
			err = api.Get(ctx, name, found)
			if err == nil {
				w.add(configMaps, found)
			}
			err = client.IgnoreNotFound(err)
		}
	}
	if err != nil {
		w.problems = append(w.problems, manifest.Problem{File: clusterName, Message: "cannot look for ingress-nginx's ConfigMap, which may hold guards: " + err.Error()})
	}
}

func (w *loaded) controllerReads(name types.NamespacedName) bool {
	return slices.ContainsFunc(w.controllers, func(c *nginxController) bool { return c.flags[ingressnginx.ConfigMapFlag] == name.String() })
}

package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	contactTimeout = 10 * time.Second
	loadTimeout    = 3 * time.Minute
	clusterName    = "cluster"
)

func (w *loaded) readCluster(ctx context.Context, s *source) error {
	config, err := s.manager.Kubeconfig()
	if err != nil {
		return fmt.Errorf("%w; or name manifests with -f", err)
	}
	config.WarningHandler = rest.NoWarnings{}
	// The watches would wait for an API server that is away.
	if err := contact(config); err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	return w.loadCluster(ctx, s.manager, config)
}

func (w *loaded) loadCluster(ctx context.Context, flags manager.OfflineFlags, config *rest.Config) (err error) {
	if w.Offline, err = flags.Open(config); err != nil {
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
	return nil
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
	list, api := &metav1.PartialObjectMetadataList{}, w.Runtime().Client
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	err := api.List(ctx, list)
	for i := 0; err == nil && i < len(list.Items); i++ {
		if item := &list.Items[i]; namedLikeIngressNginx(item) || namesStreams(item) {
			found := &corev1.ConfigMap{}
			if err = api.Get(ctx, client.ObjectKeyFromObject(item), found); err == nil {
				w.add(configMaps, found)
			}
			err = client.IgnoreNotFound(err)
		}
	}
	if err != nil {
		w.problems = append(w.problems, manifest.Problem{File: clusterName, Message: "cannot look for ingress-nginx's ConfigMap, which may hold guards: " + err.Error()})
	}
}

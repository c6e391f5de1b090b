package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func init() {
	ca := certs.NewCA("Signalbox demo")
	register(scenario{
		order:   50,
		title:   "An Ingress from an annotated Service (the demo plays the CSI driver)",
		samples: "app-routing",
		suites:  []string{"app-routing", "ingress"},
		flags:   []string{"--azure-tenant-id=demo", "--ingress-class=signalbox,webapprouting.kubernetes.azure.com"},
		crds: func() ([]string, error) {
			return []string{controlplane.RepoPath("internal/test/e2e/derive/testdata/secrets-store.yaml")}, nil
		},
		prepare: func(ctx context.Context, d *demo) error {
			secret := ca.Issue("blog.example.test").Secret("keyvault-blog")
			secret.Namespace = metav1.NamespaceDefault
			return d.plane.Client.Create(ctx, secret)
		},
		check: func(ctx context.Context, d *demo) {
			d.request(ctx, "GET", "https://blog.example.test/", traffic.From("blog"), traffic.Trust(ca.Pool()))
			d.request(ctx, "GET", "http://blog.example.test/", traffic.Status(http.StatusPermanentRedirect))
			d.verify(ctx, "Deployment keyvault-blog", func() (string, error) { return placeholderMount(ctx, d) })
		},
	})
	register(scenario{
		order:   51,
		title:   "A NetworkPolicy from an app config",
		samples: "network-policy",
		suites:  []string{"network-policy"},
		crds: func() ([]string, error) {
			return []string{controlplane.RepoPath("config/crd/appconfigmgr.cft.dev")}, nil
		},
		check: func(ctx context.Context, d *demo) {
			d.verify(ctx, "NetworkPolicy shop-service--orders", func() (string, error) { return admitted(ctx, d) })
		},
	})
}

func placeholderMount(ctx context.Context, d *demo) (string, error) {
	var deployment appsv1.Deployment
	if err := d.plane.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "keyvault-blog"}, &deployment); err != nil {
		return "", err
	}
	return "mounts the SecretProviderClass " + deployment.Spec.Template.Spec.Volumes[0].CSI.VolumeAttributes["secretProviderClass"], nil
}

func admitted(ctx context.Context, d *demo) (string, error) {
	var policy networkingv1.NetworkPolicy
	if err := d.plane.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "shop-service--orders"}, &policy); err != nil {
		return "", err
	}
	var clients []string
	for _, rule := range policy.Spec.Ingress {
		for _, peer := range rule.From {
			name := peer.PodSelector.MatchLabels["app"]
			if peer.NamespaceSelector != nil {
				name = peer.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] + "/" + name
			}
			clients = append(clients, name)
		}
	}
	if want := []string{"storefront", "finance/reports"}; !slices.Equal(clients, want) {
		return "", fmt.Errorf("want the clients %v; got %v", want, clients)
	}
	return "admits " + strings.Join(clients, " and "), nil
}

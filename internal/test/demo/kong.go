package main

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

func init() {
	register(scenario{
		order:   20,
		title:   "Kong's plugins and consumers",
		samples: "kong",
		suites:  []string{"ingress", "kong"},
		crds:    func() ([]string, error) { return []string{controlplane.RepoPath("config/crd", kongv1.GroupName)}, nil },
		check:   checkKong,
	})
}

func checkKong(ctx context.Context, d *demo) {
	const url = "http://partners.example.test/v1/orders"
	d.request(ctx, "GET (no key)", url, traffic.Status(http.StatusUnauthorized))
	d.request(ctx, "GET (wrong key)", url, traffic.Status(http.StatusUnauthorized), traffic.Header("apikey", "guess"))
	d.request(ctx, "GET (trial's key)", url, traffic.All(
		traffic.From("partners"), traffic.Target("/orders"),
		traffic.BackendHeader("X-Consumer-Username", "trial"), traffic.BackendHeader("Apikey", ""),
		traffic.ResponseHeader("X-RateLimit-Limit-Hour", "1000"),
	), traffic.Header("apikey", "sample-key"))
	d.verify(ctx, "status of the KongConsumer trial", func() (string, error) {
		var consumer kongv1.KongConsumer
		if err := d.plane.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "trial"}, &consumer); err != nil {
			return "", err
		}
		if !meta.IsStatusConditionTrue(consumer.Status.Conditions, kong.Programmed) {
			return "", fmt.Errorf("want Programmed; got %v", consumer.Status.Conditions)
		}
		return kong.Programmed, nil
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func init() {
	ca := certs.NewCA("Signalbox demo")
	register(scenario{
		title:   "Ingress",
		samples: "ingress",
		suites:  []string{"ingress"},
		prepare: func(ctx context.Context, d *demo) error {
			secret := ca.Issue("shop.example.test").Secret("shop-tls")
			secret.Namespace = metav1.NamespaceDefault
			return d.plane.Client.Create(ctx, secret)
		},
		check: func(ctx context.Context, d *demo) { checkIngress(ctx, d, traffic.Trust(ca.Pool())) },
	})
}

func checkIngress(ctx context.Context, d *demo, trust traffic.Option) {
	d.request(ctx, "GET", "http://shop.example.test/", traffic.From("storefront"))
	d.request(ctx, "GET", "http://shop.example.test/api/orders?page=2", traffic.All(traffic.From("api"), traffic.Target("/api/orders?page=2")))
	d.request(ctx, "GET", "http://shop.example.test/apiary", traffic.From("storefront"))
	d.request(ctx, "GET (HTTP/2)", "https://shop.example.test/api", traffic.From("api"), trust, traffic.HTTP2())
	d.request(ctx, "GET", "http://pr-7.preview.example.test/", traffic.From("storefront"))
	d.request(ctx, "GET", "http://unknown.example.test/", traffic.Status(http.StatusNotFound))
	d.verify(ctx, "WebSocket wss://shop.example.test/live", func() (string, error) {
		return echo(d.client.WebSocket(ctx, "wss://shop.example.test/live", trust))
	})
	d.verify(ctx, "gRPC https://shop.example.test/shop.Stock/Watch", func() (string, error) {
		return echo(d.client.GRPC(ctx, "https://shop.example.test/shop.Stock/Watch", trust))
	})
	d.verify(ctx, "status of the Ingress shop", func() (string, error) { return shopAddress(ctx, d) })

	d.request(ctx, "GET", "http://shop.example.test/billing", traffic.Status(http.StatusServiceUnavailable))
	d.verify(ctx, "Event on the Ingress billing", func() (string, error) { return d.warning(ctx, "billing") })
	d.verify(ctx, "a new Ingress for new.example.test", func() (string, error) { return timeNewRoute(ctx, d) })
}

func echo(stream *traffic.Stream, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return `"hello" came back`, errors.Join(stream.Echo("hello"), stream.Close())
}

func shopAddress(ctx context.Context, d *demo) (string, error) {
	var shop networkingv1.Ingress
	if err := d.plane.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "shop"}, &shop); err != nil {
		return "", err
	}
	addresses := shop.Status.LoadBalancer.Ingress
	if len(addresses) != 1 || addresses[0].IP != publishedAddress {
		return "", fmt.Errorf("want the address %s; got %v", publishedAddress, addresses)
	}
	return "address " + addresses[0].IP, nil
}

// warning returns a Warning Event about the object of that name.
func (d *demo) warning(ctx context.Context, name string) (string, error) {
	var events corev1.EventList
	if err := d.plane.Client.List(ctx, &events, client.MatchingFields{"type": corev1.EventTypeWarning, "involvedObject.name": name}); err != nil {
		return "", err
	}
	if len(events.Items) == 0 {
		return "", errors.New("there is no Warning")
	}
	return events.Items[0].Reason + ": " + events.Items[0].Message, nil
}

func timeNewRoute(ctx context.Context, d *demo) (string, error) {
	var preview networkingv1.Ingress
	if err := d.plane.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "preview"}, &preview); err != nil {
		return "", err
	}
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: preview.Namespace, Name: "new"}, Spec: preview.Spec}
	ingress.Spec.Rules[0].Host = "new.example.test"

	start := time.Now()
	if err := d.plane.Client.Create(ctx, ingress); client.IgnoreAlreadyExists(err) != nil {
		return "", err
	}
	for {
		response, err := d.client.Do(ctx, "http://new.example.test/")
		if err != nil {
			return "", err
		}
		if err := traffic.From("storefront")(response); err == nil || time.Since(start) > checkTimeout {
			return fmt.Sprintf("served %s after the create call began", time.Since(start).Round(100*time.Microsecond)), err
		}
	}
}

// Command deploy applies an operator's generated manifests to the current cluster, or removes them. It needs kubectl.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// placeholderImage is what the generated Deployment names.
const placeholderImage = "operator"

type options struct {
	kustomization, image string
	timeout              time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.kustomization, "k", "config/default", "the kustomization")
	flag.StringVar(&o.image, "image", "", "the operator's image")
	flag.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait for the operator to be ready")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: deploy [FLAG]... apply|delete|print")
		flag.PrintDefaults()
	}
	flag.Parse()
	action := map[string]func(context.Context, options, objects) error{"apply": apply, "delete": remove, "print": printAll}[flag.Arg(0)]
	if action == nil || flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	all, err := kustomize(ctx, o.kustomization)
	if err == nil {
		err = action(ctx, o, all)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "deploy:", err)
		os.Exit(1)
	}
}

func printAll(_ context.Context, o options, all objects) error {
	if err := setImage(all, o.image); err != nil {
		return err
	}
	text, err := all.yaml()
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

func apply(ctx context.Context, o options, all objects) error {
	if err := setImage(all, o.image); err != nil {
		return err
	}
	secret, isFirst, err := provideCertificate(ctx, all)
	if err != nil {
		return err
	}
	now, later := slices.Concat(all.ofKind("Namespace"), secret, all.without("Namespace")), objects(nil)
	if isFirst {
		// Until the operator answers, its webhooks would deny every request.
		now, later = now.without(webhookKinds...), now.ofKind(webhookKinds...)
	}
	if err := now.apply(ctx); err != nil {
		return err
	}
	for _, deployment := range all.ofKind("Deployment") {
		err := kubectl(ctx, nil, os.Stdout, "rollout", "status", "--namespace="+deployment.GetNamespace(), "--timeout="+o.timeout.String(), "deployment/"+deployment.GetName())
		if err != nil {
			return fmt.Errorf("the operator is not ready; see `kubectl describe pods --namespace=%s`, and deploy again: %w", deployment.GetNamespace(), err)
		}
	}
	return later.apply(ctx)
}

// remove leaves the CRDs and the namespace, since deleting either would take users' objects with it.
func remove(ctx context.Context, _ options, all objects) error {
	going := all.without("CustomResourceDefinition", "Namespace")
	text, err := slices.Concat(going.ofKind(webhookKinds...), going.without(webhookKinds...)).yaml()
	if err != nil {
		return err
	}
	return kubectl(ctx, text, os.Stdout, "delete", "--ignore-not-found", "--filename=-")
}

func setImage(all objects, image string) error {
	if image == "" {
		return errors.New("name the operator's image with -image")
	}
	if _, err := name.ParseReference(image); err != nil {
		return fmt.Errorf("%q cannot name an image; write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST in lower case", image)
	}
	for _, deployment := range all.ofKind("Deployment") {
		for _, container := range items(deployment.Object, "spec", "template", "spec", "containers") {
			if container["image"] == placeholderImage {
				container["image"] = image
			}
		}
	}
	return nil
}

// items returns the objects in a list, which the caller may change.
func items(object map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

var webhookKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}

type objects []*unstructured.Unstructured

func (all objects) ofKind(kinds ...string) objects {
	return slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool { return !slices.Contains(kinds, o.GetKind()) })
}

func (all objects) without(kinds ...string) objects {
	return slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool { return slices.Contains(kinds, o.GetKind()) })
}

func (all objects) yaml() (documents []byte, err error) {
	for _, object := range all {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		documents = fmt.Appendf(documents, "---\n%s", text)
	}
	return documents, nil
}

// apply is server-side, since large CRDs overflow the annotation that a client-side one keeps.
func (all objects) apply(ctx context.Context) error {
	text, err := all.yaml()
	if err != nil || len(all) == 0 {
		return err
	}
	return kubectl(ctx, text, os.Stdout, "apply", "--server-side", "--force-conflicts", "--field-manager=signalbox-deploy", "--filename=-")
}

func kustomize(ctx context.Context, folder string) (all objects, err error) {
	var text bytes.Buffer
	if err := kubectl(ctx, nil, &text, "kustomize", folder); err != nil {
		return nil, err
	}
	decoder := utilyaml.NewYAMLToJSONDecoder(&text)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, object)
	}
}

// kubectl runs the program that $KUBECTL names, or else the one on the path.
func kubectl(ctx context.Context, input []byte, output io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("KUBECTL"), "kubectl"), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), output, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl %s: %w", args[0], err)
	}
	return nil
}

// Package ingressnginx recognises ingress-nginx's controllers, for `signalbox check` and `signalbox migrate`.
package ingressnginx

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
)

// The flags that name a ConfigMap. Both products have them.
const (
	ConfigMapFlag = "configmap"
	TCPFlag       = "tcp-services-configmap"
	UDPFlag       = "udp-services-configmap"
)

// ConfigMapFlags lists them.
var ConfigMapFlags = []string{ConfigMapFlag, TCPFlag, UDPFlag}

// ConvertedKeys are those of the ConfigMap that `signalbox migrate` turns into other settings.
var ConvertedKeys = []string{
	"add-headers", "allow-cross-namespace-resources", "client-body-timeout", "client-header-timeout",
	"keep-alive", "large-client-header-buffers", "proxy-set-headers", "proxy-stream-timeout",
}

// Flags are a controller's, by name without the dashes.
type Flags map[string]string

// Find returns the container that runs the controller, with its flags. Both are nil if the pod has none.
func Find(namespace string, pod *corev1.PodSpec) (*corev1.Container, Flags) {
	for i := range pod.Containers {
		container := &pod.Containers[i]
		words := slices.Concat(container.Command, container.Args)
		program := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, "/nginx-ingress-controller") })
		if program >= 0 {
			return container, parseFlags(words[program+1:], variables(namespace, container))
		}
	}
	return nil, nil
}

func variables(namespace string, container *corev1.Container) *strings.Replacer {
	var pairs []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from == nil {
			pairs = append(pairs, "$("+variable.Name+")", variable.Value)
		} else if from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			pairs = append(pairs, "$("+variable.Name+")", namespace)
		}
	}
	return strings.NewReplacer(append(pairs, "$(POD_NAMESPACE)", namespace)...)
}

func parseFlags(words []string, variables *strings.Replacer) Flags {
	flags, last := Flags{}, ""
	for _, word := range words {
		word = variables.Replace(word)
		if !strings.HasPrefix(word, "-") {
			flags[last] = word
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !hasValue {
			value = "true"
		}
		flags[name], last = value, name
	}
	return flags
}

// Controller is the name that the controller's IngressClasses give.
func (f Flags) Controller() string { return cmp.Or(f["controller-class"], class.NginxController) }

// AnnotatedClass is the class that the controller takes from an Ingress's annotation.
func (f Flags) AnnotatedClass() string { return cmp.Or(f["ingress-class"], "nginx") }

// Classes names those of the IngressClasses that the controller serves.
func (f Flags) Classes(all []*netv1.IngressClass) (names []string) {
	for _, object := range all {
		byName := f["ingress-class-by-name"] == "true" && object.Name == f.AnnotatedClass()
		if byName || object.Spec.Controller == f.Controller() {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Package class decides which objects belong to this controller, and whose defaults they get.
package class

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Controller names, as IngressClasses give them. An installation that has a name adds it to ours.
const (
	Controller      = "signalbox.dev/ingress-controller"
	NginxController = "k8s.io/ingress-nginx"
	KongController  = "ingress-controllers.konghq.com/kong"
)

var (
	// conventional gives the controller of a class that has no IngressClass.
	conventional = map[string]string{"nginx": NginxController, "kong": KongController}
	dialects     = map[string]routing.Dialect{NginxController: routing.Nginx, KongController: routing.Kong}
)

// Own is the name of an installation's own classes, before its name is added.
const Own = "signalbox"

// Annotation names an object's class. On an Ingress, spec.ingressClassName comes first.
const Annotation = "kubernetes.io/ingress.class"

// Settings says which classes are served, beside those whose controller is ours.
type Settings struct {
	Installation installation.Name
	Names        []string
	// SideBySide are served too, while their status is left to their own controller.
	SideBySide []string
	// NginxController is a further name for ingress-nginx's controller. It may be empty.
	NginxController string
	// Classless gives the Ingresses without a class to the first class of ingress-nginx's that is listed.
	Classless bool
	// Namespaces, unless it is nil, selects those whose Ingresses are served.
	Namespaces labels.Selector
}

func (s Settings) listed() []string { return slices.Concat(s.Names, s.SideBySide) }

// conventionalController gives the controller that a class's name implies. It is empty for our own.
func (s Settings) conventionalController(name string) (controller string, known bool) {
	if name == Own || name == s.Installation.Qualify(Own) {
		return "", true
	}
	controller, known = conventional[name]
	return controller, known
}

// Inputs is what the decision reads.
type Inputs struct {
	Settings   Settings
	Classes    read.Reader[netv1.IngressClass]
	Namespaces read.Optional[corev1.Namespace]
}

// Class is a class as it concerns this controller.
type Class struct {
	Name   string
	Served bool
	// Undecided is set in place of Served while the labels of an Ingress's namespace cannot be read.
	Undecided  bool
	SideBySide bool
	Dialect    routing.Dialect
	Parameters *netv1.IngressClassParametersReference
}

// OfIngress returns an Ingress's class. It is not served in a namespace that the selector leaves out.
func (in Inputs) OfIngress(ingress *netv1.Ingress) Class {
	class := in.namedBy(ingress)
	if !class.Served || in.Settings.Namespaces == nil {
		return class
	}
	namespace, err := in.Namespaces.Get("", ingress.Namespace)
	class.Undecided = err != nil
	class.Served = err == nil && in.Settings.Namespaces.Matches(labels.Set(namespace.Labels))
	return class
}

func (in Inputs) namedBy(ingress *netv1.Ingress) Class {
	if name := ingress.Spec.IngressClassName; name != nil && *name != "" {
		return in.Named(*name)
	}
	name := ingress.Annotations[Annotation]
	if name == "" && in.Settings.Classless {
		name = in.firstListed(routing.Nginx)
	}
	return in.Named(name)
}

// Named returns the class with that name or, for "", the cluster's default class.
func (in Inputs) Named(name string) Class {
	var object *netv1.IngressClass
	if name != "" {
		// A class that is named in the settings needs no object.
		object, _ = in.Classes.Get("", name)
	} else if object = in.defaultClass(); object != nil {
		name = object.Name
	} else {
		return Class{}
	}
	class := Class{Name: name, SideBySide: slices.Contains(in.Settings.SideBySide, name)}
	controller, known := in.Settings.conventionalController(name)
	if object != nil {
		controller, class.Parameters = object.Spec.Controller, object.Spec.Parameters
	} else if !known {
		controller = in.Settings.NginxController
	}
	class.Served = class.SideBySide || controller == in.Settings.Installation.Controller(Controller) || slices.Contains(in.Settings.Names, name)
	class.Dialect = dialects[controller]
	if controller != "" && controller == in.Settings.NginxController {
		class.Dialect = routing.Nginx
	}
	return class
}

// defaultClass is the newest of those marked as the default, as in the API server's admission.
func (in Inputs) defaultClass() (newest *netv1.IngressClass) {
	classes, _ := in.Classes.List("")
	for _, class := range classes {
		if class.Annotations[netv1.AnnotationIsDefaultIngressClass] == "true" &&
			(newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = class
		}
	}
	return newest
}

// Serves reports whether any class with the dialect is served.
func (in Inputs) Serves(dialect routing.Dialect) bool { return in.firstListed(dialect) != "" }

func (in Inputs) firstListed(dialect routing.Dialect) string {
	for _, name := range in.Settings.listed() {
		if name != "" && in.Named(name).Dialect == dialect {
			return name
		}
	}
	return ""
}

// MayServe is Serves before any IngressClass is known, when only the conventional names say whose a class is.
func (s Settings) MayServe(dialect routing.Dialect) bool {
	return slices.ContainsFunc(s.listed(), func(name string) bool {
		controller, known := s.conventionalController(name)
		return !known || dialects[controller] == dialect
	})
}

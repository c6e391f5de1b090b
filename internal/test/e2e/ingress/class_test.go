package ingress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const (
	ourController   = "signalbox.dev/ingress-controller"
	classAnnotation = "kubernetes.io/ingress.class"
)

func ingressClass(name, controller string) *networkingv1.IngressClass {
	return &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networkingv1.IngressClassSpec{Controller: controller}}
}

func ingressOfClass(name string, class *string) *networkingv1.Ingress {
	ingress := harness.Ingress(name, name+".test", "/", "web")
	ingress.Spec.IngressClassName = class
	return ingress
}

func TestClassByFieldAndAnnotation(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	annotated, foreign := ingressOfClass("annotated", nil), ingressOfClass("foreign", new("other"))
	annotated.Annotations = map[string]string{classAnnotation: "signalbox"}
	// A broken Ingress of another class is none of our business.
	foreign.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = "absent"
	e.Create(foreign, annotated, ingressOfClass("second", new("legacy")), ingressOfClass("classless", nil))
	m := e.StartManager("--ingress-class=signalbox,legacy")

	m.Expect("http://annotated.test/", traffic.From("web"))
	m.Expect("http://second.test/", traffic.From("web"))
	m.Expect("http://foreign.test/", notFound)
	m.Expect("http://classless.test/", notFound)

	e.AwaitAddresses(annotated, harness.PublishedAddress)
	e.Get(foreign)
	assert.Empty(t, harness.Addresses(foreign))
	assert.Empty(t, e.Warnings(foreign))

	// Only an update can make the two disagree, and then the field decides.
	e.Update(annotated, func() { annotated.Spec.IngressClassName = new("other") })
	m.Await("http://annotated.test/", notFound)
	e.AwaitAddresses(annotated)
}

func TestClassFollowsItsIngressClass(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	e.Create(ingressOfClass("web", &e.Namespace))
	m := e.StartManager()
	m.Expect("http://web.test/", notFound)

	class := ingressClass(e.Namespace, ourController)
	e.Create(class)
	m.Await("http://web.test/", traffic.From("web"))
	e.Delete(class)
	m.Await("http://web.test/", notFound)
}

// Not parallel: the default class is cluster-wide.
func TestClasslessIngressFollowsTheDefaultClass(t *testing.T) {
	e := harness.New(t)
	e.Backend("web")
	ingress, class := ingressOfClass("web", nil), ingressClass(e.Namespace, ourController)
	e.Create(ingress, class)
	m := e.StartManager()
	m.Expect("http://web.test/", notFound)

	e.Update(class, func() { class.Annotations = map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"} })
	m.Await("http://web.test/", traffic.From("web"))
	e.AwaitAddresses(ingress, harness.PublishedAddress)

	e.Update(class, func() { class.Annotations = nil })
	m.Await("http://web.test/", notFound)
}

// Not parallel: one manager sees every namespace.
func TestWatchedNamespaces(t *testing.T) {
	e := harness.New(t)
	other := e.In(e.NewNamespace())
	e.Backend("near")
	other.Backend("far")
	e.Create(harness.Ingress("near", "near.test", "/", "near"))
	other.Create(harness.Ingress("far", "far.test", "/", "far"))

	everywhere := e.StartManager("--watch-namespace=")
	everywhere.Expect("http://near.test/", traffic.From("near"))
	everywhere.Expect("http://far.test/", traffic.From("far"))

	limited := e.StartManager("--watch-namespace=" + e.Namespace)
	limited.Expect("http://near.test/", traffic.From("near"))
	limited.Expect("http://far.test/", notFound)
}

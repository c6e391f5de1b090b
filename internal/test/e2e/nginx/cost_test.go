package nginx_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// repeatedPath is an expression that takes about 100 KiB once compiled.
func repeatedPath(name string) string { return "/" + name + "/.{500}" }

func withPaths(paths ...string) func(*netv1.Ingress) {
	return func(i *netv1.Ingress) {
		rule := i.Spec.Rules[0].HTTP
		for _, path := range paths {
			rule.Paths = append(rule.Paths, harness.IngressPath(netv1.PathTypeImplementationSpecific, path, "web"))
		}
	}
}

func TestAnExpressionPastItsSizeClosesOnlyItsPath(t *testing.T) {
	s := newSite(t)
	huge := s.serve("huge", "/", "web", annotations{"use-regex": "true"}, withPaths("/big/"+strings.Repeat(".{1000}", 4000)))
	s.AwaitWarning(huge, "spec.rules[0].http.paths[1].path", "limit of 1 MiB")
	s.Expect("http://huge.test/BIG/x", closed)
	s.Expect("http://huge.test/other", fromWeb)
}

func TestAnObjectPastItsLimitIsRefusedAndKeepsItsClaims(t *testing.T) {
	s := newSite(t, "--max-compiled-memory=1Mi")
	s.serve("wide", "/", "web", nil, onHost("shop.test"))
	for family, with := range map[string]annotations{"nginx": {"use-regex": "true"}, "kong": {"konghq.com/regex-prefix": "/~"}} {
		prefix := map[string]string{"kong": "/~"}[family]
		paths := withPaths(prefix+repeatedPath(family+"-b"), prefix+repeatedPath(family+"-c"))
		costly := s.serve(family, prefix+repeatedPath(family+"-a"), "web", with, onHost("shop.test"), paths)
		s.AwaitWarning(costly, "the limit for one object is 0.25 MiB", "--max-compiled-memory")
		s.Expect("http://shop.test/"+family+"-b/x", closed)
	}
	s.Expect("http://shop.test/other", fromWeb)
}

func TestANamespacePastItsShareLosesItsYoungestObjects(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	other := e.In(e.NewNamespace())
	web := e.Backend("web")
	s := &site{e, e.StartManager("--suites=ingress", "--max-compiled-memory=1Mi", "--watch-namespace="+e.Namespace+","+other.Namespace), web}
	regex := annotations{"use-regex": "true"}
	var all []*netv1.Ingress
	for i := range 6 {
		name := fmt.Sprint("app", i)
		all = append(all, s.serve(name, "/", "web", regex, withPaths(repeatedPath(name), repeatedPath(name+"b"))))
	}
	s.AwaitWarning(all[5], "older objects have used up this namespace's 1 MiB")
	s.Expect("http://app0.test/", fromWeb)
	s.Expect("http://app5.test/", closed)

	other.Backend("web")
	other.Create(ingress("other", "/", "web", regex, withPaths(repeatedPath("a"), repeatedPath("b"))))
	s.Await("http://other.test/", traffic.Status(http.StatusOK))

	s.Delete(all[0])
	s.Await("http://app5.test/", fromWeb)
}

func TestIngressesPayOnceForTheSnippetThatTheyShare(t *testing.T) {
	s := newSite(t, "--max-compiled-memory=2Mi")
	var redirects strings.Builder
	for i := range 80 {
		fmt.Fprintf(&redirects, "rewrite ^/old%d$ /$ingress_name/new%[1]d permanent;\n", i)
	}
	s.serve("first", "/", "web", annotations{"server-snippet": redirects.String()}, onHost("shop.test"))
	for i := range 20 {
		s.serve(fmt.Sprint("app", i), fmt.Sprint("/app", i), "web", nil, onHost("shop.test"))
	}
	s.Expect("http://shop.test/app19", fromWeb)
	s.Expect("http://shop.test/old79", redirect(http.StatusMovedPermanently, "http://shop.test/first/new79"))
}

func TestAGuardOnAServiceClosesItsRoutes(t *testing.T) {
	s := newSite(t)
	service := &corev1.Service{}
	service.Name = "web"
	s.Update(service, func() {
		service.Annotations = map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "10.0.0.0/8"}
	})
	s.AwaitWarning(s.serve("shop", "/", "web", nil), "works only on an Ingress", "move the annotation")
	s.Await("http://shop.test/", closed)
}

func TestAConfigMapsGuardsCloseTheClassThatMissesThem(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	guards := &corev1.ConfigMap{Data: map[string]string{"whitelist-source-range": "10.0.0.0/8"}}
	guards.Name = "internal-ingress-nginx-controller"
	class := &netv1.IngressClass{Spec: netv1.IngressClassSpec{Controller: "k8s.io/ingress-nginx-internal"}}
	class.Name = e.Namespace
	class.Labels = map[string]string{"app.kubernetes.io/name": "ingress-nginx"}
	class.Annotations = map[string]string{"meta.helm.sh/release-name": "internal", "meta.helm.sh/release-namespace": e.Namespace}
	shop := ingress("shop", "/", "web", nil)
	shop.Spec.IngressClassName = &class.Name
	e.Create(guards, class, shop)

	named, controller := "--configmap="+e.Namespace+"/"+guards.Name, "--controller-class="+class.Spec.Controller
	for _, c := range []struct {
		flags  []string
		want   traffic.Check
		remedy string
	}{
		{[]string{named}, closed, "set " + controller},
		{[]string{controller}, closed, "set " + named},
		{[]string{named, controller}, traffic.Status(http.StatusForbidden), ""},
	} {
		m := e.StartManager(append(c.flags, "--suites=ingress", "--ingress-class="+class.Name)...)
		m.Expect("http://shop.test/", c.want)
		if c.remedy != "" {
			e.AwaitWarning(shop, c.remedy)
		}
		m.Stop()
	}
}

package nginx_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const (
	prefix  = netv1.PathTypePrefix
	exact   = netv1.PathTypeExact
	untyped = netv1.PathTypeImplementationSpecific
)

// guarded adds an allow list that the test's client is not on.
func guarded(with annotations) annotations {
	if with == nil {
		with = annotations{}
	}
	with["whitelist-source-range"] = "192.0.2.0/24"
	return with
}

func TestARequestReachesTheRuleThatIngressNginxChooses(t *testing.T) {
	type rule struct {
		pathType netv1.PathType
		path     string
		with     annotations
	}
	regex := func() annotations { return annotations{"use-regex": "true"} }
	s := newSite(t)
	for host, c := range map[string]struct {
		oldestFirst []rule
		want        map[string]traffic.Check
	}{
		"one-regex-makes-all": {
			[]rule{{prefix, "/", regex()}, {prefix, "/admin", guarded(nil)}},
			map[string]traffic.Check{"/Admin/x": forbidden, "/admin.php": forbidden, "/other": fromWeb},
		},
		"exact-with-rewrite": {
			[]rule{{prefix, "/", nil}, {exact, "/admin", guarded(annotations{"rewrite-target": "/"})}},
			map[string]traffic.Check{"/admin/users": forbidden, "/other": fromWeb},
		},
		"equal-lengths": {
			[]rule{{untyped, "/(.*)", regex()}, {untyped, "/docs", guarded(regex())}},
			map[string]traffic.Check{"/docs": forbidden, "/blog": fromWeb},
		},
		"second-alternative": {
			[]rule{{prefix, "/", nil}, {untyped, "/admin|/debug", guarded(regex())}},
			map[string]traffic.Check{"/app/debug": forbidden, "/app": fromWeb},
		},
		"guard-wins-a-tie": {
			[]rule{{untyped, "/admin", nil}, {prefix, "/admin", guarded(nil)}},
			map[string]traffic.Check{"/admin/x": forbidden},
		},
		"older-guard-stays": {
			[]rule{{untyped, "/admin", guarded(nil)}, {prefix, "/admin", nil}},
			map[string]traffic.Check{"/admin/x": forbidden},
		},
		"untyped-is-prefix": {
			[]rule{{prefix, "/", guarded(nil)}, {untyped, "/public", nil}},
			map[string]traffic.Check{"/publicity": forbidden, "/public/x": fromWeb},
		},
		"final-slash": {
			[]rule{{prefix, "/", nil}, {untyped, "/docs/", guarded(nil)}},
			map[string]traffic.Check{"/docs?q=1": redirect(http.StatusMovedPermanently, "http://final-slash.test/docs/?q=1"), "/docs/": forbidden},
		},
	} {
		for i, r := range c.oldestFirst {
			s.serve(fmt.Sprint(host, i), r.path, "web", r.with, onHost(host+".test"), ofType(r.pathType), inNginxClass)
		}
		for path, check := range c.want {
			s.Expect("http://"+host+".test"+path, check)
		}
	}
}

func TestAHostIsOneOfExpressionsOnlyWhileItHasOne(t *testing.T) {
	s := newSite(t)
	s.serve("shop", "/cart", "web", nil, inNginxClass)
	s.Expect("http://shop.test/CART", missing)
	regex := s.serve("regex", "/v[12]", "web", annotations{"use-regex": "true"}, onHost("shop.test"), inNginxClass)
	s.Expect("http://shop.test/CART", fromWeb)
	s.Delete(regex)
	s.Await("http://shop.test/CART", missing)
	s.Expect("http://shop.test/cart/7", fromWeb)
}

func TestUnmatchedPathsStayUnderTheirHostsGuard(t *testing.T) {
	s := newSite(t)
	s.serve("catch-all", "/", "web", nil, inNginxClass, asCatchAll)
	s.serve("guarded", "/app", "web", guarded(nil), inNginxClass)
	s.serve("open", "/app", "web", nil, inNginxClass)
	s.serve("moved", "/", "web", annotations{"rewrite-target": "https://new.test/"}, inNginxClass, func(i *netv1.Ingress) { i.Spec.Rules[0].HTTP = nil })
	s.Expect("http://guarded.test/other", forbidden)
	s.Expect("http://open.test/other", missing)
	s.Expect("http://moved.test/", redirect(http.StatusFound, "https://new.test/"))
	s.Expect("http://unknown.test/other", fromWeb)
}

func TestAnyTLSSectionRedirectsAllHosts(t *testing.T) {
	s := newSite(t)
	s.Create(certs.SelfSigned("aliased.test", "other-name.test").Secret("aliased"))
	for name, entry := range map[string]netv1.IngressTLS{
		"empty": {}, "second": {Hosts: []string{"first.test"}}, "deleted": {SecretName: "absent"}, "aliased": {SecretName: "aliased"},
	} {
		s.serve(name, "/", "web", annotations{"server-alias": map[bool]string{true: "other-name.test", false: name + ".alias.test"}[name == "aliased"]},
			inNginxClass, func(i *netv1.Ingress) { i.Spec.TLS = []netv1.IngressTLS{entry} })
		s.Expect("http://"+name+".test/a", redirect(http.StatusPermanentRedirect, "https://"+name+".test/a"))
	}
	s.Expect("http://other-name.test/a", redirect(http.StatusPermanentRedirect, "https://other-name.test/a"))
}

func TestOnlyLowerCaseLoosensAGuard(t *testing.T) {
	s := newSite(t)
	s.secret("users", map[string]string{"auth": "ann:{PLAIN}open"})
	satisfied := s.serve("any", "/", "web", guarded(annotations{"satisfy": "Any", "auth-type": "basic", "auth-secret": "users"}))
	s.Expect("http://any.test/", forbidden, password("ann", "open"))
	s.AwaitWarning(satisfied, "satisfy", "lower case")

	s.secret("ca", map[string]string{"ca.crt": string(certs.NewCA("ca").CertPEM)})
	s.serve("off", "/", "web", annotations{"auth-tls-secret": "ca", "auth-tls-verify-client": "Off"})
	s.Expect("https://off.test/", closed)
}

func TestNearMissOfAGuardClosesItsRoutes(t *testing.T) {
	s := newSite(t)
	for i, c := range []struct {
		key, remedy string
		want        traffic.Check
	}{
		{"whitelist-source-ranges", "whitelist-source-range", closed},
		{"Whitelist-Source-Range", "whitelist-source-range", closed},
		{"whitelist_source_range", "whitelist-source-range", closed},
		{"blacklist-source-range", "list-source-range", closed},
		{"limit-rsp", "limit-rp", closed},
		{"nginx.ingress.k8s.io/whitelist-source-range", "write nginx.ingress.kubernetes.io/whitelist-source-range", closed},
		{"ngnix.ingress.kubernetes.io/auth-url", "write nginx.ingress.kubernetes.io/auth-url", closed},
		{"ingress.nginx.kubernetes.io/auth-url", "write nginx.ingress.kubernetes.io/auth-url", closed},
		{"konghq.com/plugin", "write konghq.com/plugins", closed},
		{"konghq.io/plugins", "write konghq.com/plugins", closed},
		{"konghq.com/Methods", "write konghq.com/methods", closed},
		{"nginx.org/basic-auth-secret", "another controller", closed},
		{"nginx.ingress.k8s.io/proxy-read-timeout", "write nginx.ingress.kubernetes.io/proxy-read-timeout", fromWeb},
		{"proxy-body-sise", "proxy-body-size", fromWeb},
		{"konghq.com/strip-paths", "write konghq.com/strip-path", fromWeb},
	} {
		name := fmt.Sprint("slip", i)
		s.AwaitWarning(s.serve(name, "/", "web", annotations{c.key: "10"}), c.remedy)
		s.Expect("http://"+name+".test/", c.want)
	}
}

func TestAnIngressFollowsItsClassWhereverThatIsNamed(t *testing.T) {
	s := newSite(t)
	shop := s.serve("shop", "/", "web", nil, inNginxClass)
	for i, c := range []struct {
		field      *string
		annotation string
		served     bool
	}{{nil, "", false}, {nil, "nginx", true}, {new("nginx"), "", true}, {nil, "nginx", true}, {nil, "other", false}, {new("nginx"), "", true}} {
		// The backend's Host shows that this version is the one that is served.
		version, want := fmt.Sprint("v", i), missing
		s.Update(shop, func() {
			shop.Spec.IngressClassName, shop.Annotations = c.field, map[string]string{nginx.Prefix + "upstream-vhost": version}
			if c.annotation != "" {
				shop.Annotations["kubernetes.io/ingress.class"] = c.annotation
			}
		})
		if c.served {
			want = backendHost(version)
		}
		s.Await("http://shop.test/", want)
	}
}

func TestAClassIsServedWithoutTheRightToReadIt(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Create(ingress("field", "/", "web", nil, inNginxClass), ingress("annotated", "/", "web", annotations{"kubernetes.io/ingress.class": "nginx"}, func(i *netv1.Ingress) {
		i.Spec.IngressClassName = nil
	}))
	var role controlplane.Role
	for _, rule := range e.Roles()[0].Rules {
		if rule.Resources = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == "ingressclasses" }); len(rule.Resources) > 0 {
			role.Rules = append(role.Rules, rule)
		}
	}
	m := e.LaunchManager(e.Credentials(role), "--ingress-class=nginx", "--configmap=")
	m.AllowForbidden()
	m.AwaitReady()
	m.Await("http://annotated.test/", fromWeb)
	m.Await("http://field.test/", fromWeb)
}

package nginx_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// guards is written out, not read from the registry, so that a guard cannot lose its mark unnoticed.
var guards = strings.Fields(`allowlist-source-range whitelist-source-range denylist-source-range auth-type auth-secret auth-secret-type
	auth-url auth-method auth-proxy-set-headers auth-response-headers enable-global-auth configuration-snippet auth-snippet modsecurity-snippet stream-snippet
	enable-modsecurity enable-owasp-core-rules limit-rps limit-rpm limit-connections limit-burst-multiplier limit-rate limit-rate-after proxy-body-size
	ssl-redirect force-ssl-redirect backend-protocol proxy-ssl-secret proxy-ssl-verify proxy-ssl-verify-depth proxy-ssl-name proxy-ssl-protocols proxy-ssl-ciphers
	permanent-redirect temporal-redirect rewrite-target canary global-rate-limit global-rate-limit-window
	lua-resty-waf lua-resty-waf-debug secure-verify-ca-secret auth-unheard-of unheard-of-snippet ingress.kubernetes.io/whitelist-source-range`)

var hostGuards = strings.Fields(`auth-tls-secret auth-tls-verify-client auth-tls-verify-depth auth-tls-match-cn auth-tls-pass-certificate-to-upstream
	server-snippet ssl-passthrough ssl-ciphers`)

func TestAMalformedGuardClosesItsRoutes(t *testing.T) {
	s := newSite(t)
	all := slices.Concat(guards, hostGuards)
	var broken []*netv1.Ingress
	for i, name := range all {
		host := fmt.Sprint("guard-", i)
		with := annotations{name: "not ( valid\n"}
		if known := annotation.Lookup(name); known != nil && known.Needs != "" {
			with[known.Needs] = "absent"
		}
		broken = append(broken, ingress(host, "/guarded", "web", with))
		s.Create(broken[i], ingress(host+"-rest", "/", "web", nil, onHost(host+".test")))
	}
	for i, name := range all {
		url := fmt.Sprintf("http://guard-%d.test", i)
		s.AwaitWarning(broken[i], name, "503")
		s.Expect(url+"/guarded", closed)
		if i < len(guards) {
			s.Await(url+"/other", fromWeb)
		} else {
			s.Await(url+"/other", closed)
		}
	}
	for name := range annotation.Names {
		known := annotation.Lookup(name)
		assert.Equal(t, known.Restricts && known.Otherwise == "", slices.Contains(all, name), name)
	}
}

func TestAGuardThatCannotWorkClosesItsRoutes(t *testing.T) {
	s := newSite(t)
	s.secret("empty", map[string]string{"other": "x"})
	s.secret("no-hash", map[string]string{"auth": "ann:"})
	for name, with := range map[string]annotations{
		"digest":      {"auth-type": "digest", "auth-secret": "empty"},
		"fastcgi":     {"backend-protocol": "FCGI", "fastcgi-params-configmap": "absent"},
		"no-secret":   {"auth-type": "basic"},
		"no-type":     {"auth-secret": "empty"},
		"absent":      {"auth-type": "basic", "auth-secret": "absent"},
		"no-users":    {"auth-type": "basic", "auth-secret": "empty"},
		"no-ca":       {"auth-tls-secret": "empty"},
		"no-ca-named": {"auth-tls-verify-client": "on"},
		"no-comma":    {"allowlist-source-range": "127.0.0.0/8 10.2.0.0/16"},
		"no-ranges":   {"allowlist-source-range": ""},
		"variable":    {"auth-url": "http://auth.internal/$unheard_of"},
		"empty-label": {"auth-url": "https://auth..internal/"},
		"no-hash":     {"auth-type": "basic", "auth-secret": "no-hash"},
	} {
		s.AwaitWarning(s.serve(name, "/", "web", with), "503")
		s.Expect("http://"+name+".test/", closed)
	}

	// An edit that breaks a guard must not leave the older, wider version in force.
	edited := s.serve("edited", "/", "web", annotations{"allowlist-source-range": "127.0.0.0/8"})
	s.Await("http://edited.test/", fromWeb)
	s.Update(edited, func() { edited.Annotations[nginx.Prefix+"allowlist-source-range"] = "192.0.2.0/244" })
	s.Await("http://edited.test/", closed)
}

func TestWhatIngressNginxIgnoresClosesNothingInItsClass(t *testing.T) {
	s := newSite(t)
	for name, with := range map[string]annotations{
		"no-flag":    {"ssl-passthrough": "true"},
		"old-prefix": {"ingress.kubernetes.io/force-ssl-redirect": "true", "ingress.kubernetes.io/ssl-passthrough": "true"},
		"no-cors":    {"cors-allow-origin": "https://a.test/path"},
		"unit":       {"proxy-body-size": "50MB"},
		"word":       {"ssl-redirect": "yes", "backend-protocol": "h2c"},
	} {
		s.AwaitWarning(s.serve(name, "/", "web", with, inNginxClass), "ignored")
		s.Expect("http://"+name+".test/", fromWeb)
	}
	s.Expect("http://unit.test/", traffic.Status(http.StatusRequestEntityTooLarge), post(1<<20+1)...)

	s.serve("empty", "/", "web", annotations{"backend-protocol": "", "rewrite-target": "", "permanent-redirect": ""})
	s.Expect("http://empty.test/", fromWeb)
	s.serve("meant", "/", "web", annotations{"ingress.kubernetes.io/whitelist-source-range": "192.0.2.0/24"}, inNginxClass)
	s.Expect("http://meant.test/", closed)
}

func TestMalformedCORSSettingsAllowTheLeast(t *testing.T) {
	s := newSite(t)
	origin := traffic.Header("Origin", "https://a.test")
	for name, allowed := range map[string]string{"none": " ", "no-schemes": "a.test, b.test", "path": "https://a.test/"} {
		s.AwaitWarning(s.serve(name, "/", "web", annotations{"enable-cors": "true", "cors-allow-origin": allowed}), "no origin is allowed")
		s.Expect("http://"+name+".test/", traffic.All(fromWeb, traffic.ResponseHeader("Access-Control-Allow-Origin", "")), origin)
	}
	s.serve("credentials", "/", "web", annotations{"enable-cors": "true", "cors-allow-credentials": "no"})
	s.Expect("http://credentials.test/", traffic.All(
		traffic.ResponseHeader("Access-Control-Allow-Origin", "*"), traffic.ResponseHeader("Access-Control-Allow-Credentials", ""),
	), origin)
}

func TestOtherMistakesOnlyWarn(t *testing.T) {
	s := newSite(t)
	typo := s.serve("typo", "/", "web", annotations{"proxy-reed-timeout": "5", "enable-modsecurity": "false", "proxy-buffer-size": "8k"})
	s.Await("http://typo.test/", fromWeb)
	s.AwaitWarning(typo, "UnknownAnnotation", "nearest known one is proxy-read-timeout")
	s.Env.Await("no other Event", func() error { return harness.Want(len(s.Warnings(typo)) == 1, "got %v", s.Warnings(typo)) })
}

func TestEverySupportedAnnotationHasARequestLevelTest(t *testing.T) {
	here, err := filepath.Glob("*_test.go")
	require.NoError(t, err)
	besideNginx, err := filepath.Glob("../oracle/*_test.go")
	require.NoError(t, err)
	var source string
	for _, file := range slices.Concat(here, besideNginx) {
		if content, err := os.ReadFile(filepath.Clean(file)); assert.NoError(t, err) && file != "closed_test.go" {
			source += string(content)
		}
	}
	for name := range annotation.Names {
		if annotation.Lookup(name).Support == annotation.Supported {
			assert.True(t, strings.Contains(source, `"`+name+`"`), name)
		}
	}
}

func TestAnInventedRateLimitClosesNothing(t *testing.T) {
	s := newSite(t)
	invented := s.serve("invented", "/", "web", annotations{"rate-limit": "100", "rate-limit-window": "1m"})
	s.Expect("http://invented.test/", fromWeb)
	s.AwaitWarning(invented, "UnknownAnnotation", "rate-limit")
}

func TestASnippetSetsTheStatusOfAnAnnotationsLimit(t *testing.T) {
	s := newSite(t)
	s.serve("limited", "/", "web", annotations{"limit-rpm": "1", "configuration-snippet": "limit_req_status 418;"})
	s.Await("http://limited.test/", traffic.Status(http.StatusTeapot))
}

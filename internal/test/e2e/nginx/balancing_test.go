package nginx_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// spread counts the answers of each pod.
func (s *site) spread(url string, options ...traffic.Option) map[string]int {
	answers := map[string]int{}
	for range 40 {
		answers[s.Expect(url, traffic.Status(http.StatusOK), options...).Echo.Pod]++
	}
	return answers
}

func (s *site) scaleWeb(replicas int) {
	members := s.web.Pods
	for len(members) < replicas {
		members = append(members, s.EchoPod("web", len(members)+1))
	}
	s.web.SetPods(members...)
	s.Await("http://plain.test/", traffic.FromPod(fmt.Sprint("web-", replicas)))
}

func TestAffinityAndHashing(t *testing.T) {
	s := newSite(t)
	s.serve("plain", "/", "web", nil)
	s.scaleWeb(3)

	s.serve("sticky", "/shop", "web", annotations{"affinity": "cookie"})
	cookie, err := http.ParseSetCookie(s.Request("http://sticky.test/shop").Header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.Equal(t, "INGRESSCOOKIE /shop true false", fmt.Sprint(cookie.Name, " ", cookie.Path, " ", cookie.HttpOnly, " ", cookie.Secure))
	assert.Len(t, s.spread("http://sticky.test/shop", traffic.Header("Cookie", cookie.Name+"="+cookie.Value)), 1)

	s.serve("tuned", "/", "web", annotations{
		"affinity": "cookie", "affinity-mode": "persistent", "session-cookie-name": "route", "session-cookie-path": "/x", "session-cookie-domain": "tuned.test",
		"session-cookie-max-age": "600", "session-cookie-expires": "7200", "session-cookie-samesite": "strict", "session-cookie-secure": "true",
	})
	pinned := map[string]string{}
	for range 12 {
		response := s.Request("http://tuned.test/")
		cookie, err = http.ParseSetCookie(response.Header.Get("Set-Cookie"))
		require.NoError(t, err)
		pinned["route="+cookie.Value] = response.Echo.Pod
	}
	assert.Equal(t, "route /x tuned.test 600 true", fmt.Sprint(cookie.Name, " ", cookie.Path, " ", cookie.Domain, " ", cookie.MaxAge, " ", cookie.Secure))
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	assert.WithinDuration(t, time.Now().Add(2*time.Hour), cookie.Expires, 10*time.Minute)
	s.scaleWeb(8)
	for value, pod := range pinned {
		s.Expect("http://tuned.test/", traffic.FromPod(pod), traffic.Header("Cookie", value))
	}

	s.serve("hashed", "/", "web", annotations{"upstream-hash-by": "$arg_user", "load-balance": "ewma"})
	chosen := map[string]bool{}
	for user := range 16 {
		url := fmt.Sprint("http://hashed.test/?user=", user)
		first := s.Request(url).Echo.Pod
		chosen[first] = true
		s.Expect(url+"&other=1", traffic.FromPod(first))
	}
	assert.Greater(t, len(chosen), 1)
}

func TestLowestLatencyAvoidsASlowPod(t *testing.T) {
	s := newSite(t)
	slow := s.Network.NewPod("slow").Serve(pods.Port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second)
		pods.EchoHandler("web", "slow").ServeHTTP(w, r)
	}))
	s.web.SetPods(s.web.Pods[0], slow)
	s.serve("fast", "/", "web", annotations{"load-balance": "ewma"})
	s.Await("http://fast.test/", traffic.FromPod("slow"))
	assert.Less(t, s.spread("http://fast.test/")["slow"], 10, "round robin would give it 20")
}

func TestCanaries(t *testing.T) {
	s := newSite(t)
	s.Backend("next")
	fromNext := traffic.From("next")
	canary := func(host, path string, with annotations) *netv1.Ingress {
		with["canary"] = "true"
		return s.serve(host+"-canary", path, "next", with, onHost(host+".test"))
	}

	orphan := canary("words", "/api/(.*)", annotations{"canary-by-header": "X-Canary", "canary-by-cookie": "canary"})
	s.AwaitWarning(orphan, "CanaryWithoutMain")
	s.Expect("http://words.test/api/x", missing, traffic.Header("X-Canary", "always"))
	s.serve("words", "/api/(.*)", "web", annotations{"rewrite-target": "/$1"})
	s.Await("http://words.test/api/x", traffic.All(fromNext, traffic.Target("/x")), traffic.Header("X-Canary", "always"))
	s.Await("http://words.test/api/x", fromWeb, traffic.Header("X-Canary", "never"), traffic.Header("Cookie", "canary=always"))
	s.Expect("http://words.test/api/x", fromNext, traffic.Header("X-Canary", "other"), traffic.Header("Cookie", "canary=always"))
	s.Expect("http://words.test/api/x", fromWeb)

	for name, c := range map[string]struct {
		with     annotations
		yes, not string
	}{
		"value":   {annotations{"canary-by-header-value": "beta"}, "beta", "always"},
		"pattern": {annotations{"canary-by-header-pattern": "^eu-"}, "eu-west", "us-eu-"},
	} {
		c.with["canary-by-header"] = "Group"
		s.serve(name, "/", "web", nil)
		canary(name, "/", c.with)
		s.Expect("http://"+name+".test/", fromNext, traffic.Header("Group", c.yes))
		s.Expect("http://"+name+".test/", fromWeb, traffic.Header("Group", c.not))
	}

	s.serve("half", "/", "web", nil)
	weighted := canary("half", "/", annotations{"canary-weight": "500", "canary-weight-total": "1000"})
	assert.Len(t, s.spread("http://half.test/"), 2)
	s.Update(weighted, func() { weighted.Annotations["nginx.ingress.kubernetes.io/canary-weight"] = "1000" })
	s.Env.Await("all traffic on the canary", func() error { return harness.Want(s.spread("http://half.test/")["next-1"] == 40, "some is not") })

	s.serve("guarded", "/", "web", annotations{"allowlist-source-range": "192.0.2.0/24"})
	canary("guarded", "/", annotations{"canary-weight": "100"})
	s.Expect("http://guarded.test/", forbidden)

	s.serve("grpc", "/", "web", annotations{"backend-protocol": "GRPC"})
	s.AwaitWarning(canary("grpc", "/", annotations{"canary-weight": "100"}), "same backend protocol")
	s.Expect("http://grpc.test/", fromWeb)
}

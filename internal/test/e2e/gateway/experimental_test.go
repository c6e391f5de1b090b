package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestTheExperimentalChannel(t *testing.T) {
	t.Parallel()
	crds, err := gatewayapi.CRDs("experimental")
	require.NoError(t, err)
	plane := harness.NewIsolated(t, controlplane.Options{CRDs: []string{crds, ownCRDs}}).ControlPlane
	for name, test := range map[string]func(*testing.T, *rig){
		"external auth over HTTP": externalAuthOverHTTP, "external auth over gRPC": externalAuthOverGRPC, "sessions": sessions, "retry budget": retryBudget,
	} {
		t.Run(name, func(t *testing.T) {
			r := rigOn(harness.NewOn(t, plane), 1)
			r.createClass()
			test(t, r)
		})
	}
}

func (r *rig) routeWithAuth(name, service, settings string) {
	r.routeTo(name, fmt.Sprintf(`{filters: [{type: ExternalAuth, externalAuth: {backendRef: {name: %s, port: 80}, %s}}], %s}`, service, settings, toWeb))
}

func externalAuthOverHTTP(t *testing.T, r *rig) {
	r.Backend("web")
	auth := r.BackendFunc("auth", func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header().Set("X-Asked", fmt.Sprint(request.Method, " ", request.Host, request.RequestURI, " ", request.Header["Cookie"], request.Header["X-Other"], " ", string(body)))
		w.Header().Set("X-Extra", "1")
		switch request.Header.Get("Authorization") {
		case "":
			w.Header().Set("Location", "https://login.test/")
			w.WriteHeader(http.StatusFound)
		case "empty":
			w.WriteHeader(http.StatusNoContent)
		}
		_, _ = io.WriteString(w, "from auth")
	})
	r.routeWithAuth("app", "auth", `protocol: HTTP, forwardBody: {maxSize: 4}, http: {path: /check, allowedHeaders: [cookie], allowedResponseHeaders: [X-Asked, X-User]}`)
	r.routeWithAuth("all", "auth", `protocol: HTTP, http: {}`)
	r.routeWithAuth("lost", "absent", `protocol: HTTP, http: {}`)
	m := r.startShared()
	post := traffic.Method(http.MethodPost)

	admitted := m.Expect(appURL+"a?b=1", traffic.All(traffic.BackendHeader("X-Asked", "POST app.test/check/a?b=1 [c=1] [] abc"), traffic.BackendHeader("X-Extra", ""), traffic.BackendHeader("X-User", "")),
		asAnn, post, traffic.Body("abc"), traffic.Header("Cookie", "c=1"), traffic.Header("X-Other", "1"), traffic.Header("X-User", "root"))
	assert.Equal(t, "abc", admitted.Echo.Body)
	m.Expect(appURL, traffic.Status(http.StatusRequestEntityTooLarge), asAnn, post, traffic.Body("abcde"))
	assert.Equal(t, "from auth", m.Expect(appURL, traffic.ResponseHeader("Location", "https://login.test/")).Body)
	m.Expect(appURL, traffic.Status(http.StatusNoContent), traffic.Header("Authorization", "empty"))
	m.Expect("http://all.test/", traffic.All(traffic.BackendHeader("X-Asked", "POST all.test/ [] []"), traffic.BackendHeader("X-Extra", "1"), traffic.BackendHeader("Content-Type", "a/b")),
		asAnn, post, traffic.Body("abcde"), traffic.Header("Content-Type", "a/b"))
	m.Expect("http://lost.test/", closed, asAnn)
	auth.Pods[0].Stop()
	m.Expect(appURL, closed, asAnn)
}

// field encodes a message or a string under its number.
func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

// firstNumber encodes the integer of field 1.
func firstNumber(value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), value))
}

func externalAuthOverGRPC(t *testing.T, r *rig) {
	header := func(number protowire.Number, name, value string) string {
		return field(number, field(1, field(1, name), field(2, value)))
	}
	answers := map[string]string{
		"/admit?drop=1": field(1) + field(3, header(2, "x-user", "ann"), field(5, "cookie"), header(6, "x-seen", "1"), field(7, field(1, "a"), field(2, "b c")), field(8, "drop")),
		"/deny":         field(1, firstNumber(uint64(codes.PermissionDenied))) + field(2, field(1, firstNumber(401)), header(2, "www-authenticate", "Bearer"), field(3, "sign in")),
		"/terse":        field(1, firstNumber(uint64(codes.PermissionDenied))),
		"/empty":        "",
	}
	var last atomic.Value
	check := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var question, answer emptypb.Empty
		if err := decode(&question); err != nil {
			return nil, err
		}
		asked := string(question.ProtoReflect().GetUnknown())
		last.Store(asked)
		for path, encoded := range answers {
			if strings.Contains(asked, field(4, path)) {
				answer.ProtoReflect().SetUnknown([]byte(encoded))
				return &answer, nil
			}
		}
		return nil, status.Error(codes.Internal, "broken")
	}
	server, pod := grpc.NewServer(), r.Network.NewPod("auth")
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "envoy.service.auth.v3.Authorization", Methods: []grpc.MethodDesc{{MethodName: "Check", Handler: check}}}, nil)
	listener := pod.Listen(pods.Port)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.Expose(pods.NewService(r.Namespace, "auth"), pod)
	r.Backend("web")
	r.routeWithAuth("app", "auth", `protocol: GRPC, grpc: {}, forwardBody: {maxSize: 4}`)
	m := r.startShared()

	m.Expect(appURL+"admit?drop=1", traffic.All(traffic.Target("/admit?a=b%20c"), traffic.BackendHeader("X-User", "ann"), traffic.BackendHeader("Cookie", ""), traffic.ResponseHeader("X-Seen", "1")),
		traffic.Header("X-User", "root"), traffic.Header("Cookie", "c=1"), traffic.Body("abc"))
	for _, part := range []string{field(3, field(1, "cookie"), field(2, "c=1")), field(5, "app.test"), field(11, "abc"), field(2, "127.0.0.1")} {
		assert.Contains(t, last.Load(), part)
	}
	assert.Equal(t, "sign in", m.Expect(appURL+"deny", traffic.All(unauthorized, traffic.ResponseHeader("Www-Authenticate", "Bearer"))).Body)
	m.Expect(appURL+"terse", forbidden)
	m.Expect(appURL+"empty", forbidden)
	m.Expect(appURL+"broken", closed)
}

func sessions(t *testing.T, r *rig) {
	web := r.Expose(pods.NewService(r.Namespace, "web"), r.EchoPod("web", 1), r.EchoPod("web", 2))
	r.Expose(pods.NewService(r.Namespace, "other"), r.EchoPod("other", 1), r.EchoPod("other", 2))
	const split = `backendRefs: [{name: web, port: 80}, {name: other, port: 80}]`
	r.routeTo("cookie", `{sessionPersistence: {sessionName: pod, absoluteTimeout: 1h, cookieConfig: {lifetimeType: Permanent}}, `+split+`}`)
	r.routeTo("header", `{sessionPersistence: {type: Header, sessionName: X-Session}, `+split+`}`)
	r.routeTo("brief", `{sessionPersistence: {type: Header, sessionName: X-Session, absoluteTimeout: 1ms}, `+split+`}`)
	r.routeTo("service", `{`+toWeb+`}`)
	policy := r.put("XBackendTrafficPolicy", "web", `targetRefs: [{group: "", kind: Service, name: web}], sessionPersistence: {sessionName: ofservice}`)
	m := r.startShared()
	r.awaitPolicy(policy, "edge", "Accepted=True/Accepted")

	begin := func(host string) (first *traffic.Response, session traffic.Option) {
		first = m.Request("http://" + host + ".test/")
		if cookie, _, found := strings.Cut(first.Header.Get("Set-Cookie"), ";"); found {
			return first, traffic.Header("Cookie", cookie)
		}
		return first, traffic.Header("X-Session", first.Header.Get("X-Session"))
	}
	for host, cookie := range map[string]string{"cookie": `^pod=.*Max-Age=3600; HttpOnly`, "header": `^$`, "service": `^ofservice=[^;]+; Path=/; HttpOnly`} {
		first, session := begin(host)
		assert.Regexp(t, cookie, first.Header.Get("Set-Cookie"))
		for range 4 {
			m.Expect("http://"+host+".test/", traffic.All(traffic.FromPod(first.Echo.Pod), traffic.ResponseHeader("Set-Cookie", "")), session)
		}
	}
	elsewhere := func(first *traffic.Response) traffic.Check {
		return func(got *traffic.Response) error {
			return harness.Want(got.Status == http.StatusOK && got.Echo.Pod != first.Echo.Pod, "the answer is %v", got)
		}
	}
	first, session := begin("brief")
	m.Await("http://brief.test/", elsewhere(first), session)
	first, session = begin("service")
	web.SetPods(r.EchoPod("web", 3))
	assert.NotEmpty(t, m.Await("http://service.test/", elsewhere(first), session).Header.Get("Set-Cookie"))
}

func retryBudget(t *testing.T, r *rig) {
	var calls atomic.Int32
	r.BackendFunc("web", func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	})
	for _, name := range []string{"app", "other"} {
		r.routeTo(name, `{retry: {attempts: 2, codes: [502]}, `+toWeb+`}`)
	}
	r.put("XBackendTrafficPolicy", "web", `targetRefs: [{group: "", kind: Service, name: web}], retryConstraint: {budget: {percent: 1, interval: 1h}, minRetryRate: {count: 3, interval: 1h}}`)
	m := r.startShared()
	m.Expect(appURL, traffic.Status(http.StatusBadGateway))
	m.Expect("http://other.test/", closed)
	m.Expect(appURL, closed)
	assert.EqualValues(t, 3+2+1, calls.Load())
}

func TestASilentCallLastsAsLongAsItsClientAllows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	answer := make(chan struct{})
	r.BackendFunc("web", func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-answer:
			w.Header().Set("Grpc-Status", "0")
		case <-request.Context().Done():
		}
	})
	r.put("GRPCRoute", "app", "parentRefs: [{name: edge}], hostnames: [app.test], rules: [{"+toWeb+"}]")
	m := r.startShared("--backend-read-timeout=50ms")
	call := []traffic.Option{traffic.HTTP2(), traffic.Method(http.MethodPost), traffic.Header("Content-Type", "application/grpc")}
	go func() {
		defer close(answer)
		// Each of these outlasts the read time-out.
		for range 3 {
			response, err := m.Do(t.Context(), appURL+"s.S/Get", call...)
			if assert.NoError(t, err) {
				assert.Equal(t, "14", response.Header.Get("Grpc-Status"))
			}
		}
	}()
	m.Expect(appURL+"s.S/Get", traffic.ResponseHeader("Grpc-Status", "0"), append(call[:3:3], traffic.Header("Grpc-Timeout", "5M"))...)
}

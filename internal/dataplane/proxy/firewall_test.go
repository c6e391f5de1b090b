package proxy_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

func firewall(t testing.TB, lines ...string) *filterspec.ModSecurity {
	rules, err := seclang.Parse(strings.Join(lines, "\n"))
	require.NoError(t, err)
	return &filterspec.ModSecurity{Rules: seclang.Join(seclang.Rules{}, rules)}
}

const (
	engineOn   = "SecRuleEngine On"
	refuseEvil = `SecRule ARGS|XML:/* "@contains evil" "id:1,phase:2,deny,status:403"`
	asForm     = "Content-Type: application/x-www-form-urlencoded"
	asJSON     = "Content-Type: application/json"
	script     = "q=%3Cscript%3Ealert(1)%3C/script%3E"
)

func TestTheFirewallExaminesABodyBehindAnUpgrade(t *testing.T) {
	r := newRig(t)
	r.filtered(firewall(t, engineOn, seclang.CoreRules))
	assert.Equal(t, 403, r.post("/", script, asForm, "Connection: Upgrade", "Upgrade: websocket").Status)
	assert.Equal(t, "q=1", r.post("/", "q=1", asForm, "Connection: Upgrade", "Upgrade: websocket").seen().Body)
}

func TestTheFirewallExaminesEveryFieldOrRefuses(t *testing.T) {
	r := newRig(t)
	r.filtered(firewall(t, seclang.Recommended, engineOn, refuseEvil))
	many := strings.Repeat("a=1&", 1200)
	assert.Equal(t, 403, r.get("/?"+many+"q=evil").Status)
	assert.Equal(t, 403, r.post("/", many+"q=evil", asForm).Status)
	assert.Equal(t, 403, r.post("/", `{"a":[`+strings.Repeat("1000,", 1200)+`1],"q":"evil"}`, asJSON).Status)
	assert.Equal(t, 200, r.post("/", many+"q=good", asForm).Status)
	assert.Equal(t, 400, r.post("/", strings.Repeat("a=1&", seclang.MaxFields)+"q=evil", asForm).Status)

	r.filtered(firewall(t, engineOn, "SecArgumentsLimit 10", refuseEvil))
	assert.Equal(t, 400, r.get("/?"+many+"q=evil").Status)
}

func TestTheFirewallRefusesABodyThatItCannotExamine(t *testing.T) {
	r := newRig(t, func(o *proxy.Options) { o.MaxBufferMemory = 4 << 20 })
	padded := "a=" + strings.Repeat("x", 2000) + "&q=evil"
	const broken = "Content-Type: multipart/form-data; boundary=b"
	const switchOn = `SecAction "id:2,phase:1,pass,nolog,ctl:ruleEngine=On"`
	for name, c := range map[string]struct {
		rules      []string
		body, kind string
		want       int
	}{
		"past the limit":                      {[]string{engineOn, "SecRequestBodyLimit 1000"}, padded, asForm, 413},
		"past it, with the engine on later":   {[]string{switchOn, "SecRequestBodyLimit 1000"}, padded, asForm, 413},
		"past it, as the rules allow":         {[]string{engineOn, "SecRequestBodyLimit 1000", "SecRequestBodyLimitAction ProcessPartial"}, padded, asForm, 200},
		"past it, with rules that only log":   {[]string{"SecRequestBodyLimit 1000"}, padded, asForm, 200},
		"past the memory":                     {[]string{engineOn}, strings.Repeat(padded, 500), asForm, 413},
		"past that, with rules that only log": {nil, strings.Repeat(padded, 500), asForm, 200},
		"malformed":                           {[]string{engineOn}, "--b\r\nbroken\r\n\r\nevil", broken, 400},
		"malformed, with an exception":        {[]string{engineOn, "SecRuleRemoveById 200002"}, "--b\r\nbroken\r\n\r\nevil", broken, 200},
	} {
		r.filtered(firewall(t, append(c.rules, refuseEvil)...))
		got := r.do(http.MethodPost, "/", chunked(c.body), c.kind)
		if assert.Equal(t, c.want, got.Status, name) && c.want == 200 {
			assert.Len(t, got.seen().Body, len(c.body), name)
		}
	}
}

func TestALargeUploadPassesTheFirewallOnDisk(t *testing.T) {
	r := newRig(t, func(o *proxy.Options) { o.MaxBufferMemory = 1 << 20 })
	backend := r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		length, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(w, length)
	}))
	upload := func(field string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.bin\"\r\n\r\n" + strings.Repeat("x", 5<<20) +
			"\r\n--b\r\nContent-Disposition: form-data; name=\"q\"\r\n\r\n" + field + "\r\n--b--\r\n"
	}
	const multipart = "Content-Type: multipart/form-data; boundary=b"
	r.serve(route(routing.Policy{Filters: []routing.Filter{firewall(t, engineOn, refuseEvil), &filterspec.BufferRequest{}}}, backend))
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			assert.Equal(t, strconv.Itoa(len(upload("good"))), r.post("/", upload("good"), multipart).Body)
		})
	}
	clients.Wait()
	assert.Equal(t, 403, r.post("/", upload("evil"), multipart).Status)
}

func TestExceptionsApplyToTheirOwnRouteAlone(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	exceptions := map[string]string{
		"none":         "",
		"by-id":        "SecRuleRemoveById 941000-941999 949110",
		"by-tag":       `SecRuleRemoveByTag "attack-xss"`,
		"of-a-field":   `SecRuleUpdateTargetByTag attack-xss "!ARGS:/^Q$/|!ARGS:other"`,
		"of-a-path":    `SecRule REQUEST_URI "@beginsWith /" "id:1,phase:1,pass,nolog,ctl:ruleRemoveByTag=attack-xss"`,
		"of-an-action": `SecRuleUpdateActionById 949110 "pass"`,
		"elsewhere":    `SecRuleUpdateTargetByTag attack-xss "!ARGS:other"`,
	}
	var routes []routing.Route
	for name, exception := range exceptions {
		own := route(routing.Policy{Filters: []routing.Filter{firewall(t, engineOn, exception, seclang.CoreRules)}}, backend)
		own.Match.Path.Value = "/" + name
		routes = append(routes, own)
	}
	r.serve(routes...)
	for range 2 {
		for name := range exceptions {
			want := 200
			if name == "none" || name == "elsewhere" {
				want = 403
			}
			assert.Equal(t, want, r.get("/"+name+"?q=%3Cscript%3E").Status, name)
		}
	}
}

// doneSignal is closed by the first line of an access log.
type doneSignal struct {
	once sync.Once
	done chan struct{}
}

func (s *doneSignal) Write(line []byte) (int, error) {
	s.once.Do(func() { close(s.done) })
	return len(line), nil
}

func TestInspectionEndsWhenItsClientLeaves(t *testing.T) {
	log := &doneSignal{done: make(chan struct{})}
	r := newRig(t, func(o *proxy.Options) { o.AccessLog = log })
	// Together these would take many minutes.
	rules := []string{engineOn}
	for id := 1; id <= 2000; id++ {
		rules = append(rules, fmt.Sprintf(`SecRule ARGS "@rx [a-z]{1,40}\d\d" "id:%d,phase:2,deny"`, id))
	}
	r.filtered(firewall(t, rules...))
	body := strings.Repeat("a="+strings.Repeat("x", 1000)+"&", 1000)
	client := r.wire().send(postHead + asForm + "\r\nContent-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body)
	require.NoError(t, client.Conn.(*net.TCPConn).CloseWrite())
	receive(t, log.done)
	assert.Zero(t, r.dials.Load())
}

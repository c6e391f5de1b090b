package signin

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

const (
	// stateInName is how much of a login's state its cookie's name has.
	stateInName = 8
	// maxPendingLogins bounds the cookies that a browser gathers by starting logins that it never finishes.
	maxPendingLogins = 8
)

// loginJar gives each login a cookie of its own, so that several tabs can sign in at once.
func (o *openIDConnect) loginJar(state string) *cookieJar[pendingLogin] {
	jar := *o.logins
	jar.Cookie.Name += "_" + state[:min(len(state), stateInName)]
	return &jar
}

// pendingLogins returns the jars of the logins that the browser has begun, oldest first.
func (o *openIDConnect) pendingLogins(x *exchange.Exchange) (jars []*cookieJar[pendingLogin]) {
	for _, cookie := range (&http.Request{Header: x.Header.Map()}).Cookies() {
		state, ours := strings.CutPrefix(cookie.Name, o.logins.Cookie.Name+"_")
		if ours && len(state) == stateInName && state == strings.ToUpper(state) {
			jars = append(jars, o.loginJar(state))
		}
	}
	return jars
}

// clearOldLogins returns the values of Set-Cookie that make room for one more login.
func (o *openIDConnect) clearOldLogins(x *exchange.Exchange) (lines []string) {
	jars := o.pendingLogins(x)
	excess := max(len(jars)+1-maxPendingLogins, 0)
	// The answer stays small, however many cookies a client makes up.
	for _, jar := range jars[:min(excess, maxPendingLogins)] {
		lines = append(lines, jar.clear(x)...)
	}
	return lines
}

// hideCookies keeps the session and the pending logins from the backend.
func (o *openIDConnect) hideCookies(x *exchange.Exchange) {
	jars := o.pendingLogins(x)
	for _, jar := range jars[:min(len(jars), maxPendingLogins)] {
		jar.hide(x)
	}
	o.sessions.hide(x)
}

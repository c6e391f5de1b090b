package access

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/htpasswd"
)

var _ = steps.DefineGuard(newBasicAuth)

type basicAuth struct {
	*filterspec.BasicAuth
	headers   []string
	challenge string
	directory steps.Directory
	// decoy makes an unknown user cost as much time as a known one.
	decoy     string
	passwords *steps.Ref[*budget.Cache[[sha256.Size]byte, struct{}]]
}

func newBasicAuth(spec *filterspec.BasicAuth, site *steps.Site) (pipeline.Guard, error) {
	a := &basicAuth{BasicAuth: spec, headers: []string{"Authorization"}, challenge: Challenge("Basic", spec.Realm), directory: site.Directory}
	if spec.ProxyAuthorization {
		a.headers = []string{"Proxy-Authorization", "Authorization"}
	}
	if spec.Consumers != nil {
		return Authenticate(*spec.Consumers, site, a), nil
	}
	for _, hash := range spec.Hashes {
		a.decoy = max(a.decoy, hash)
	}
	a.passwords = steps.ShareCache[[sha256.Size]byte, struct{}](site)
	return a, nil
}

// Check tries the first header that names a known user.
func (a *basicAuth) Check(x *exchange.Exchange) *message.Response {
	for _, name := range a.headers {
		user, password, ok := basicCredentials(x.Header.Get(name))
		// A caller who goes on as the anonymous consumer must not show the backend a password either.
		if a.Consumers != nil && !a.KeepCredentials {
			x.Header.Del(name)
		}
		if !ok {
			continue
		}
		known, right, err := a.verify(x, user, password)
		if err != nil {
			return answer.Fail(x, http.StatusServiceUnavailable, exchange.ProcessorBudget)
		}
		if right {
			x.Identify("basic", user)
			a.hide(x)
			return nil
		} else if known {
			break
		}
	}
	response := steps.Refuse(x, http.StatusUnauthorized, a.Message)
	response.Header.Set("WWW-Authenticate", a.challenge)
	return response
}

func (a *basicAuth) hide(x *exchange.Exchange) {
	if !a.KeepCredentials {
		if a.Consumers == nil {
			hideAuthorization(x)
		}
		for _, name := range a.headers {
			x.Header.Del(name)
		}
	}
}

func (a *basicAuth) verify(x *exchange.Exchange, user, password string) (known, right bool, err error) {
	if a.Consumers == nil {
		hash, known := a.Hashes[user]
		right, err = a.verifyHash(x, cmp.Or(hash, a.decoy), password, known)
		return known, right, err
	}
	credential, consumer := a.directory.Credential(x.Namespace(), routing.BasicAuthCredential, user)
	right = credential != nil && credential.Secret != "" && htpasswd.Equal(credential.Secret, password)
	if right {
		Identify(x, consumer, credential, credential.Key)
	}
	return credential != nil, right, nil
}

// verifyHash remembers right passwords, since a good hash is slow on purpose. It fails if no turn comes.
func (a *basicAuth) verifyHash(x *exchange.Exchange, hash, password string, userKnown bool) (right bool, err error) {
	if !htpasswd.Slow(hash) {
		return htpasswd.Verify(hash, password) && userKnown, nil
	}
	passwords, key := a.passwords.MustGet(x), sha256.Sum256(fmt.Appendf(nil, "%q%s", hash, password))
	if _, remembered := passwords.Get(key); remembered && userKnown {
		return true, nil
	}
	endTurn, err := x.AwaitTurn(x.Budgets.Hashing)
	if err != nil {
		return false, err
	}
	defer endTurn()
	// A browser's first requests all wait here with the same password.
	if _, remembered := passwords.Get(key); remembered && userKnown {
		return true, nil
	}
	right = htpasswd.Verify(hash, password) && userKnown
	if right {
		passwords.Add(x.Namespace(), key, struct{}{})
	}
	return right, nil
}

// basicCredentials reads the value of an Authorization header.
func basicCredentials(authorization string) (user, password string, ok bool) {
	scheme, encoded, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return "", "", false
	}
	return strings.Cut(string(decoded), ":")
}

// hideAuthorization keeps the password from the backend, but not from later guards.
func hideAuthorization(x *exchange.Exchange) {
	if sent := x.Header.Values("Authorization"); sent != nil {
		x.Authorization = sent
	}
	x.Header.Del("Authorization")
}

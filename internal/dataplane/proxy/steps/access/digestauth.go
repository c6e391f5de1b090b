package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/icholy/digest"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// nonceLife bounds how long a proof could be replayed on another replica.
const nonceLife = time.Minute

var _ = steps.DefineGuard(func(spec *filterspec.DigestAuth, site *steps.Site) (pipeline.Guard, error) {
	// Every replica derives the same key, and so accepts the others' nonces.
	key := sha256.Sum256(fmt.Append(nil, spec.Hashes))
	return &digestAuth{spec, key[:], steps.ShareCache[usedProof, struct{}](site)}, nil
})

type usedProof string

type digestAuth struct {
	*filterspec.DigestAuth
	key  []byte
	used *steps.Ref[*budget.Cache[usedProof, struct{}]]
}

func (a *digestAuth) Check(x *exchange.Exchange) *message.Response {
	challenge := &digest.Challenge{Realm: a.Realm, Algorithm: "MD5", QOP: []string{"auth"}}
	if sent, err := digest.ParseCredentials(x.Header.Get("Authorization")); err == nil && a.proves(sent, *challenge, x) {
		replayed := a.used.MustGet(x).Add(x.Namespace(), usedProof(strings.Clone(sent.Response)), struct{}{})
		if !replayed && a.fresh(sent.Nonce) {
			x.Identify("digest", sent.Username)
			hideAuthorization(x)
			return nil
		}
		challenge.Stale = true
	}
	challenge.Nonce = a.nonce(strconv.FormatInt(time.Now().Unix(), 10) + "-" + rand.Text())
	response := answer.Error(x, http.StatusUnauthorized)
	response.Header.Set("WWW-Authenticate", challenge.String())
	return response
}

func (a *digestAuth) proves(sent *digest.Credentials, challenge digest.Challenge, x *exchange.Exchange) bool {
	hash := a.Hashes[sent.Username]
	challenge.Nonce = sent.Nonce
	if hash == "" || sent.URI != x.RequestURI || sent.Cnonce == "" {
		return false
	}
	right, err := digest.Digest(&challenge, digest.Options{Method: x.Method, URI: sent.URI, Count: sent.Nc, Username: sent.Username, A1: hash, Cnonce: sent.Cnonce})
	return err == nil && hmac.Equal([]byte(right.Response), []byte(sent.Response))
}

func (a *digestAuth) nonce(issue string) string {
	mac := hmac.New(sha256.New, a.key)
	mac.Write([]byte(issue))
	return fmt.Sprintf("%s.%x", issue, mac.Sum(nil)[:16])
}

func (a *digestAuth) fresh(nonce string) bool {
	issue, _, _ := strings.Cut(nonce, ".")
	second, _, _ := strings.Cut(issue, "-")
	issued, err := strconv.ParseInt(second, 10, 64)
	return err == nil && hmac.Equal([]byte(nonce), []byte(a.nonce(issue))) && time.Since(time.Unix(issued, 0)).Abs() < nonceLife
}

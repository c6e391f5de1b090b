// Package signin has the steps that keep a browser signed in, with encrypted cookies.
package signin

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.Session, site *steps.Site) (pipeline.Step, error) {
	s := &sessions{Session: spec, directory: site.Directory, jars: []*cookieJar[signedIn]{newCookieJar[signedIn](spec.Cookie, "session")}}
	if spec.Remember != nil {
		s.jars = append(s.jars, newCookieJar[signedIn](*spec.Remember, "remember"))
	}
	return s, nil
})

type sessions struct {
	*filterspec.Session
	directory steps.Directory
	// jars are the session's, and any that remembers it.
	jars []*cookieJar[signedIn]
}

// signedIn is who a session belongs to.
type signedIn struct {
	// Realm is needed, since another namespace's consumer of the same name has the same ID.
	Realm, Consumer, Type, Credential string
	// Digest ends the session when the credential's key or password changes.
	Digest string
}

func digestOf(credential *routing.Credential) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", credential.Key, credential.Secret))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

func signedInAs(x *exchange.Exchange) signedIn {
	return signedIn{x.Consumer.Realm(), x.ConsumerID, x.Credential.Type, x.Credential.ID, digestOf(x.Credential)}
}

func (s *sessions) Run(x *exchange.Exchange) exchange.Result {
	for _, fact := range s.RequestHeaders {
		x.Header.DelAlike("Session-" + fact)
	}
	current, stale := s.open(x)
	if current != nil && asksToLogOut(&s.Logout, x) {
		response := answer.New(http.StatusOK, "", nil)
		addCookies(response, s.clear(x))
		return exchange.Answer(response)
	}
	if current != nil && !s.resume(x, current.Data) {
		setCookies(x, s.clear(x))
		current = nil
	}
	if current != nil {
		s.describe(x, x.Header, s.RequestHeaders, current)
	}
	x.OnResponse(func(response *message.Response) {
		if x.Consumer == nil || x.Credential == nil {
			return
		}
		if current == nil || current.Data != signedInAs(x) {
			current, stale = newSession(signedInAs(x), x.Started), true
		}
		if stale {
			for _, jar := range s.jars {
				lines, _ := jar.seal(x, current) // It is small.
				addCookies(response, lines)
			}
		}
		s.describe(x, response.Header, s.ResponseHeaders, current)
	})
	return exchange.Continue()
}

// open also reports whether the cookies need to be sent again.
func (s *sessions) open(x *exchange.Exchange) (current *session[signedIn], stale bool) {
	current = s.jars[0].open(x)
	if current != nil {
		return current, s.jars[0].touch(current, x.Started)
	}
	if len(s.jars) == 1 {
		return nil, false
	}
	current = s.jars[1].open(x)
	if current != nil {
		current.Renewed, current.Used = x.Started.UnixMilli(), x.Started.UnixMilli()
	}
	return current, true
}

func (s *sessions) clear(x *exchange.Exchange) (lines []string) {
	for _, jar := range s.jars {
		lines = append(lines, jar.clear(x)...)
	}
	return lines
}

// resume fails once the consumer, or the credential that it signed in with, is gone or has changed.
func (s *sessions) resume(x *exchange.Exchange, who signedIn) bool {
	consumer := s.directory.Consumer(x.Namespace(), who.Consumer, "id")
	if consumer == nil || consumer.Realm() != who.Realm {
		return false
	}
	credentials := consumer.Spec().Credentials
	at := slices.IndexFunc(credentials, func(c routing.Credential) bool {
		return c.Type == who.Type && c.ID == who.Credential && digestOf(&c) == who.Digest && !access.Expired(&c, x.Started)
	})
	if at >= 0 {
		access.Identify(x, consumer, &credentials[at], who.Credential)
	}
	return at >= 0
}

func (s *sessions) describe(x *exchange.Exchange, header *message.Header, facts []string, current *session[signedIn]) {
	if len(facts) == 0 {
		return
	}
	consumer := x.Consumer.Spec()
	subject := cmp.Or(consumer.Username, consumer.CustomID)
	if s.HashSubject {
		sum := sha256.Sum256([]byte(subject))
		subject = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	values, left := []string{current.ID, s.Cookie.Audience, subject}, s.jars[0].timeLeft(current, x.Started)
	for _, time := range append([]time.Duration{slices.Min(left)}, left...) {
		values = append(values, "")
		if time != noEnd {
			values[len(values)-1] = strconv.Itoa(int(math.Ceil(time.Seconds())))
		}
	}
	for _, fact := range facts {
		header.SetOrDelete("Session-"+fact, routing.HeaderText(values[slices.Index(filterspec.SessionFacts, fact)]))
	}
}

// Package access has the guards that decide who may pass, and says who the caller is.
package access

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Identify tells later steps and the backend who is calling. credential is nil for an anonymous consumer,
// and consumer for a caller whom another system vouches for.
func Identify(x *exchange.Exchange, consumer exchange.Consumer, credential *routing.Credential, identifier string) {
	spec := &noConsumer
	if consumer != nil {
		spec = consumer.Spec()
	}
	x.Consumer, x.Credential, x.ConsumerID = consumer, credential, spec.ID
	anonymous := ""
	if credential == nil {
		anonymous = "true"
	}
	for _, header := range [...]filterspec.Header{
		{Name: "X-Consumer-Id", Value: spec.ID}, {Name: "X-Consumer-Username", Value: spec.Username},
		{Name: "X-Consumer-Custom-Id", Value: spec.CustomID}, {Name: "X-Credential-Identifier", Value: identifier},
		{Name: "X-Anonymous-Consumer", Value: anonymous},
	} {
		if header.Value == "" {
			x.Header.Del(header.Name)
		} else {
			x.Header.Set(header.Name, routing.HeaderText(header.Value))
		}
	}
}

var noConsumer routing.Consumer

// unauthorized is the 401 of Kong's authentication plugins.
func unauthorized(x *exchange.Exchange, challenge, reason string) *message.Response {
	response := answer.Message(x, http.StatusUnauthorized, reason)
	response.Header.Set("WWW-Authenticate", challenge)
	return response
}

// Authenticate adds what the steps that identify consumers have in common. check identifies the caller, or refuses.
func Authenticate(spec filterspec.Authentication, site *steps.Site, check pipeline.Guard) pipeline.GuardFunc {
	directory := site.Directory
	return func(x *exchange.Exchange) *message.Response {
		if spec.SkipPreflight && x.Method == http.MethodOptions || spec.Anonymous != "" && x.Credential != nil {
			return nil
		}
		refusal := check.Check(x)
		if refusal == nil || spec.Anonymous == "" || refusal.StatusCode != http.StatusUnauthorized {
			return refusal
		}
		consumer := directory.Consumer(x.Namespace(), spec.Anonymous, "id", "username")
		if consumer == nil {
			return answer.Message(x, http.StatusInternalServerError, "anonymous consumer "+spec.Anonymous+" is configured but doesn't exist")
		}
		Identify(x, consumer, nil, "")
		return nil
	}
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", " ", "\n", " ")

// Challenge builds the value of a WWW-Authenticate header. Only Basic needs a realm.
func Challenge(scheme, realm string) string {
	if realm == "" && scheme != "Basic" {
		return scheme
	}
	return routing.HeaderText(scheme + ` realm="` + quoter.Replace(realm) + `"`)
}

// WithError adds a bearer token's error code to a challenge.
func WithError(challenge, code string) string {
	if strings.Contains(challenge, " ") {
		challenge += ","
	}
	return challenge + ` error="` + code + `"`
}

package filterspec

import (
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
)

// ClaimRequirement asks a claim to have all the words of at least one of AnyOf.
type ClaimRequirement struct{ Path, AnyOf []string }

// OpenIDProvider is where a provider is found, and how often it is asked.
type OpenIDProvider struct {
	// Issuer is the URL under which the discovery document is.
	Issuer string
	// Keys, when set, replaces the document's jwks_uri.
	Keys string
	// NoDiscovery is for a provider that has only Keys. Issuer is then the name in its tokens.
	NoDiscovery bool
	// KeepFor is how long the document and keys are believed, and so how long a withdrawn key still works.
	KeepFor time.Duration
	// RefetchEvery is how often tokens with unknown keys may have the keys fetched again.
	RefetchEvery time.Duration
}

// TokenExpectations are what a token must meet, beside a good signature.
type TokenExpectations struct {
	// Issuers replace the discovered one, if there are any.
	Issuers []string
	Leeway  time.Duration
	// Client is the audience of an ID token, and empty for an access token.
	Client string
}

// SessionCookie is a cookie that holds a session, encrypted, so that replicas share nothing but the secret.
type SessionCookie struct {
	// Cookie has no value.
	Cookie http.Cookie
	// Only cookies of the same Secret and Audience are accepted.
	Secret, Audience string
	// A session ends when it is unused for Idling, not renewed for Rolling, or as old as Absolute. Zero is no limit.
	Idling, Rolling, Absolute time.Duration
	// SecureAsRequest leaves Secure off a cookie that is set over plain HTTP.
	SecureAsRequest bool
	// Persistent outlives the browser's session.
	Persistent bool
}

// Logout is how a client asks to end its session.
type Logout struct {
	Methods []string
	// Any of these that is set will do. BodyField is read from a form or JSON.
	QueryParam, BodyField, PathSuffix string
}

// OpenIDConnect admits the callers whom an identity provider vouches for.
type OpenIDConnect struct {
	Authentication
	Source    OpenIDProvider
	VerifyTLS bool
	Timeout   time.Duration
	Expect    TokenExpectations
	Require   []ClaimRequirement

	// Bearer is nil unless callers may bring a token, and Login unless browsers may sign in.
	Bearer *BearerToken
	Login  *Login

	// These are paths to claims. ConsumerBy are the fields of a consumer that ConsumerClaim may equal.
	CredentialClaim, GroupsClaim, ConsumerClaim []string
	ConsumerBy                                  []string
	ConsumerOptional                            bool

	// ClaimHeaders and the two tokens' headers go to the backend. An empty name is none.
	ClaimHeaders                     []ClaimHeader
	AccessTokenHeader, IDTokenHeader TokenHeader

	Unauthorized, Forbidden Refusal
}

// BearerToken says where a caller's token may be.
type BearerToken struct {
	InHeader, InQuery, InBody, Hide bool
	Cookie                          string
	// Audiences are this application's names, of which a token must have one. It is nil if a requirement checks that.
	Audiences []string
}

// ClaimHeader passes on a claim.
type ClaimHeader struct {
	Name string
	Path []string
}

// TokenHeader passes on a token, after Prefix.
type TokenHeader struct{ Name, Prefix string }

// Refusal is a message, or else a place to send the browser.
type Refusal struct{ Message, Location string }

// FilterName implements [routing.Filter].
func (*OpenIDConnect) FilterName() string { return "openid-connect" }

// Login is OpenID Connect's authorization code flow, with PKCE, and the session that follows it.
type Login struct {
	// Client's endpoints replace the discovered ones where they are set. Without a RedirectURL, the request's own is used.
	Client oauth2.Config
	// Params are added to the authorization request.
	Params url.Values
	// Start is false where sessions are honoured but none is begun. Refresh renews expired tokens.
	Start, Refresh bool
	// Redirect answers the provider's callback with AfterLogin, or else the page that was first asked for. Otherwise the backend answers it.
	Redirect   bool
	AfterLogin string

	Logout                  Logout
	EndSession, AfterLogout string

	// Pending holds a login while the browser is at the provider.
	Session, Pending SessionCookie
}

// Session remembers, in a cookie, the consumer that another step has identified.
type Session struct {
	Cookie SessionCookie
	// Remember, when set, is a second cookie from which an ended session starts again.
	Remember *SessionCookie
	Logout   Logout
	// RequestHeaders and ResponseHeaders are some of [SessionFacts], each sent as Session-FACT.
	RequestHeaders, ResponseHeaders []string
	HashSubject                     bool
}

// SessionFacts are what headers can tell of a session.
var SessionFacts = []string{"id", "audience", "subject", "timeout", "idling-timeout", "rolling-timeout", "absolute-timeout"}

// FilterName implements [routing.Filter].
func (*Session) FilterName() string { return "session" }

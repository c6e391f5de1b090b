// Package filterspec has the settings of every step. They are data: suites write them, and each data plane carries them out or refuses the route.
package filterspec

import (
	"net/netip"
	"time"

	"regexp"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// AddressList refuses clients in Deny, and those outside a non-empty Allow.
type AddressList struct {
	Allow, Deny []netip.Prefix
	// Status is zero for 403.
	Status int
	// Message, here and in other filters, words a refusal as a Kong plugin does. Without it, the route's Dialect has a page for the status.
	Message routing.Template
}

// Authentication is how a step that identifies consumers treats requests without a valid credential.
type Authentication struct {
	// Anonymous is the consumer, by ID or username, as whom they pass. The step is then skipped if an earlier one found a credential.
	Anonymous string
	// SkipPreflight lets OPTIONS requests pass.
	SkipPreflight bool
}

// BasicAuth answers 401 without a known user's password.
type BasicAuth struct {
	Realm string
	// Hashes maps users to htpasswd hashes.
	Hashes map[string]string
	// Consumers, when set, takes the users from consumers' credentials instead.
	Consumers *Authentication
	// ProxyAuthorization is read first.
	ProxyAuthorization bool
	// KeepCredentials passes the password on to the backend.
	KeepCredentials bool
	Message         routing.Template
}

// ExternalAuth asks another server whether to admit each request.
type ExternalAuth struct {
	// ID keeps this filter's cached answers apart from others'.
	ID     string
	URL    routing.Template
	Method string
	// Headers are set on the subrequest, after those that Subrequest stands for.
	Headers    []HeaderTemplate
	Subrequest Subrequest
	// Before sets variables for the subrequest, and Assign sets them from its answer.
	Before, Assign []Set
	// RequestRedirect replaces the value of X-Auth-Request-Redirect.
	RequestRedirect routing.Template
	// ResponseHeaders of the answer replace the client's, present or not.
	ResponseHeaders []string
	// SignIn turns a 401 into a 302, with the original URL as SignInParam.
	SignIn          routing.Template
	SignInParam     string
	AlwaysSetCookie bool
	CacheKey        routing.Template
	// CacheFor is how long an answer is kept, by status.
	CacheFor map[int]time.Duration
}

// Subrequest is which headers an authentication server gets beside the client's.
type Subrequest uint8

const (
	// ForwardedSubrequest has the forwarded headers that the backend gets, and X-Original-URL and its like.
	ForwardedSubrequest Subrequest = iota
	// IngressNginxSubrequest has those of ingress-nginx's auth-url.
	IngressNginxSubrequest
	// BareSubrequest has none, as with nginx's auth_request. The server's cookies do not reach the client.
	BareSubrequest
)

// AnyOf admits a request that one of its AddressList, BasicAuth and ExternalAuth filters admits.
type AnyOf struct{ Filters []routing.Filter }

// FilterName implements [Filter].
func (*AddressList) FilterName() string { return "address-list" }

// FilterName implements [Filter].
func (*BasicAuth) FilterName() string { return "basic-auth" }

// FilterName implements [Filter].
func (*ExternalAuth) FilterName() string { return "external-auth" }

// FilterName implements [Filter].
func (*AnyOf) FilterName() string { return "any-of" }

// ModSecurity inspects requests and responses.
type ModSecurity struct {
	Rules *seclang.RuleSet
	// TransactionID names a request in the log. It may be nil.
	TransactionID routing.Template
}

// FilterName implements [Filter].
func (*ModSecurity) FilterName() string { return "modsecurity" }

// DigestAuth answers 401 without proof of a known user's password, as in RFC 2617.
type DigestAuth struct {
	Realm string
	// Hashes maps users to the MD5 of user:realm:password.
	Hashes map[string]string
}

// FilterName implements [Filter].
func (*DigestAuth) FilterName() string { return "digest-auth" }

// AddressRule admits or refuses the clients in a range. The zero Range is every client.
type AddressRule struct {
	Range netip.Prefix
	Allow bool
}

// AddressRules follows the first rule that covers the client, and otherwise admits it.
type AddressRules struct{ Rules []AddressRule }

// FilterName implements [Filter].
func (*AddressRules) FilterName() string { return "address-rules" }

// ACL admits the consumers that are in one of the groups in Allow, or in none of those in Deny.
type ACL struct {
	Allow, Deny []string
	HideGroups  bool
	// PreferVouched checks a consumer by the groups that an identity provider names, if it names any.
	PreferVouched bool
	// ConsumerGroups count too.
	ConsumerGroups bool
}

// FilterName implements [routing.Filter].
func (*ACL) FilterName() string { return "acl" }

// BotDetection refuses the user agents in Deny and the well-known robots, unless they are in Allow.
type BotDetection struct{ Allow, Deny []*regexp.Regexp }

// FilterName implements [routing.Filter].
func (*BotDetection) FilterName() string { return "bot-detection" }

// HMACAuth identifies a consumer by a signature over the request's headers.
type HMACAuth struct {
	Authentication
	// Enforce are the headers that every signature must cover.
	Algorithms, Enforce []string
	ClockSkew           time.Duration
	// CheckBody compares the body with its Digest header.
	CheckBody, Hide bool
	Realm           string
}

// FilterName implements [routing.Filter].
func (*HMACAuth) FilterName() string { return "hmac-auth" }

// JWT identifies a consumer by a signed token.
type JWT struct {
	Authentication
	// Headers, Params and Cookies may hold the token.
	Headers, Params, Cookies []string
	// Claims are those of exp and nbf that are verified. KeyClaim names the credential.
	Claims   []string
	KeyClaim string
	// MaxExpiration is in seconds, or zero for no limit.
	MaxExpiration int64
	Base64Secret  bool
	Realm         string
}

// FilterName implements [routing.Filter].
func (*JWT) FilterName() string { return "jwt" }

// KeyAuth identifies a consumer by an API key.
type KeyAuth struct {
	Authentication
	// Names are those of the headers, parameters or fields that may hold the key.
	Names                     []string
	InHeader, InQuery, InBody bool
	// Hide keeps the key from the backend.
	Hide  bool
	Realm string
}

// FilterName implements [routing.Filter].
func (*KeyAuth) FilterName() string { return "key-auth" }

// LDAPAuth admits the users who can bind to a directory.
type LDAPAuth struct {
	Authentication
	Address               string
	TLS, StartTLS, Verify bool
	// A user's name is Attribute=USER,BaseDN.
	Attribute, BaseDN string
	// CacheFor is how long a password stays right, or wrong, without another bind.
	CacheFor, Timeout time.Duration
	// Scheme starts the Authorization header.
	Scheme, Realm string
	Hide          bool
}

// FilterName implements [routing.Filter].
func (*LDAPAuth) FilterName() string { return "ldap-auth" }

// WebhookSignature admits the requests that are signed as Standard Webhooks are.
type WebhookSignature struct {
	Secret string
	// Tolerance is how old a request may be.
	Tolerance time.Duration
}

// FilterName implements [routing.Filter].
func (*WebhookSignature) FilterName() string { return "standard-webhooks" }

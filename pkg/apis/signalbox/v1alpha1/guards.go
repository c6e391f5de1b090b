package v1alpha1

import gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

// Guards turn requests away. They run in the order of these fields.
type Guards struct {
	// Firewall inspects requests and responses with ModSecurity's rules.
	Firewall *Firewall `json:"firewall,omitempty"`
	// ConcurrencyLimit bounds the requests in flight from each client address, on each replica.
	ConcurrencyLimit *ConcurrencyLimit `json:"concurrencyLimit,omitempty"`
	// RateLimits each count a caller's requests to all the routes of this policy together.
	//
	// +kubebuilder:validation:MaxItems=8
	RateLimits []RateLimit `json:"rateLimits,omitempty"`
	// Addresses admits or refuses clients by their address, with 403. It is the one guard that also covers TLS, TCP and UDP routes.
	Addresses *Addresses `json:"addresses,omitempty"`
	// BasicAuth asks for a user's name and password. The backend does not get them.
	BasicAuth *BasicAuth `json:"basicAuth,omitempty"`
	// ForwardAuth asks another server about each request.
	ForwardAuth *ForwardAuth `json:"forwardAuth,omitempty"`
	// APIKey asks for a key. The backend does not get it.
	APIKey *APIKey `json:"apiKey,omitempty"`
	// JWT asks for a bearer token in the Authorization header.
	JWT *JWT `json:"jwt,omitempty"`
	// OIDC signs browsers in with an OpenID Connect provider, and keeps the session in an encrypted cookie.
	OIDC *OIDC `json:"oidc,omitempty"`
	// Satisfy is All, the default, or Any, with which one of addresses.allow, basicAuth and forwardAuth is enough.
	// It has no effect on another policy's guards.
	Satisfy Satisfy `json:"satisfy,omitempty"`
}

// Satisfy is All or Any.
//
// +kubebuilder:validation:Enum=All;Any
type Satisfy string

// The values of Satisfy.
const (
	SatisfyAll Satisfy = "All"
	SatisfyAny Satisfy = "Any"
)

// Firewall is a set of ModSecurity's rules.
//
// +kubebuilder:validation:XValidation:rule="has(self.rules) || has(self.coreRules) && self.coreRules",message="set coreRules, rules or both"
type Firewall struct {
	// Mode is Block, the default, or Log, which lets every request pass. A SecRuleEngine directive in rules replaces it.
	Mode FirewallMode `json:"mode,omitempty"`
	// CoreRules adds version 4 of the OWASP Core Rule Set, after rules.
	CoreRules bool `json:"coreRules,omitempty"`
	// Rules are directives in ModSecurity's language. Files, programs and look-ups are refused.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	Rules string `json:"rules,omitempty"`
	// SkipRecommendedSettings leaves out ModSecurity's recommended settings, which have bodies inspected.
	SkipRecommendedSettings bool `json:"skipRecommendedSettings,omitempty"`
}

// FirewallMode is Block or Log.
//
// +kubebuilder:validation:Enum=Block;Log
type FirewallMode string

// The modes.
const (
	FirewallBlock FirewallMode = "Block"
	FirewallLog   FirewallMode = "Log"
)

// ConcurrencyLimit bounds the requests in flight from each client address.
type ConcurrencyLimit struct {
	// Requests is how many may be in flight.
	//
	// +kubebuilder:validation:Minimum=1
	Requests int32 `json:"requests"`
	// StatusCode answers the others. The default is 429.
	StatusCode StatusCode `json:"statusCode,omitempty"`
	// Exempt clients have no limit.
	//
	// +kubebuilder:validation:MaxItems=1024
	Exempt []AddressRange `json:"exempt,omitempty"`
}

// RateLimit is so many requests in a period, for each caller. Replicas count together if --rate-limit-store is set, and otherwise each alone.
type RateLimit struct {
	// Requests is how many a caller may send in each period.
	//
	// +kubebuilder:validation:Minimum=1
	Requests int32 `json:"requests"`
	// Per is the period: Second, Minute, Hour or Day.
	Per Period `json:"per"`
	// Burst is how many requests may follow the first at once. By default a whole period's requests may come together.
	//
	// +kubebuilder:validation:Minimum=0
	Burst *int32 `json:"burst,omitempty"`
	// Header tells callers apart by its value. Without it, and for a request that lacks it, the client's address does.
	Header gatewayv1.HTTPHeaderName `json:"header,omitempty"`
	// StatusCode answers the requests beyond the limit. The default is 429.
	StatusCode StatusCode `json:"statusCode,omitempty"`
	// Exempt clients have no limit.
	//
	// +kubebuilder:validation:MaxItems=1024
	Exempt []AddressRange `json:"exempt,omitempty"`
}

// Period is Second, Minute, Hour or Day.
//
// +kubebuilder:validation:Enum=Second;Minute;Hour;Day
type Period string

// The periods.
const (
	Second Period = "Second"
	Minute Period = "Minute"
	Hour   Period = "Hour"
	Day    Period = "Day"
)

// Addresses are rules on the client's address.
//
// +kubebuilder:validation:XValidation:rule="has(self.allow) || has(self.deny)",message="set allow, deny or both"
type Addresses struct {
	// Allow admits only these clients.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8192
	Allow []AddressRange `json:"allow,omitempty"`
	// Deny refuses these clients, whatever else would admit them.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8192
	Deny []AddressRange `json:"deny,omitempty"`
}

// BasicAuth is HTTP's Basic scheme.
type BasicAuth struct {
	// SecretRef names the output of htpasswd. The default key is auth.
	SecretRef SecretKeyReference `json:"secretRef"`
	// Realm is shown in the browser's prompt.
	//
	// +kubebuilder:validation:MaxLength=256
	Realm string `json:"realm,omitempty"`
}

// ForwardAuth asks a server that is made for nginx or Traefik, such as oauth2-proxy or Authelia. The request has the client's
// headers, X-Original-URL and X-Original-Method, and no body. 2xx admits, 401 and 403 go to the client, and all else is a 500.
type ForwardAuth struct {
	// URL is the server's. It may hold variables, and never leads to a loopback or link-local address.
	//
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://\S+$`
	URL string `json:"url"`
	// Method is that of the request to the server. The default is GET.
	Method gatewayv1.HTTPMethod `json:"method,omitempty"`
	// RequestHeaders are set on the request to the server. Their values may hold variables.
	//
	// +kubebuilder:validation:MaxItems=32
	RequestHeaders []gatewayv1.HTTPHeader `json:"requestHeaders,omitempty"`
	// ResponseHeaders of the server's answer go to the backend. The client's own of these names never do.
	//
	// +kubebuilder:validation:MaxItems=64
	ResponseHeaders []gatewayv1.HTTPHeaderName `json:"responseHeaders,omitempty"`
	// SignInURL turns a 401 into a redirect. It may hold variables, and gets the original URL in the parameter rd.
	//
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(https?://|/)\S*$`
	SignInURL string `json:"signInURL,omitempty"`
}

// APIKey admits the callers who show a known key. The backend does not get the key.
type APIKey struct {
	// SecretName names a Secret of this namespace. Each of its entries is a client's name with that client's key.
	SecretName gatewayv1.ObjectName `json:"secretName"`
	// Header carries the key. The default is X-API-Key.
	Header gatewayv1.HTTPHeaderName `json:"header,omitempty"`
	// QueryParam may carry it instead.
	//
	// +kubebuilder:validation:MaxLength=256
	QueryParam string `json:"queryParam,omitempty"`
	// ClientHeader tells the backend the client's name.
	ClientHeader gatewayv1.HTTPHeaderName `json:"clientHeader,omitempty"`
}

// Claims say what a token must hold, and what the backend learns of it.
type Claims struct {
	// RequiredClaims must each be met, or the answer is 403.
	//
	// +kubebuilder:validation:MaxItems=16
	RequiredClaims []RequiredClaim `json:"requiredClaims,omitempty"`
	// ClaimHeaders pass claims to the backend. The client's own headers of these names never reach it.
	//
	// +kubebuilder:validation:MaxItems=32
	ClaimHeaders []ClaimHeader `json:"claimHeaders,omitempty"`
}

// ClaimName is a claim's name. Slashes lead into an object, as in realm_access/roles, unless the name is a URL.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=256
type ClaimName string

// RequiredClaim is met by a claim that has one of the values.
type RequiredClaim struct {
	// Claim is the claim's name.
	Claim ClaimName `json:"claim"`
	// Values are the alternatives. One of several words asks for all of them.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:items:Pattern=`\S`
	Values []string `json:"values"`
}

// ClaimHeader passes a claim on.
type ClaimHeader struct {
	// Claim is the claim's name.
	Claim ClaimName `json:"claim"`
	// Header is where the backend finds it.
	Header gatewayv1.HTTPHeaderName `json:"header"`
}

// JWT admits the callers whose token is signed by the issuer, and is valid now.
//
// +kubebuilder:validation:XValidation:rule="has(self.jwksURL) || self.issuer.startsWith('https://') || self.issuer.startsWith('http://')",message="an issuer that is no URL needs a jwksURL"
type JWT struct {
	// Issuer is the claim iss. Without jwksURL, it is also where the provider's discovery document is.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Issuer string `json:"issuer"`
	// JWKSURL is where the issuer's public keys are.
	//
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://\S+$`
	JWKSURL string `json:"jwksURL,omitempty"`
	// Audiences are this application's names. A token must have one in its claim aud.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Audiences []string `json:"audiences"`

	Claims `json:",inline"`
}

// OIDC is OpenID Connect's authorization code flow, with PKCE.
type OIDC struct {
	// Issuer is the URL under which the provider's discovery document is.
	//
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://\S+$`
	Issuer string `json:"issuer"`
	// ClientID is the provider's name for this application.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ClientID string `json:"clientID"`
	// ClientSecretRef names the client's secret, which also protects the cookie. The default key is client-secret.
	ClientSecretRef SecretKeyReference `json:"clientSecretRef"`
	// RedirectURL is where the provider sends the browser back. It must lead to a route of this policy. The default is the request's own URL.
	//
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://\S+$`
	RedirectURL string `json:"redirectURL,omitempty"`
	// Scopes are asked for beside openid.
	//
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	Scopes []string `json:"scopes,omitempty"`
	// LogoutPath ends the session, when a request's path ends in it.
	//
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/\S+$`
	LogoutPath string `json:"logoutPath,omitempty"`
	// CookieDomain shares the session between the hosts under a domain.
	CookieDomain gatewayv1.PreciseHostname `json:"cookieDomain,omitempty"`
	// ForwardAccessToken sends the backend the access token, in the Authorization header.
	ForwardAccessToken bool `json:"forwardAccessToken,omitempty"`

	Claims `json:",inline"`
}

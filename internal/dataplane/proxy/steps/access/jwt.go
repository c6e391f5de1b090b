package access

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.JWT, site *steps.Site) (pipeline.Guard, error) {
	check := &jwtAuth{spec, site.Directory, Challenge("Bearer", spec.Realm), steps.ShareCache[keySource, any](site)}
	return Authenticate(spec.Authentication, site, check), nil
})

type jwtAuth struct {
	*filterspec.JWT
	directory steps.Directory
	challenge string
	keys      *steps.Ref[*budget.Cache[keySource, any]]
}

// keySource is what a parsed key depends on.
type keySource struct{ algorithm, secret string }

func algorithmOf(credential *routing.Credential) string { return cmp.Or(credential.Algorithm, "HS256") }

// VerificationKey returns a credential's key in the form that its algorithm takes.
func VerificationKey(credential *routing.Credential) (key any, err error) {
	secret := []byte(credential.Secret)
	switch jwt.GetSigningMethod(algorithmOf(credential)).(type) {
	case *jwt.SigningMethodHMAC:
		if len(secret) == 0 {
			return nil, errors.New("it has no secret")
		}
		return secret, nil
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS:
		key, err = jwt.ParseRSAPublicKeyFromPEM(secret)
	case *jwt.SigningMethodECDSA:
		key, err = jwt.ParseECPublicKeyFromPEM(secret)
	case *jwt.SigningMethodEd25519:
		key, err = jwt.ParseEdPublicKeyFromPEM(secret)
	default:
		return nil, errors.New("its algorithm must be HS, RS, ES or PS with 256, 384 or 512, or EdDSA")
	}
	if err != nil {
		return nil, errors.New("rsa_public_key is not a PEM public key for its algorithm")
	}
	return key, nil
}

func (p *jwtAuth) tokens(x *exchange.Exchange) (tokens []string) {
	query := payload.ParseForm(x.Out.Query)
	for _, name := range p.Params {
		tokens = append(tokens, query.Values(name)...)
	}
	for _, name := range p.Cookies {
		tokens = append(tokens, x.Cookie(name))
	}
	for _, name := range p.Headers {
		if values := payload.HeaderValues(x.Header, name); len(values) > 0 {
			if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
				tokens = append(tokens, strings.TrimSpace(token))
			}
		}
	}
	slices.Sort(tokens)
	return slices.DeleteFunc(slices.Compact(tokens), func(token string) bool { return token == "" })
}

func (p *jwtAuth) Check(x *exchange.Exchange) *message.Response {
	tokens, challenge := p.tokens(x), WithError(p.challenge, "invalid_token")
	var fault map[string]string
	switch len(tokens) {
	case 0:
		fault, challenge = payload.MessageBody("Unauthorized"), p.challenge
	case 1:
		fault = p.verify(x, tokens[0])
		if len(fault) == 0 {
			return nil
		}
	default:
		fault = payload.MessageBody("Multiple tokens provided")
	}
	response := answer.JSON(http.StatusUnauthorized, fault)
	response.Header.Set("WWW-Authenticate", challenge)
	return response
}

// verify identifies the token's consumer, or returns the body of the refusal.
func (p *jwtAuth) verify(x *exchange.Exchange, text string) map[string]string {
	claims, parser := jwt.MapClaims{}, jwt.NewParser(jwt.WithoutClaimsValidation())
	token, _, err := parser.ParseUnverified(text, claims)
	switch {
	case errors.Is(err, jwt.ErrTokenUnverifiable) || err == nil && token.Method == jwt.SigningMethodNone:
		return payload.MessageBody("Bad token; invalid alg")
	case err != nil:
		return payload.MessageBody("Bad token; invalid JSON")
	}
	named := claims[p.KeyClaim]
	if named == nil {
		named = token.Header[p.KeyClaim]
	}
	issuer, _ := named.(string)
	if named == nil {
		return payload.MessageBody("No mandatory '" + p.KeyClaim + "' in claims")
	} else if issuer == "" {
		return payload.MessageBody("Invalid '" + p.KeyClaim + "' in claims")
	}
	credential, consumer := p.directory.Credential(x.Namespace(), routing.JWTCredential, issuer)
	if credential == nil {
		return payload.MessageBody("No credentials found for given '" + p.KeyClaim + "'")
	}
	if token.Method.Alg() != algorithmOf(credential) {
		return payload.MessageBody("Invalid algorithm")
	}
	key := p.keyOf(x, credential)
	if key == nil {
		return payload.MessageBody("Invalid key/secret")
	}
	if _, err := parser.Parse(text, func(*jwt.Token) (any, error) { return key, nil }); err != nil {
		return payload.MessageBody("Invalid signature")
	}
	faults := p.checkClaims(claims, float64(time.Now().Unix()))
	if len(faults) == 0 {
		// One credential, such as an identity provider's, may sign the tokens of many users.
		x.Identify("jwt", text)
		Identify(x, consumer, credential, credential.Key)
	}
	return faults
}

func (p *jwtAuth) keyOf(x *exchange.Exchange, credential *routing.Credential) any {
	keys, source := p.keys.MustGet(x), keySource{credential.Algorithm, credential.Secret}
	key, parsed := keys.Get(source)
	if !parsed {
		key, _ = VerificationKey(credential) // The consumer has been told.
		keys.Add(x.Namespace(), source, key)
	}
	if _, symmetric := key.([]byte); !symmetric || !p.Base64Secret {
		return key
	}
	text := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(credential.Secret)
	if decoded, err := base64.RawStdEncoding.DecodeString(text); err == nil && len(decoded) > 0 {
		return decoded
	}
	return nil
}

func (p *jwtAuth) checkClaims(claims jwt.MapClaims, now float64) map[string]string {
	faults := map[string]string{}
	for _, name := range p.Claims {
		switch moment, ok := claims[name].(float64); {
		case !ok:
			faults[name] = "must be a number"
		case name == "nbf" && moment > now:
			faults[name] = "token not valid yet"
		case name == "exp" && moment <= now:
			faults[name] = "token expired"
		case name == "exp" && p.MaxExpiration > 0 && moment-now > float64(p.MaxExpiration):
			faults[name] = "exceeds maximum allowed expiration"
		}
	}
	return faults
}

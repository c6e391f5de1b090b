package wanted

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

const weekInSeconds = 7 * 24 * 60 * 60

// signInSession is what both kinds of sign-in share.
type signInSession struct {
	scope, cookie, onUnauthenticated string
	timeout                          int64
}

// authenticated puts the sign-in that the Ingress or its Service asks for before an answer.
func (r *router) authenticated(then Answer, services []*corev1.Service) (Answer, error) {
	if r.backendsOnly {
		return then, nil
	}
	a := annotations{member: r.Member}
	for _, service := range services {
		own := annotations{member: r.Member, service: service}
		if len(services) == 1 {
			a = own
		} else if kind, ok := own.onService(annotation.AuthType); ok && kind != "none" {
			own.invalid(annotation.AuthType, "move it to the Ingress", "a Service that shares a forward with others cannot have its own sign-in")
		}
	}
	kind := a.choice(annotation.AuthType, "none", "cognito", "oidc")
	if kind == "" || kind == "none" {
		return then, nil
	}
	s := signInSession{
		scope:   a.text("auth-scope", "openid"),
		cookie:  a.text("auth-session-cookie", "AWSELBAuthSessionCookie"),
		timeout: int64(a.number("auth-session-timeout", weekInSeconds, 1, weekInSeconds)),
	}
	s.onUnauthenticated = cmp.Or(a.choice("auth-on-unauthenticated-request", "authenticate", "allow", "deny"), "authenticate")
	var (
		signIn *types.Action
		err    error
	)
	if kind == "cognito" {
		signIn = s.cognito(a)
	} else {
		signIn, then.SecretVersion, err = s.oidc(a, r.in.Secrets)
	}
	if err != nil {
		return Answer{}, err
	}
	if signIn == nil {
		return Unavailable(), nil
	}
	signIn.Order = aws.Int32(1)
	then.Actions[0].Order = aws.Int32(2)
	then.Actions = []types.Action{*signIn, then.Actions[0]}
	return then, nil
}

// SignsIn reports whether a sign-in comes before the answer.
func (a Answer) SignsIn() bool { return len(a.Actions) > 1 }

func (s signInSession) cognito(a annotations) *types.Action {
	const name = "auth-idp-cognito"
	var idp struct {
		UserPoolARN, UserPoolClientID, UserPoolDomain string
		AuthenticationRequestExtraParams              map[string]string
	}
	if !a.decode(name, &idp) || slices.Contains([]string{idp.UserPoolARN, idp.UserPoolClientID, idp.UserPoolDomain}, "") {
		a.invalid(name, "give userPoolARN, userPoolClientID and userPoolDomain", "the user pool is not fully described")
		return nil
	}
	return &types.Action{Type: types.ActionTypeEnumAuthenticateCognito, AuthenticateCognitoConfig: &types.AuthenticateCognitoActionConfig{
		UserPoolArn:                      &idp.UserPoolARN,
		UserPoolClientId:                 &idp.UserPoolClientID,
		UserPoolDomain:                   &idp.UserPoolDomain,
		AuthenticationRequestExtraParams: idp.AuthenticationRequestExtraParams,
		Scope:                            &s.scope,
		SessionCookieName:                &s.cookie,
		SessionTimeout:                   &s.timeout,
		OnUnauthenticatedRequest:         types.AuthenticateCognitoActionConditionalBehaviorEnum(s.onUnauthenticated),
	}}
}

func (s signInSession) oidc(a annotations, secrets read.Reader[corev1.Secret]) (_ *types.Action, secretVersion string, _ error) {
	const name = "auth-idp-oidc"
	var idp struct {
		Issuer, AuthorizationEndpoint, TokenEndpoint, UserInfoEndpoint, SecretName string
		AuthenticationRequestExtraParams                                           map[string]string
	}
	if !a.decode(name, &idp) || slices.Contains([]string{idp.Issuer, idp.AuthorizationEndpoint, idp.TokenEndpoint, idp.UserInfoEndpoint, idp.SecretName}, "") {
		a.invalid(name, "give issuer, authorizationEndpoint, tokenEndpoint, userInfoEndpoint and secretName", "the provider is not fully described")
		return nil, "", nil
	}
	secret, err := secrets.Get(a.member.Object.Namespace, idp.SecretName)
	if errors.Is(err, read.ErrPending) {
		return nil, "", err
	} else if err != nil {
		a.invalid(name, "create it beside the Ingress", "Secret %s: %v", idp.SecretName, err)
		return nil, "", nil
	}
	id := strings.TrimSpace(cmp.Or(string(secret.Data["clientID"]), string(secret.Data["clientId"])))
	key := strings.TrimSpace(string(secret.Data["clientSecret"]))
	if id == "" || key == "" {
		a.invalid(name, "give it clientID and clientSecret", "the Secret %s lacks a key", idp.SecretName)
		return nil, "", nil
	}
	return &types.Action{Type: types.ActionTypeEnumAuthenticateOidc, AuthenticateOidcConfig: &types.AuthenticateOidcActionConfig{
		Issuer:                           &idp.Issuer,
		AuthorizationEndpoint:            &idp.AuthorizationEndpoint,
		TokenEndpoint:                    &idp.TokenEndpoint,
		UserInfoEndpoint:                 &idp.UserInfoEndpoint,
		ClientId:                         &id,
		ClientSecret:                     &key,
		AuthenticationRequestExtraParams: idp.AuthenticationRequestExtraParams,
		Scope:                            &s.scope,
		SessionCookieName:                &s.cookie,
		SessionTimeout:                   &s.timeout,
		OnUnauthenticatedRequest:         types.AuthenticateOidcActionConditionalBehaviorEnum(s.onUnauthenticated),
	}}, naming.Digest(16, string(secret.UID), secret.ResourceVersion), nil
}

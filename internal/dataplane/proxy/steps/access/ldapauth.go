package access

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"
	"golang.org/x/sync/semaphore"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// maxBinds bounds the connections to one directory.
const maxBinds = 32

// The library allocates whatever length a server announces, up to this.
var boundLDAPReplies = sync.OnceFunc(func() { ber.MaxPacketLengthBytes = 64 << 10 })

var _ = steps.DefineGuard(func(spec *filterspec.LDAPAuth, site *steps.Site) (pipeline.Guard, error) {
	boundLDAPReplies()
	scheme := spec.Scheme
	if scheme == "ldap" {
		scheme = "LDAP"
	}
	binds := steps.Share(site, spec.Address, func(context.Context) (*ldapBinds, error) { return &ldapBinds{semaphore.NewWeighted(maxBinds)}, nil })
	return Authenticate(spec.Authentication, site, &ldapAuth{spec, site.Services, Challenge(scheme, spec.Realm), binds, steps.ShareCache[limit.Key, ldapVerdict](site)}), nil
})

type ldapBinds struct{ *semaphore.Weighted }

type ldapVerdict struct {
	right   bool
	expires time.Time
}

type ldapAuth struct {
	*filterspec.LDAPAuth
	services  *steps.Services
	challenge string
	binds     *steps.Ref[*ldapBinds]
	verdicts  *steps.Ref[*budget.Cache[limit.Key, ldapVerdict]]
}

func (a *ldapAuth) Check(x *exchange.Exchange) *message.Response {
	for _, header := range [...]string{"Proxy-Authorization", "Authorization"} {
		scheme, encoded, _ := strings.Cut(x.Header.Get(header), " ")
		user, password, ok := basicCredentials("Basic " + encoded)
		// A directory takes a bind without a password for an anonymous one, and lets it succeed.
		if !ok || !strings.EqualFold(scheme, a.Scheme) || user == "" || password == "" {
			continue
		}
		right, err := a.verify(x, user, password)
		if err != nil {
			return a.services.Unexpected(x, "ldap-auth", err)
		}
		if right {
			if a.Hide {
				x.Header.Del("Proxy-Authorization")
				x.Header.Del("Authorization")
			}
			// A directory ignores case and spaces, with which one user could otherwise have many quotas.
			name := strings.ToLower(strings.Join(strings.Fields(user), " "))
			Identify(x, nil, &routing.Credential{Type: "ldap-auth", ID: name, Key: name}, user)
			return nil
		}
	}
	return unauthorized(x, a.challenge, "Unauthorized")
}

func (a *ldapAuth) verify(x *exchange.Exchange, user, password string) (right bool, err error) {
	type question struct {
		filterspec.LDAPAuth
		user, password string
	}
	verdicts, key := a.verdicts.MustGet(x), limit.KeyOf(question{*a.LDAPAuth, user, password})
	if known, ok := verdicts.Get(key); ok && x.Started.Before(known.expires) {
		return known.right, nil
	}
	err = a.bind(x, a.Attribute+"="+ldap.EscapeDN(user)+","+a.BaseDN, password)
	if err != nil && !ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultNoSuchObject, ldap.LDAPResultInvalidDNSyntax,
		ldap.LDAPResultInappropriateAuthentication, ldap.LDAPResultInsufficientAccessRights, ldap.LDAPResultUnwillingToPerform, ldap.LDAPResultConstraintViolation) {
		return false, err
	}
	verdicts.Add(x.Namespace(), key, ldapVerdict{err == nil, x.Started.Add(a.CacheFor)})
	return err == nil, nil
}

func (a *ldapAuth) bind(x *exchange.Exchange, name, password string) error {
	ctx, cancel := context.WithTimeout(x.Context, a.Timeout)
	defer cancel()
	binds := a.binds.MustGet(x)
	if err := binds.Acquire(ctx, 1); err != nil {
		return err
	}
	defer binds.Release(1)
	var secure *upstream.TLS
	if a.TLS {
		secure = a.services.ClientTLS(a.Verify)
	}
	socket, err := a.services.Dialer("tcp", a.Address, secure, false)(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn := ldap.NewConn(socket, a.TLS)
	conn.Start()
	defer func() { _ = conn.Close() }()
	if a.StartTLS {
		host, _, _ := net.SplitHostPort(a.Address)
		if err := conn.StartTLS(a.services.ClientTLS(a.Verify).Config(host)); err != nil {
			return errors.New("StartTLS: " + err.Error()) // Its result code is no verdict on the password.
		}
	}
	return conn.Bind(name, password)
}

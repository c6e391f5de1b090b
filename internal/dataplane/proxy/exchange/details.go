package exchange

import (
	"cmp"
	"crypto/sha1"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Detail implements [routing.Details].
func (x *Exchange) Detail(variable routing.Variable, name string) string {
	switch variable {
	case routing.VarProtocol:
		return x.Proto
	case routing.VarRequestLine:
		return x.Method + " " + x.RequestURI + " " + x.Proto
	case routing.VarRemoteUser:
		user, _, _ := (&http.Request{Header: http.Header{"Authorization": slices.Concat(x.Authorization, x.Header.Values("Authorization"))}}).BasicAuth()
		return user
	case routing.VarUpgrade:
		return strings.ToLower(x.Header.Get("Connection"))
	case routing.VarAddForwardedFor:
		return x.ClaimedForAnd(x.ClientText)
	case routing.VarFullForwardedFor:
		return x.ClaimedForAnd(x.Conn.PeerText)
	case routing.VarDuration:
		return seconds(time.Since(x.Started))
	case routing.VarBytesSent:
		return strconv.FormatInt(x.Sent, 10)
	case routing.VarBytesReceived:
		return strconv.FormatInt(x.Received, 10)
	case routing.VarCacheStatus:
		return x.CacheStatus
	case routing.VarUpstreamAddress:
		return x.Endpoint
	}
	return cmp.Or(x.connectionDetail(variable), x.routeDetail(variable), x.responseDetail(variable, name))
}

// ClaimedForAnd adds an address to what the peer sent as X-Forwarded-For.
func (x *Exchange) ClaimedForAnd(address string) string {
	if !x.Claimed.Has("X-Forwarded-For") {
		return address
	}
	return x.Claimed.Joined("X-Forwarded-For") + ", " + address
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }

func (x *Exchange) connectionDetail(variable routing.Variable) string {
	c := x.Conn
	split := func(address net.Addr) (host, port string) {
		host, port, _ = net.SplitHostPort(fmt.Sprint(address)) // What has no port gives nothing.
		return host, port
	}
	switch variable {
	case routing.VarPeerAddress:
		host, _ := split(c.Remote)
		return host
	case routing.VarClientPort:
		_, port := split(c.Remote)
		return port
	case routing.VarServerAddress:
		host, _ := split(c.Local)
		return host
	case routing.VarProxyProtocolAddress:
		if c.Proxied.IsValid() {
			return c.PeerText
		}
	}
	switch {
	case c.TLS == nil:
		return ""
	case variable == routing.VarTLSVersion:
		return strings.Replace(tls.VersionName(c.TLS.ConnectionState().Version), " ", "v", 1)
	case variable == routing.VarTLSCipher:
		return tls.CipherSuiteName(c.TLS.ConnectionState().CipherSuite)
	case c.Certificate == nil:
		return Certificate{}.Detail(variable)
	default:
		return c.Certificate().Detail(variable)
	}
}

// Detail gives the variables that describe a client's certificate.
func (c Certificate) Detail(variable routing.Variable) string {
	switch {
	case variable == routing.VarClientVerify && c.Leaf == nil:
		return "NONE"
	case variable == routing.VarClientVerify && c.Valid:
		return "SUCCESS"
	case variable == routing.VarClientVerify:
		return "FAILED:certificate not trusted"
	case c.Leaf == nil:
		return ""
	}
	switch variable {
	case routing.VarClientSubject:
		return c.Subject
	case routing.VarClientIssuer:
		return c.Issuer
	case routing.VarClientCertificate:
		return strings.ReplaceAll(url.QueryEscape(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw}))), "+", "%20")
	case routing.VarClientSerial:
		return fmt.Sprintf("%X", c.Leaf.SerialNumber.Bytes())
	case routing.VarClientFingerprint:
		return fmt.Sprintf("%x", sha1.Sum(c.Leaf.Raw)) //nolint:gosec // As above.
	default:
		return ""
	}
}

func upstreamName(service routing.ServicePort) string {
	if service.Name == "" {
		return "upstream-default-backend"
	}
	return service.Namespace + "-" + service.Name + "-" + strconv.Itoa(int(service.Port))
}

func (x *Exchange) routeDetail(variable routing.Variable) string {
	if x.Route == nil {
		return ""
	}
	var service routing.ServicePort
	if len(x.Route.Backends) > 0 {
		service = x.Route.Backends[0].Service
	}
	switch variable {
	case routing.VarNamespace:
		return x.Owner.Namespace
	case routing.VarObjectName:
		return x.Owner.Name
	case routing.VarLocationPath:
		return x.Route.WrittenPath()
	case routing.VarServiceName:
		return service.Name
	case routing.VarServicePort:
		if service.Port != 0 {
			return strconv.Itoa(int(service.Port))
		}
	case routing.VarUpstreamName:
		return upstreamName(service)
	case routing.VarCanaryName:
		if x.Backend != nil && x.Backend.Service != service {
			return upstreamName(x.Backend.Service)
		}
	}
	return ""
}

func (x *Exchange) responseDetail(variable routing.Variable, name string) string {
	upstream := x.Upstream
	if upstream == nil && x.Proxied {
		upstream = x.Response
	}
	switch {
	case variable == routing.VarStatus && x.Response != nil:
		return strconv.Itoa(cmp.Or(x.Status, x.Response.StatusCode))
	case variable == routing.VarSentHeader && x.Response != nil:
		return x.Response.Header.Joined(name)
	case upstream == nil:
		return ""
	}
	switch variable {
	case routing.VarUpstreamStatus:
		return strconv.Itoa(upstream.StatusCode)
	case routing.VarUpstreamTime:
		return seconds(x.Waited)
	case routing.VarUpstreamHeader:
		return upstream.Header.Joined(name)
	case routing.VarUpstreamCookie:
		for line := range upstream.Header.Each("Set-Cookie") {
			if cookie, err := http.ParseSetCookie(line); err == nil && strings.EqualFold(cookie.Name, name) {
				return cookie.Value
			}
		}
	}
	return ""
}

// ObjectName is that of the route's object, with its kind and namespace, or empty.
func (x *Exchange) ObjectName() string {
	if x.Owner == nil {
		return ""
	}
	return x.Owner.String()
}

// ServiceName is that of the backend's Service, with its namespace and port, or empty.
func (x *Exchange) ServiceName() string {
	if x.Backend == nil || x.Backend.Service.Name == "" {
		return ""
	}
	return x.Backend.Service.String()
}

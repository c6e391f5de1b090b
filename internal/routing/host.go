package routing

import (
	"strings"
)

// HostPolicy applies to every route of a host in the Public scope, whichever
// object made it. Each field is claimed on its own.
type HostPolicy struct {
	// Host is written as in [Route.Host].
	Host  string
	Field string
	// Closed, when set, is why the whole host answers 503.
	Closed     string
	ClientAuth *ClientAuth
	TLS        *ServerTLS
	// Aliases are served as Host, unless a route names them.
	Aliases []string
	// RedirectFrom gets RedirectStatus, or a 308, to Host, unless a route names it.
	RedirectFrom   string
	RedirectStatus int
}

// Alias leads from a name that no route has to a host.
type Alias struct {
	Host string
	// Redirect is the status that sends clients there, or zero.
	Redirect int
}

// HostKey holds a wildcard without its star, so that a lookup can slice the
// request's host instead of building a string.
type HostKey struct {
	Scope Scope
	Name  string
}

func KeyOfHost(scope Scope, host string) HostKey {
	if host != "" && host[0] == '*' {
		host = host[1:]
	}
	return HostKey{scope, host}
}

// Host undoes keyOfHost.
func (k HostKey) Host() string {
	if k.IsWildcard() {
		return "*" + k.Name
	}
	return k.Name
}

func (k HostKey) String() string {
	switch {
	case k.Name == "":
		return "every host"
	case k.Name[0] == '.':
		return "host *" + k.Name
	default:
		return "host " + k.Name
	}
}

// CoveringNames yields the keys that cover a host, narrowest first: itself,
// each wildcard, then the empty name. deep is true for a wildcard that has to
// stand for more than one label.
func CoveringNames(host string) func(yield func(name string, deep bool) bool) {
	return func(yield func(string, bool) bool) {
		if host != "" && host[0] != '.' && !yield(host, false) {
			return
		}
		deep := false
		for i := 1; i < len(host); i++ {
			if host[i] != '.' {
				continue
			}
			if !yield(host[i:], deep) {
				return
			}
			deep = true
		}
		yield("", false)
	}
}

func (k HostKey) IsWildcard() bool { return strings.HasPrefix(k.Name, ".") }

// HasOwner is false for rules without a host, and for Gateways, whose listeners say who may attach.
func (k HostKey) HasOwner() bool {
	return k.Name != "" && (k.Scope == Public || k.Scope == ClusterLocal)
}

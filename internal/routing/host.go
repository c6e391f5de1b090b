package routing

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

// hostKey holds a wildcard without its star, so that a lookup can slice the
// request's host instead of building a string.
type hostKey struct {
	scope Scope
	name  string
}

func keyOfHost(scope Scope, host string) hostKey {
	if host != "" && host[0] == '*' {
		host = host[1:]
	}
	return hostKey{scope, host}
}

// host undoes keyOfHost.
func (k hostKey) host() string {
	if k.isWildcard() {
		return "*" + k.name
	}
	return k.name
}

func (k hostKey) String() string {
	switch {
	case k.name == "":
		return "every host"
	case k.name[0] == '.':
		return "host *" + k.name
	default:
		return "host " + k.name
	}
}

// coveringNames yields the keys that cover a host, narrowest first: itself,
// each wildcard, then the empty name. deep is true for a wildcard that has to
// stand for more than one label.
func coveringNames(host string) func(yield func(name string, deep bool) bool) {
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

package layout

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ListenerOf returns the listener whose scope this is. ok is false for a scope that is no listener's.
func ListenerOf(scope routing.Scope) (parent Key, listener string, ok bool) {
	parts := strings.Split(string(scope), "/")
	for _, kind := range []string{GatewayKind, ListenerSetKind} {
		if len(parts) == 4 && parts[0] == strings.ToLower(kind) {
			return Key{Kind: kind, Namespace: parts[1], Name: parts[2]}, parts[3], true
		}
	}
	return Key{}, "", false
}

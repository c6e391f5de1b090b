package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// Affinity translates session persistence. owner tells it apart from others that have no name.
func Affinity(spec *gatewayv1.SessionPersistence, owner string) (*routing.Affinity, error) {
	name := cmp.Or(ptr.Deref(spec.SessionName, ""), fmt.Sprintf("signalbox-%.4x", sha256.Sum256([]byte(owner))))
	if !httpguts.ValidHeaderFieldName(name) {
		return nil, fmt.Errorf("the sessionName %.60q cannot name a cookie or a header", name)
	}
	lifetime, err := layout.Duration(spec.AbsoluteTimeout)
	if err != nil {
		return nil, err
	}
	affinity := &routing.Affinity{Persistent: true, Lifetime: lifetime}
	switch kind := ptr.Deref(spec.Type, gatewayv1.CookieBasedSessionPersistence); kind {
	case gatewayv1.CookieBasedSessionPersistence:
		affinity.Cookie, affinity.SameSite = name, "Lax"
	case gatewayv1.HeaderBasedSessionPersistence:
		affinity.Header = http.CanonicalHeaderKey(name)
	default:
		return nil, fmt.Errorf("the type %.60q is unknown", kind)
	}
	if routing.IsFraming(affinity.Header) || routing.IsHopByHop(affinity.Header) {
		return nil, fmt.Errorf("the header %s cannot carry a session", affinity.Header)
	}
	if spec.CookieConfig != nil && ptr.Deref(spec.CookieConfig.LifetimeType, "") == gatewayv1.PermanentCookieLifetimeType {
		affinity.MaxAge = lifetime
	}
	return affinity, nil
}

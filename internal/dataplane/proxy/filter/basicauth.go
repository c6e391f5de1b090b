package filter

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/htpasswd"
)

// BasicCredentials reads the value of an Authorization header.
func BasicCredentials(authorization string) (user, password string, ok bool) {
	scheme, encoded, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return "", "", false
	}
	return strings.Cut(string(decoded), ":")
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", " ", "\n", " ")

// Challenge builds the value of a WWW-Authenticate header.
func Challenge(scheme, realm string) string { return scheme + ` realm="` + quoter.Replace(realm) + `"` }

func (b *Builder) basicAuth(spec *routing.BasicAuth) flow.StepFunc {
	// An unknown user costs as much time as a known one.
	var decoy string
	for _, hash := range spec.Hashes {
		decoy = max(decoy, hash)
	}
	return func(f *flow.Flow) *http.Response {
		if user, password, ok := BasicCredentials(flow.First(f.Header, "Authorization")); ok {
			if hash, known := spec.Hashes[user]; !known {
				htpasswd.Verify(decoy, password)
			} else if b.verifyPassword(hash, password) {
				delete(f.Header, "Authorization")
				return nil
			}
		}
		response := f.Fail(http.StatusUnauthorized)
		response.Header.Set("WWW-Authenticate", Challenge("Basic", spec.Realm))
		return response
	}
}

// verifyPassword remembers right passwords, since a good hash is slow on purpose.
func (b *Builder) verifyPassword(hash, password string) bool {
	key := sha256.Sum256(fmt.Appendf(nil, "%q%s", hash, password))
	if _, known := b.passwords.Get(key); known {
		return true
	}
	if !htpasswd.Verify(hash, password) {
		return false
	}
	b.passwords.Add(key, struct{}{})
	return true
}

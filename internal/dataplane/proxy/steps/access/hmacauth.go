package access

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.HMACAuth, site *steps.Site) (pipeline.Guard, error) {
	return Authenticate(spec.Authentication, site, &hmacAuth{spec, site.Directory, Challenge("hmac", spec.Realm)}), nil
})

type hmacAuth struct {
	*filterspec.HMACAuth
	directory steps.Directory
	challenge string
}

var (
	hmacHashes = map[string]func() hash.Hash{"hmac-sha1": sha1.New, "hmac-sha256": sha256.New, "hmac-sha384": sha512.New384, "hmac-sha512": sha512.New}
	hmacForm   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[Hh]mac\s*username="(.+)",\s*algorithm="(.+)",\s*headers="(.+)",\s*signature="(.+)"`)
	})
)

// maxSignedHeaders keeps a list that repeats a long header from costing many times the request's size.
const maxSignedHeaders = 100

func (a *hmacAuth) Check(x *exchange.Exchange) *message.Response {
	const unverifiable, mismatch = "HMAC signature cannot be verified", "HMAC signature does not match"
	if !x.Header.Has("Authorization") && !x.Header.Has("Proxy-Authorization") {
		return unauthorized(x, a.challenge, "Unauthorized")
	}
	if !a.recent(x, "X-Date") && !a.recent(x, "Date") {
		return unauthorized(x, a.challenge, unverifiable+", a valid date or x-date header is required for HMAC Authentication")
	}
	source := "Proxy-Authorization"
	fields := hmacForm().FindStringSubmatch(x.Header.Get(source))
	if fields == nil {
		source = "Authorization"
		fields = hmacForm().FindStringSubmatch(x.Header.Get(source))
	}
	if a.Hide {
		x.Header.Del(source)
	}
	if fields == nil {
		return unauthorized(x, a.challenge, unverifiable)
	}
	user, algorithm, signed, signature := fields[1], fields[2], strings.Split(fields[3], " "), fields[4]
	credential, consumer := a.directory.Credential(x.Namespace(), routing.HMACCredential, user)
	unsigned := func(name string) bool { return !slices.Contains(signed, name) }
	hasSecret := credential != nil && credential.Secret != ""
	signsWhatItMust := len(signed) <= maxSignedHeaders && !slices.ContainsFunc(a.Enforce, unsigned)
	if !hasSecret || !slices.Contains(a.Algorithms, algorithm) || !signsWhatItMust {
		return unauthorized(x, a.challenge, unverifiable)
	}
	if !isSignature(signature, hmacHashes[algorithm], credential.Secret, signingText(x, signed)) {
		return unauthorized(x, a.challenge, mismatch)
	}
	if a.CheckBody {
		body, refusal := payload.WholeBody(x)
		if refusal != nil {
			return refusal
		}
		sum, digest := sha256.Sum256(body), x.Header.Get("Digest")
		if (digest != "" || len(body) > 0) && digest != "SHA-256="+base64.StdEncoding.EncodeToString(sum[:]) {
			return unauthorized(x, a.challenge, mismatch)
		}
	}
	Identify(x, consumer, credential, credential.Key)
	return nil
}

func (a *hmacAuth) recent(x *exchange.Exchange, header string) bool {
	date, err := parseDate(x.Header.Get(header))
	return err == nil && x.Started.Truncate(time.Second).Sub(date).Abs() <= a.ClockSkew
}

// parseDate reads a date as nginx does for Kong: whatever follows the seconds, such as UTC or -0000, counts as GMT.
func parseDate(text string) (time.Time, error) {
	endOfSeconds := strings.Index(text, ":") + len(":04:05")
	// The one form without a comma ends in its year.
	if strings.Contains(text, ",") && endOfSeconds <= len(text) {
		text = text[:endOfSeconds] + " GMT"
	}
	return http.ParseTime(text)
}

func signingText(x *exchange.Exchange, headers []string) []byte {
	lines := make([]string, len(headers))
	for i, name := range headers {
		switch values := payload.SentValues(x, name); {
		case name == "@request-target":
			lines[i] = name + ": " + strings.ToLower(x.Method) + " " + x.RequestURI
		case name == "request-line":
			// Kong lets a header of this name stand in, with which a signature could be replayed on any path.
			lines[i] = x.Method + " " + x.RequestURI + " " + x.Proto
		case len(values) > 0:
			lines[i] = name + ": " + values[0]
		default:
			lines[i] = name + ":"
		}
	}
	return []byte(strings.Join(lines, "\n"))
}

// isSignature checks an HMAC in base64.
func isSignature(encoded string, digest func() hash.Hash, secret string, parts ...[]byte) bool {
	mac := hmac.New(digest, []byte(secret))
	for _, part := range parts {
		mac.Write(part)
	}
	given, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	return err == nil && hmac.Equal(given, mac.Sum(nil))
}

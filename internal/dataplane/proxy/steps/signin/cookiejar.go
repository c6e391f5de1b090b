package signin

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// session is what a cookie holds.
type session[T any] struct {
	ID string `json:"i"`
	// The times are in Unix milliseconds.
	Created int64 `json:"c"`
	Renewed int64 `json:"r"`
	Used    int64 `json:"u"`
	Data    T     `json:"d"`
}

func newSession[T any](data T, now time.Time) *session[T] {
	return &session[T]{rand.Text(), now.UnixMilli(), now.UnixMilli(), now.UnixMilli(), data}
}

// cookieJar reads and writes sessions.
type cookieJar[T any] struct {
	filterspec.SessionCookie
	cipher cipher.AEAD
}

// newCookieJar keeps apart the cookies of different purposes.
func newCookieJar[T any](spec filterspec.SessionCookie, purpose string) *cookieJar[T] {
	// Neither fails for a key of this size.
	key, _ := hkdf.Key(sha256.New, []byte(spec.Secret), nil, purpose+" "+spec.Audience, chacha20poly1305.KeySize)
	aead, _ := chacha20poly1305.NewX(key)
	return &cookieJar[T]{spec, aead}
}

// Browsers drop a cookie of more than 4 KiB, so a session may take several.
const cookiePart, maxCookieParts = 3800, 8

func (j *cookieJar[T]) partName(part int) string {
	if part == 0 {
		return j.Cookie.Name
	}
	return j.Cookie.Name + strconv.Itoa(part+1)
}

func (j *cookieJar[T]) cookieFor(x *exchange.Exchange) http.Cookie {
	cookie := j.Cookie
	cookie.Secure = cookie.Secure && (x.Secure() || !j.SecureAsRequest)
	return cookie
}

// open returns nil unless the request has a session that is ours and has not ended.
func (j *cookieJar[T]) open(x *exchange.Exchange) *session[T] {
	var text string
	for part := 0; part < maxCookieParts && len(text) == part*cookiePart; part++ {
		text += x.Cookie(j.partName(part))
	}
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(text, "."))
	if err != nil || len(sealed) < j.cipher.NonceSize() {
		return nil
	}
	plain, err := j.cipher.Open(nil, sealed[:j.cipher.NonceSize()], sealed[j.cipher.NonceSize():], nil)
	s := &session[T]{}
	if err != nil || json.Unmarshal(plain, s) != nil || slices.ContainsFunc(j.timeLeft(s, x.Started), func(left time.Duration) bool { return left <= 0 }) {
		return nil
	}
	return s
}

const noEnd = time.Duration(math.MaxInt64)

// timeLeft is until each of the idling, rolling and absolute ends.
func (j *cookieJar[T]) timeLeft(s *session[T], now time.Time) []time.Duration {
	left := func(since int64, limit time.Duration) time.Duration {
		if limit == 0 {
			return noEnd
		}
		return time.UnixMilli(since).Add(limit).Sub(now)
	}
	return []time.Duration{left(s.Used, j.Idling), left(s.Renewed, j.Rolling), left(s.Created, j.Absolute)}
}

// touch notes a use, and reports whether the cookie is worth sending again.
func (j *cookieJar[T]) touch(s *session[T], now time.Time) bool {
	idle := now.Sub(time.UnixMilli(s.Used))
	renew := j.Rolling > 0 && now.Sub(time.UnixMilli(s.Renewed)) > j.Rolling/4*3
	if renew {
		s.Renewed = now.UnixMilli()
	}
	s.Used = now.UnixMilli()
	return renew || j.Idling > 0 && idle > min(time.Minute, j.Idling/4)
}

var errSessionTooLarge = errors.New("the session is too large for cookies")

// seal returns the values of Set-Cookie.
func (j *cookieJar[T]) seal(x *exchange.Exchange, s *session[T]) (lines []string, err error) {
	nonce := make([]byte, j.cipher.NonceSize())
	_, _ = rand.Read(nonce) // It never fails.
	text := base64.RawURLEncoding.EncodeToString(j.cipher.Seal(nonce, nonce, payload.Marshal(s), nil))
	// A short last part shows that a leftover one of an earlier session does not belong.
	if len(text)%cookiePart == 0 {
		text += "."
	}
	if len(text) > maxCookieParts*cookiePart {
		return nil, errSessionTooLarge
	}
	cookie := j.cookieFor(x)
	if j.Persistent {
		cookie.MaxAge = int(min(slices.Min(j.timeLeft(s, x.Started)), 400*24*time.Hour).Seconds())
	}
	for part := range slices.Chunk([]byte(text), cookiePart) {
		cookie.Name, cookie.Value = j.partName(len(lines)), string(part)
		lines = append(lines, cookie.String())
	}
	return lines, nil
}

// clear returns the values of Set-Cookie that remove what the request has.
func (j *cookieJar[T]) clear(x *exchange.Exchange) (lines []string) {
	cookie := j.cookieFor(x)
	cookie.MaxAge = -1
	for part := range maxCookieParts {
		cookie.Name = j.partName(part)
		if x.Cookie(cookie.Name) != "" {
			lines = append(lines, cookie.String())
		}
	}
	return lines
}

// hide keeps the cookies from the backend.
func (j *cookieJar[T]) hide(x *exchange.Exchange) {
	pairs := strings.Split(strings.Join(x.Header.Values("Cookie"), "; "), ";")
	for part := range maxCookieParts {
		pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.HasPrefix(strings.TrimSpace(pair), j.partName(part)+"=") })
	}
	x.Header.SetOrDelete("Cookie", strings.TrimSpace(strings.Join(pairs, ";")))
}

// setCookies adds to whatever response the request gets.
func setCookies(x *exchange.Exchange, lines []string) {
	if len(lines) > 0 {
		x.OnResponse(func(response *message.Response) { addCookies(response, lines) })
	}
}

func addCookies(response *message.Response, lines []string) {
	if len(lines) > 0 {
		response.Header.SetValues("Set-Cookie", slices.Concat(response.Header.Values("Set-Cookie"), lines))
	}
}

func asksToLogOut(l *filterspec.Logout, x *exchange.Exchange) bool {
	if !slices.Contains(l.Methods, x.Method) {
		return false
	}
	if l.PathSuffix != "" && strings.HasSuffix(x.Path, l.PathSuffix) || l.QueryParam != "" && len(payload.ParseForm(x.Out.Query).Values(l.QueryParam)) > 0 {
		return true
	}
	if l.BodyField == "" {
		return false
	}
	body, _ := payload.RequestFields(x)
	return body != nil && len(body.Values(l.BodyField)) > 0
}

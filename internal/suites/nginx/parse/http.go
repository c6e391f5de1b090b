package parse

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func Token(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) {
		return "", errors.New("is not a name of letters, digits and hyphens")
	}
	return text, nil
}

func HeaderName(text string) (string, error) {
	name, err := Token(text)
	return http.CanonicalHeaderKey(name), err
}

func HostName(text string) (string, error) {
	text = strings.ToLower(text)
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(text, "*."))) > 0 {
		return "", errors.New("is not a host name")
	}
	return text, nil
}

var Methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}

var (
	Lines       = ListOf(Line)
	ErrorStatus = Between(400, 599)
)

// IsURL is true of a target that nginx takes for a redirect.
func IsURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

func MediaTypes(text string) ([]string, error) { return strings.Fields(strings.ToLower(text)), nil }

// RetryConditions reads the words of proxy_next_upstream.
func RetryConditions(text string) (*routing.Retry, error) {
	malformed := errors.New("is not a list of error, timeout, invalid_header, http_<status>, non_idempotent or off")
	if text == "" {
		return nil, malformed
	}
	retry := &routing.Retry{}
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "error", "invalid_header":
			retry.OnError = true
		case "timeout":
			retry.OnTimeout = true
		case "non_idempotent":
			retry.NonIdempotent = true
		case "off":
			return &routing.Retry{Tries: 1}, nil
		default:
			digits, isStatus := strings.CutPrefix(word, "http_")
			status, err := ErrorStatus(digits)
			if !isStatus || err != nil {
				return nil, malformed
			}
			retry.OnStatus = append(retry.OnStatus, status)
		}
	}
	return retry, nil
}

// CacheDuration reads statuses and then a time. Status 0 stands for any.
func CacheDuration(words []string) (map[int]time.Duration, error) {
	malformed := errors.New(`is not a list such as "200 202 5m"`)
	if len(words) == 0 {
		return nil, malformed
	}
	statuses := words[:len(words)-1]
	if len(statuses) == 0 {
		statuses = []string{"200", "301", "302"}
	}
	duration, ok := filterspec.ParseNginxTime(words[len(words)-1])
	if !ok {
		return nil, malformed
	}
	durations := map[int]time.Duration{}
	for _, word := range statuses {
		status, err := Between(100, 599)(word)
		if err != nil && word != "any" {
			return nil, malformed
		}
		durations[status] = duration
	}
	return durations, nil
}

func CacheDurations(text string) (map[int]time.Duration, error) {
	durations := map[int]time.Duration{}
	for entry := range strings.SplitSeq(text, ",") {
		more, err := CacheDuration(strings.Fields(entry))
		if err != nil {
			return nil, err
		}
		maps.Copy(durations, more)
	}
	return durations, nil
}

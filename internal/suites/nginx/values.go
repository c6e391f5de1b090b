package nginx

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// into makes a registry parser from a value's parser and its place in the settings.
func into[V any](parse func(string) (V, error), place func(*settings) *V) func(*settings, string) error {
	return within(func(_ *settings, text string) (V, error) { return parse(text) }, place)
}

// within is into for a value whose meaning depends on the Ingress's name or namespace.
func within[V any](parse func(*settings, string) (V, error), place func(*settings) *V) func(*settings, string) error {
	return func(s *settings, text string) error {
		value, err := parse(s, text)
		if err == nil {
			*place(s) = value
		}
		return err
	}
}

func boolean(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("is neither true nor false")
	}
	return value, nil
}

func onOff(text string) (bool, error) {
	value, err := oneOf("on", "off")(text)
	return value == "on", err
}

func offOn(text string) (bool, error) {
	on, err := onOff(text)
	return !on, err
}

// words splits text as nginx would, or gives nothing if that is more than one directive's arguments.
func words(text string) []string {
	parsed, err := conf.Parse("words " + text + ";")
	if err != nil || len(parsed) != 1 {
		return nil
	}
	return parsed[0].Args
}

// unsupportedValue is the fault of a value that ingress-nginx would take.
type unsupportedValue struct{ error }

func unsupported(err error) error { return unsupportedValue{err} }

// oneOf ignores case, and returns the choice as it is listed.
func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); at >= 0 {
			return choices[at], nil
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(choices, ", "))
	}
}

// exactly is for a choice that loosens a guard, which ingress-nginx takes only in lower case.
func exactly(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("is not one of %s, in lower case", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

func between(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		value, err := strconv.Atoi(text)
		if err != nil || value < least || value > most {
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return value, nil
	}
}

var count = between(0, math.MaxInt32)

func seconds(text string) (time.Duration, error) {
	value, err := count(text)
	if err != nil {
		return 0, errors.New("is not a whole number of seconds, with no unit")
	}
	return time.Duration(value) * time.Second, nil
}

func size(text string) (int64, error) {
	digits, shift := strings.ToLower(text), 0
	for i, unit := range []string{"k", "m", "g"} {
		if number, ok := strings.CutSuffix(strings.ToLower(text), unit); ok {
			digits, shift = number, 10*(i+1)
		}
	}
	value, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || value < 0 || value > math.MaxInt64>>shift {
		return 0, errors.New("is not a size such as 512k, 8m or 1g")
	}
	return value << shift, nil
}

// listOf parses comma-separated items, of which there must be one.
func listOf[V any](parse func(string) (V, error)) func(string) ([]V, error) {
	return func(text string) (values []V, err error) {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			value, err := parse(item)
			if err != nil {
				return nil, fmt.Errorf("is a comma-separated list in which %q %w", clip(item), err)
			}
			values = append(values, value)
		}
		if len(values) == 0 {
			return nil, errors.New("lists nothing")
		}
		return values, nil
	}
}

func addressRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if address, plainErr := netip.ParseAddr(text); plainErr == nil && address.Zone() == "" {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return prefix, errors.New("is not an IP address or CIDR")
	}
	// Clients' addresses are compared in their IPv4 form.
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

func token(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) {
		return "", errors.New("is not a name of letters, digits and hyphens")
	}
	return text, nil
}

func headerName(text string) (string, error) {
	name, err := token(text)
	return http.CanonicalHeaderKey(name), err
}

func line(text string) (string, error) {
	if !httpguts.ValidHeaderFieldValue(text) {
		return "", errors.New("is not one line of text")
	}
	return text, nil
}

func hostName(text string) (string, error) {
	text = strings.ToLower(text)
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(text, "*."))) > 0 {
		return "", errors.New("is not a host name")
	}
	return text, nil
}

func pattern(text string) (*regexp.Regexp, error) {
	compiled, err := routing.CompileRE2(text)
	if err != nil || text == "" {
		return nil, unsupported(errors.New("is not an RE2 regular expression, which has no lookaround or backreferences"))
	}
	return compiled, nil
}

func objectName(s *settings, text string) (types.NamespacedName, error) {
	secret := types.NamespacedName{Namespace: s.namespace, Name: text}
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		secret = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(secret.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(secret.Name)) > 0 {
		return secret, errors.New("is not a name or namespace/name")
	}
	return secret, nil
}

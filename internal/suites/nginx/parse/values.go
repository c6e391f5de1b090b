package parse

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

func Boolean(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("is neither true nor false")
	}
	return value, nil
}

// Not reads a boolean, and gives its opposite.
func Not(text string) (bool, error) {
	value, err := Boolean(text)
	return !value, err
}

func OnOff(text string) (bool, error) {
	value, err := OneOf("on", "off")(text)
	return value == "on", err
}

func OffOn(text string) (bool, error) {
	on, err := OnOff(text)
	return !on, err
}

// OneOf ignores case, and returns the choice as it is listed.
func OneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); at >= 0 {
			return choices[at], nil
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(choices, ", "))
	}
}

// Exactly is for a choice that loosens a guard, which ingress-nginx takes only in lower case.
func Exactly(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("is not one of %s, in lower case", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

func Between(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		value, err := strconv.Atoi(text)
		if err != nil || value < least || value > most {
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return value, nil
	}
}

var Count = Between(0, math.MaxInt32)

func Seconds(text string) (time.Duration, error) {
	value, err := Count(text)
	if err != nil {
		return 0, errors.New("is not a whole number of seconds, with no unit")
	}
	return time.Duration(value) * time.Second, nil
}

func Time(text string) (time.Duration, error) {
	duration, ok := filterspec.ParseNginxTime(text)
	if !ok {
		return 0, errors.New("is not a time such as 30s")
	}
	return duration, nil
}

func Size(text string) (int64, error) {
	digits := strings.ToLower(text)
	shift := 0
	for i, unit := range []string{"k", "m", "g"} {
		if number, ok := strings.CutSuffix(strings.ToLower(text), unit); ok {
			digits = number
			shift = 10 * (i + 1)
		}
	}
	value, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || value < 0 || value > math.MaxInt64>>shift {
		return 0, errors.New("is not a size such as 512k, 8m or 1g")
	}
	return value << shift, nil
}

func PositiveSize(text string) (int64, error) {
	bytes, err := Size(text)
	return max(bytes, 1), err
}

// ListOf parses comma-separated items, of which there must be one.
func ListOf[V any](parser func(string) (V, error)) func(string) ([]V, error) {
	return func(text string) (values []V, err error) {
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item == "" {
				continue
			}
			value, err := parser(item)
			if err != nil {
				return nil, fmt.Errorf("is a comma-separated list in which %q %w", Clip(item), err)
			}
			values = append(values, value)
		}
		if len(values) == 0 {
			return nil, errors.New("lists nothing")
		}
		return values, nil
	}
}

func Line(text string) (string, error) {
	if !httpguts.ValidHeaderFieldValue(text) {
		return "", errors.New("is not one line of text")
	}
	return text, nil
}

// Words splits text as nginx would, or gives nothing if that is more than one directive's arguments.
func Words(text string) []string {
	parsed, err := conf.Parse("words " + text + ";")
	if err != nil || len(parsed) != 1 {
		return nil
	}
	return parsed[0].Args
}

func AddressRange(text string) (netip.Prefix, error) {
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

var AddressRanges = ListOf(AddressRange)

// NamespacedName reads name or namespace/name.
func NamespacedName(text, defaultNamespace string) (types.NamespacedName, error) {
	object := types.NamespacedName{Namespace: defaultNamespace, Name: text}
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		object = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(object.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(object.Name)) > 0 {
		return object, errors.New("is not a name or namespace/name")
	}
	return object, nil
}

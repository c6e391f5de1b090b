package parse

import (
	"errors"
	"fmt"
	"strings"
)

type unsupportedValue struct{ error }

// Unsupported marks the fault of a value that ingress-nginx would take.
func Unsupported(err error) error { return unsupportedValue{err} }

// IsUnsupported is false for the fault of a value that ingress-nginx rejects too.
func IsUnsupported(err error) bool { return errors.As(err, new(unsupportedValue)) }

func BadArgument(arg string, err error) error { return fmt.Errorf("has %q, which %w", Clip(arg), err) }

// Clip shortens a user's text for a message.
func Clip(value string) string {
	const most = 80
	if len(value) <= most {
		return value
	}
	return strings.ToValidUTF8(value[:most], "") + "..."
}

// Package installation tells apart the installations that share a cluster.
package installation

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxLength leaves room for what is put around a name in those of classes and roles.
const MaxLength = 40

// Name is the value of --installation. One installation in a cluster may leave it empty.
type Name string

// Controller returns this installation's form of a controller name, such as signalbox.dev/ingress-controller/internal.
func (n Name) Controller(base string) string {
	if n == "" {
		return base
	}
	return base + "/" + string(n)
}

// IsAnyController reports whether a controller name is some installation's form of base.
func IsAnyController(controller, base string) bool {
	return controller == base || strings.HasPrefix(controller, base+"/")
}

// Qualify returns this installation's form of the name of a class or a lease, such as signalbox-internal.
func (n Name) Qualify(base string) string {
	if n == "" {
		return base
	}
	return base + "-" + string(n)
}

// Type implements pflag.Value.
func (*Name) Type() string { return "name" }

func (n *Name) String() string { return string(*n) }

// Set implements pflag.Value.
func (n *Name) Set(text string) error {
	isLabel := len(validation.IsDNS1123Label(text)) == 0
	if text != "" && (!isLabel || len(text) > MaxLength) {
		return errors.New("use up to 40 lower-case letters, digits and hyphens")
	}
	*n = Name(text)
	return nil
}

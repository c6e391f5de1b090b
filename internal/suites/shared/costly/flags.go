package costly

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags set the Limits.
type Flags struct{ namespace resource.QuantityValue }

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	f.namespace.Quantity = resource.MustParse("96Mi")
	o.Group(setup.RoutingGroup).Var(&f.namespace, "max-compiled-memory",
		"Memory for the compiled expressions, snippets and firewall rules of one namespace. One object may take a quarter of it.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(*setup.Options) error {
	if f.namespace.Sign() <= 0 {
		return fmt.Errorf("--max-compiled-memory is %s, but must be positive", &f.namespace)
	}
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	suite.Provide(rt, Limits{Namespace: int(f.namespace.Value())})
	return nil
}

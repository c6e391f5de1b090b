// Command aliases is an operator built on Signalbox's generator and runtime.
package main

import (
	"github.com/signalbox-dev/signalbox/pkg/operator"

	generated "example.com/aliases/zz_generated"
)

//go:generate go tool controllers -name example

func main() {
	operator.Operator{Name: "example", Suites: generated.Suites, AddToScheme: generated.AddToScheme}.Main()
}

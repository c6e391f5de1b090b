// Command databases is an operator that can be trusted with data. It is the example of policies, order and API versions.
package main

import (
	"github.com/signalbox-dev/signalbox/pkg/operator"

	generated "example.com/databases/zz_generated"
)

//go:generate go tool controllers -name databases -deployment

func main() {
	operator.Operator{Name: "databases", Suites: generated.Suites, AddToScheme: generated.AddToScheme}.Main()
}

// Package kinds is the example's type table.
package kinds

import (
	"example.com/aliases/internal/alias"
	dnsv1 "example.com/aliases/pkg/apis/dns/v1"
	"github.com/signalbox-dev/signalbox/generators/table"
)

// Table lists the rows.
var Table = table.Suites{
	"aliases": {
		table.Derive[dnsv1.Alias](alias.Services),
	},
}

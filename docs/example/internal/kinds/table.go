// Package kinds is the example's type table.
package kinds

import (
	"github.com/signalbox-dev/signalbox/generators/table"
	corev1 "k8s.io/api/core/v1"

	"example.com/aliases/internal/alias"
	dnsv1 "example.com/aliases/pkg/apis/dns/v1"
)

// Table lists the rows.
var Table = table.Suites{
	"aliases": {
		table.Derive[dnsv1.Alias](alias.Services),
		table.Grant[corev1.Event](table.Record, "Reports a bad name."),
	},
}

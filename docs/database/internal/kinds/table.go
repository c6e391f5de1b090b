// Package kinds is the example's type table.
package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/generators/table"

	"example.com/databases/internal/database"
	v1 "example.com/databases/pkg/apis/db/v1"
)

// Table lists the rows.
var Table = table.Suites{
	"databases": {
		table.Derive[v1.Database](database.Derive, table.Conditions),
		table.ValidateUpdate[v1.Database](database.ValidateUpdate),
		table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
	},
}

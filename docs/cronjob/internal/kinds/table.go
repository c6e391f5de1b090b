// Package kinds is the example's type table.
package kinds

import (
	"github.com/signalbox-dev/signalbox/generators/table"

	"example.com/cronjobs/internal/cronjob"
	v1 "example.com/cronjobs/pkg/apis/batch/v1"
)

// Table lists the rows.
var Table = table.Suites{
	"cronjobs": {
		table.Derive[v1.CronJob](cronjob.Jobs, table.Status(cronjob.Status)),
		table.Validate[v1.CronJob](cronjob.Validate),
	},
}

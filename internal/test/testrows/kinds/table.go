// Package kinds is the type table of the runtime's own tests.
package kinds

import (
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/test/testrows/toy"
)

var remoteInputs = table.Rows{table.Mirror[corev1.ConfigMap](), table.Mirror[corev1.Service]()}

// Table has a suite for each set of options that a test needs.
var Table = table.Suites{
	"mirrors":      {table.Include(remoteInputs), table.Mirror[corev1.Secret]()},
	"tickets":      {table.Derive[netv1.Ingress](toy.Ticket, table.Status(toy.TicketStatus), table.Serial)},
	"stamp":        {table.Derive[netv1.Ingress](toy.Stamp), table.Mirror[corev1.Secret]()},
	"store":        {table.Derive[netv1.Ingress](toy.Store)},
	"remote-store": {table.Provision[netv1.Ingress](toy.KeepPassword, toy.DropPassword)},
	"two-statuses": {
		table.Derive[corev1.Service](toy.Nothing, table.Status(toy.Address), table.Conditions),
		table.Provision[corev1.Service](toy.Announce, toy.Withdraw),
	},
	"trimmed": {table.Mirror[corev1.ConfigMap](table.Trim(toy.DropData))},
	"issuer":  {table.Provision[netv1.Ingress](toy.Issue, toy.Revoke, table.Finalizer("example.com/token"))},
	"remote": {
		table.Provision[netv1.Ingress](toy.Ensure, toy.Delete, table.Class(toy.Ours), table.Key(toy.Key), table.Finalizer(toy.Finalizer, toy.Former, toy.Earlier)),
		table.Include(remoteInputs),
	},
	"remote-follow": {
		table.Provision[netv1.Ingress](toy.Ensure, toy.Delete, table.Class(toy.Ours), table.Key(toy.Key), table.Follow(toy.Follow)),
		table.Include(remoteInputs),
	},
	"remote-concurrent": {
		table.Provision[netv1.Ingress](toy.Ensure, toy.Delete, table.Class(toy.Ours), table.Key(toy.Key), table.Follow(toy.Follow), table.Concurrent),
		table.Include(remoteInputs),
	},
	"remote-sweep": {
		table.Provision[netv1.Ingress](toy.Ensure, toy.Delete, table.Class(toy.Ours), table.Key(toy.Key), table.Sweep(toy.Sweep)),
		table.Include(remoteInputs),
	},
}

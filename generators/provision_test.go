package generators_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const remoteToys = `package toys

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
	v1 "github.com/signalbox-dev/signalbox/scratch/pkg/apis/toys/v1"
)

type (
	Order = provision.Request[v1.Widget, v1.WidgetStatus]
	MapOrder = provision.Request[corev1.ConfigMap, provision.None]
	Parts struct{ Key *corev1.Secret }
)

func Make(context.Context, *Order, struct{}) (Parts, error) { return Parts{}, nil }
func Remake(context.Context, *Order, struct{}) (provision.None, error) { return provision.None{}, nil }
func Unmake(context.Context, *Order, struct{}) error { return nil }
func Batch(*v1.Widget, struct{}) string { return "" }
func Gate(context.Context, *Order, struct{}) ([]provision.Condition[corev1.Pod], error) { return nil, nil }
func Made(context.Context, struct{}) ([]provision.Remote, error) { return nil, nil }

func MakeMap(context.Context, *MapOrder, struct{}) (provision.None, error) { return provision.None{}, nil }
func UnmakeMap(context.Context, *MapOrder, struct{}) error { return nil }
func FollowMap(context.Context, *MapOrder, struct{}) ([]provision.Condition[provision.None], error) { return nil, nil }
`

func TestProvisionRowsCompileAndGrantWhatTheirSignaturesShow(t *testing.T) {
	t.Parallel()
	m := toyModule(t, `"toys": {
		table.Provision[v1.Widget](toys.Make, toys.Unmake, table.Key(toys.Batch), table.Follow(toys.Gate), table.Sweep(toys.Made),
			table.Finalizer("example.com/new", "example.com/old")),
		table.Provision[corev1.ConfigMap](toys.MakeMap, toys.UnmakeMap, table.Follow(toys.FollowMap)),
	},
`)
	m.write("internal/toys/remote.go", remoteToys)
	m.mustGenerate()
	m.goCommand("build", "./...")

	files := m.files()
	widgets, maps := files["zz_generated/zz_generated.toys_widget_provision.go"], files["zz_generated/zz_generated.toys_config_map_provision.go"]
	for _, want := range []string{
		"resources=widgetry,verbs=get;list;patch;watch", "resources=widgetry/status,verbs=patch", "resources=pods/status,verbs=patch",
		"resources=secrets,verbs=create;delete;get;list;patch;watch", `[]string{"example.com/new", "example.com/old"}`,
	} {
		assert.Contains(t, widgets, want)
	}
	assert.Contains(t, maps, `[]string{"signalbox.dev/toys"}`)
	assert.NotContains(t, maps, "/status")
	assert.Contains(t, files["config/rbac/toys/binding.yaml"], "signalbox-controllers")
}

func TestProvisionFaults(t *testing.T) {
	t.Parallel()
	m := toyModule(t, `"toys": {
		table.Provision[v1.Widget](toys.Make, toys.Unmake, table.Follow(toys.FollowMap)),
		table.Provision[v1.Widget](toys.Remake, toys.Unmake),
		table.Provision[corev1.ConfigMap](toys.MakeMap, toys.UnmakeMap, table.Finalizer("cleanup")),
	},
`)
	m.write("internal/toys/remote.go", remoteToys)
	_, err := m.generate()
	require.ErrorContains(t, err, "toys.FollowMap does not take the request of toys.Make")
	require.ErrorContains(t, err, "by the finalizer signalbox.dev/toys")
	require.ErrorContains(t, err, `"cleanup" cannot name a finalizer`)
}

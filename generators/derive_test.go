package generators_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const toyDerive = `package toys

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	v1 "github.com/signalbox-dev/signalbox/scratch/pkg/apis/toys/v1"
)

type Made struct {
	Deployments []*appsv1.Deployment
	note        string
}
type Odd struct{ Count int }
type Own struct{ Deployments read.Children[appsv1.Deployment] }
type Others struct{ Pods read.Children[corev1.Pod] }

func Make(*v1.Widget, Own) (r derive.Result[Made]) { return r }
func MakeAgain(*v1.Widget, Others) (r derive.Result[Made]) { return r }
func MakeOdd(*v1.Widget, struct{}) (r derive.Result[Odd]) { return r }
func Noted(_ *v1.Widget, o derive.Outcome[Made], _ struct{}) (v1.WidgetStatus, bool) {
	return v1.WidgetStatus{Notes: []string{o.Result.Children.note}}, true
}
`

func TestDeriveRows(t *testing.T) {
	t.Parallel()
	const grant = `table.Grant[corev1.Event](table.Record, "Reports."),`
	m := toyModule(t, `"toys": {
		table.Derive[v1.Widget](toys.Make),
		table.Derive[v1.Widget](toys.MakeAgain),
		table.Derive[v1.Widget](toys.MakeOdd, table.Status(toys.Noted)),`+grant+`},`)
	m.write("internal/toys/derive.go", toyDerive)
	_, err := m.generate()
	for _, fault := range []string{
		"also makes appsv1.Deployment from toysv1.Widget",
		"reads children of kind corev1.Pod (field Pods), which its row does not make",
		"the field Count of toys.Odd is not a child",
		"toys.Noted does not take what toys.MakeOdd returns",
	} {
		require.ErrorContains(t, err, fault)
	}

	m.write("internal/kinds/table.go", toyTable(`"toys": {table.Derive[v1.Widget](toys.Make, table.Status(toys.Noted), table.Serial),`+grant+`},`))
	m.mustGenerate()
	m.goCommand("build", "./zz_generated")
	require.Contains(t, m.files()["docs/kinds.md"], "`widgetry`: get, list, watch; `deployments`: create, delete, get, list, patch, watch; `widgetry/status`: patch")
	require.Contains(t, m.files()["config/rbac/toys/binding.yaml"], "name: signalbox-controllers")
}

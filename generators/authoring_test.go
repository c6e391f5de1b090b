package generators_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/signalbox-dev/signalbox/generators"
)

const mistakenToys = `package toys

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get

type Nowhere struct{}

type both interface {
	children.Retain
	children.Recreate
}

type Muddled struct {
	First  *corev1.Secret ` + "`after:\"Second\"`" + `
	Second *corev1.Secret ` + "`afer:\"First\"`" + `
	Third  children.With[corev1.Secret, both]
	Fourth *kind.Untyped[Nowhere]
}

type Elsewhere struct{ Nodes read.Optional[corev1.Node] }

func Muddle(*corev1.Namespace, Elsewhere) (r derive.Result[Muddled]) { return r }
func Nothing[T any](*T, struct{}) (r derive.Result[struct{}]) { return r }
func Again[T any](*T, struct{}) (r derive.Result[struct{}]) { return r }
func TrimNode(*corev1.Node) {}
`

func TestAnAuthorsMistakesAreFaults(t *testing.T) {
	t.Parallel()
	m := toyModule(t, `"toys": {
		table.Derive[corev1.Namespace](toys.Muddle),
		table.Route[corev1.Pod](toys.Nothing[corev1.Pod]),
		table.Derive[v1.Widget](toys.Nothing, table.Conditions),
		table.Derive[corev1.Service](toys.Nothing, table.Conditions),
		table.Derive[corev1.Service](toys.Again, table.Conditions),
		table.Grant[corev1.Pod](table.Verbs("*"), "Everything."),
	},
	"nodes": {table.Mirror[corev1.Node](table.Trim(toys.TrimNode))},
`)
	m.write("internal/toys/mistakes.go", mistakenToys)
	m.write("pkg/apis/toys/v2/types.go", secondVersion)
	_, err := m.generate()
	for _, fault := range []string{
		"internal/toys/mistakes.go:12:1: this marker grants nothing",
		`the field First of toys.Muddled cannot wait for "Second"`,
		"cannot read the tag of the field Second",
		"has both children.Recreate and children.Retain",
		"add +groupName= to the comment of Nowhere",
		"reads corev1.Node (field Nodes), which the row at",
		"returns children, which a Route row would never apply",
		"toysv1.Widget has nowhere to keep conditions",
		"also sets the Ready condition of corev1.Service",
		`"*" is not one verb`,
		"the versions of Widget differ and are not converted",
	} {
		assert.ErrorContains(t, err, fault)
	}
}

// secondVersion renames a field, and has no conversion.
var secondVersion = strings.NewReplacer("package v1", "package v2", "notes", "remarks", "// +kubebuilder:subresource", "// +kubebuilder:storageversion\n// +kubebuilder:subresource").Replace(widgetTypes)

func TestGrantsAndTheComponentOfANewSuite(t *testing.T) {
	t.Parallel()
	m := toyModule(t, `"toys": {
		table.Mirror[v1.Widget](),
		table.Grant[corev1.Pod](table.Verbs("create"), "Runs backups.", table.Subresource("exec")),
		table.Grant[corev1.Pod](table.Verbs("get", "deletecollection"), "Restarts them."),
		table.Grant[coordinationv1.Lease](table.Hold, "Elects."),
	},
	"own": {table.Route[corev1.ConfigMap](toys.OfMap)},
	"election": {table.Grant[coordinationv1.Lease](table.Hold, "Elects.")},
`)
	m.write("internal/kinds/table.go", strings.Replace(m.files()["internal/kinds/table.go"], "import (", "import (\ncoordinationv1 \"k8s.io/api/coordination/v1\"", 1))
	const byHand = "# Written by hand.\n"
	m.write("config/components/controllers/kustomization.yaml", byHand)
	m.write("config/components/own/kustomization.yaml", byHand)
	m.mustGenerate()
	files := m.files()

	assert.ElementsMatch(t, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"deletecollection", "get"}},
		{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create"}},
		{APIGroups: []string{"toys.example.com"}, Resources: []string{"widgetry"}, Verbs: []string{"list", "watch"}},
	}, rulesOf(t, files["config/rbac/toys/role.yaml"]), "Leases are not granted everywhere")
	assert.Contains(t, files["config/rbac/toys/kustomization.yaml"], "- lease\n")
	for _, folder := range []string{"toys/lease", "election"} {
		assert.Equal(t, []string{"leases"}, rulesOf(t, files["config/rbac/"+folder+"/role.yaml"])[0].Resources)
		assert.Regexp(t, `kind: RoleBinding\nmetadata:\n  name: \S+\n  namespace: signalbox-system\n`, files["config/rbac/"+folder+"/binding.yaml"])
	}

	component := files["config/components/toys/kustomization.yaml"]
	for _, want := range []string{"- ../../rbac/toys\n", "- ../../crd/toys.example.com\n", "name: signalbox}", "--suites=toys"} {
		assert.Contains(t, component, want)
	}
	assert.Equal(t, byHand, files["config/components/own/kustomization.yaml"])
	assert.NotContains(t, files, "config/components/election/kustomization.yaml")

	m.write("config/operator/deployment.yaml", byHand)
	config := generators.Defaults()
	config.Dir, config.Deployment = m.dir, true
	_, err := generators.Generate(config)
	require.ErrorContains(t, err, "was written by hand")
}

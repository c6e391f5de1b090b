package generators_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/generators"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// module is a throwaway Go module that uses this one. Its path lies under
// ours, so that it may import the real suites.
type module struct {
	t   *testing.T
	dir string
}

const scratchPath = "github.com/signalbox-dev/signalbox/scratch"

func newModule(t *testing.T, files map[string]string) *module {
	t.Helper()
	m := &module{t, t.TempDir()}
	_, requirements, _ := strings.Cut(repoFile(t, "go.mod"), "\n")
	m.write("go.mod", "module "+scratchPath+"\n"+requirements+
		"\nrequire github.com/signalbox-dev/signalbox v0.0.0\nreplace github.com/signalbox-dev/signalbox => "+controlplane.RepoPath()+"\n")
	m.write("go.sum", repoFile(t, "go.sum"))
	m.write("hack/boilerplate.go.txt", "/*\nCopyright Somebody.\n*/\n")
	for name, content := range files {
		m.write(name, content)
	}
	return m
}

func repoFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(controlplane.RepoPath(name))
	require.NoError(t, err)
	return string(content)
}

func (m *module) write(name, content string) {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(m.t, os.WriteFile(path, []byte(content), 0o600))
}

func (m *module) generate() (generators.Summary, error) {
	config := generators.Defaults()
	config.Dir = m.dir
	return generators.Generate(config)
}

func (m *module) mustGenerate() generators.Summary {
	m.t.Helper()
	summary, err := m.generate()
	require.NoError(m.t, err)
	return summary
}

// files returns every file's content, by its path.
func (m *module) files() map[string]string {
	m.t.Helper()
	files, root := map[string]string{}, os.DirFS(m.dir)
	require.NoError(m.t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	}))
	return files
}

func (m *module) goCommand(args ...string) string {
	m.t.Helper()
	cmd := exec.CommandContext(m.t.Context(), "go", args...)
	cmd.Dir = m.dir
	output, err := cmd.CombinedOutput()
	require.NoError(m.t, err, "%s", output)
	return string(output)
}

const widgetTypes = `// +kubebuilder:object:generate=true
// +groupName=toys.example.com
package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=widgetry,scope=Cluster

type Widget struct {
	metav1.TypeMeta   ` + "`json:\",inline\"`" + `
	metav1.ObjectMeta ` + "`json:\"metadata,omitempty\"`" + `
	Status WidgetStatus ` + "`json:\"status,omitempty\"`" + `
}

type WidgetStatus struct {
	Notes []string ` + "`json:\"notes,omitempty\"`" + `
}

// +kubebuilder:object:root=true

type WidgetList struct {
	metav1.TypeMeta ` + "`json:\",inline\"`" + `
	metav1.ListMeta ` + "`json:\"metadata,omitempty\"`" + `
	Items []Widget ` + "`json:\"items\"`" + `
}
`

const toySuite = `package toys

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	v1 "github.com/signalbox-dev/signalbox/scratch/pkg/apis/toys/v1"
)

type Inputs struct {
	Secrets read.Reader[corev1.Secret]
	Nested  Nested
	Limit   int
}

type Nested struct{ Pods read.Optional[corev1.Pod] }

type Hidden struct{ secrets read.Reader[corev1.Secret] }

func Translate(w *v1.Widget, _ Inputs) string { return w.DeepCopy().Name }
func Status(*v1.Widget, mirror.Outcome[string], struct{}) (v1.WidgetStatus, bool) { return v1.WidgetStatus{}, true }
func OfMap(*corev1.ConfigMap, struct{}) string { return "" }
func MapStatus(*corev1.ConfigMap, mirror.Outcome[string], struct{}) (v1.WidgetStatus, bool) { return v1.WidgetStatus{}, true }
func OfNode(*corev1.Node, Hidden) string { return "" }
func FromService(*corev1.Service) []*corev1.Namespace { return nil }
`

func toyTable(suites string) string {
	return `package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/scratch/internal/toys"
	v1 "github.com/signalbox-dev/signalbox/scratch/pkg/apis/toys/v1"
)

var Table = table.Suites{
` + suites + "}\n"
}

func toyModule(t *testing.T, suites string) *module {
	t.Helper()
	return newModule(t, map[string]string{
		"pkg/apis/toys/v1/types.go": widgetTypes,
		"internal/toys/toys.go":     toySuite,
		"internal/kinds/table.go":   toyTable(suites),
	})
}

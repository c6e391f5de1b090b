// Package example_test follows docs/reference/adding-a-kind.md with the example modules, and with a new one.
package example_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// run returns what a command printed, and ends the test if it fails.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s %s (is an example stale? run make generate):\n%s", program, args, output)
	return string(output)
}

// build generates and builds a copy of an example that starts with nothing generated.
func build(t *testing.T, example string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(controlplane.RepoPath("docs", example))))
	deepCopies, err := filepath.Glob(filepath.Join(dir, "pkg/apis/*/*/zz_generated.deepcopy.go"))
	require.NoError(t, err)
	manifests, err := filepath.Glob(filepath.Join(dir, "config/*"))
	require.NoError(t, err)
	for _, generated := range slices.Concat(deepCopies, manifests, []string{dir + "/zz_generated", dir + "/docs"}) {
		if generated != filepath.Join(dir, "config/default") {
			require.NoError(t, os.RemoveAll(generated))
		}
	}
	run(t, dir, "go", "mod", "edit", "-replace=github.com/signalbox-dev/signalbox="+controlplane.RepoPath())
	run(t, dir, "go", "generate", "main.go")
	run(t, dir, "go", "build", "-o", "bin/", "./...")
	return dir
}

// cluster returns one that has a module's CRDs of one group, and the generated role of one suite.
func cluster(t *testing.T, dir, group, suite string) (*harness.Env, controlplane.Role) {
	t.Helper()
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.Unmarshal([]byte(read(t, filepath.Join(dir, "config/rbac", suite, "role.yaml"))), &role))
	return harness.NewIsolated(t, controlplane.Options{CRDs: []string{filepath.Join(dir, "config/crd", group)}}), controlplane.Role{Rules: role.Rules}
}

// start runs an operator under the role, and returns once it is ready. It must exit cleanly when the test ends.
func start(e *harness.Env, role controlplane.Role, program string, flags ...string) {
	e.T.Helper()
	startAs(e, e.Credentials(role), program, flags...)
}

func startAs(e *harness.Env, account *rest.Config, program string, flags ...string) {
	e.T.Helper()
	kubeconfig, err := e.ControlPlane.WriteKubeconfig(account)
	require.NoError(e.T, err)
	health := traffic.Client{HTTP: servers.FreeAddress(e.T)}
	operator := exec.Command(program, append(flags, "--kubeconfig="+kubeconfig, "--health-probe-bind-address="+health.HTTP)...)
	operator.Stderr = e.T.Output()
	require.NoError(e.T, operator.Start())
	e.T.Cleanup(func() {
		assert.NoError(e.T, operator.Process.Signal(syscall.SIGTERM))
		assert.NoError(e.T, operator.Wait())
	})
	e.Await("readiness", func() error {
		response, err := health.Do(e.T.Context(), "http://operator/readyz")
		if err != nil {
			return err
		}
		return traffic.Status(200)(response)
	})
}

func TestExampleRunsUnderItsGeneratedRole(t *testing.T) {
	dir := build(t, "example")
	t.Run("as an operator", func(t *testing.T) { testOperator(t, dir) })
	t.Run("in a kubebuilder project's manager", func(t *testing.T) { testMounted(t, dir) })
}

func testOperator(t *testing.T, dir string) {
	e, role := cluster(t, dir, "dns.example.com", "aliases")
	start(e, role, filepath.Join(dir, "bin/aliases"))

	sample := read(t, filepath.Join(dir, "sample.yaml"))
	alias := e.Apply(sample)[0]
	db, postgres := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "postgres"}}
	for _, service := range []*corev1.Service{db, postgres} {
		e.AwaitObject(service, func() error {
			return harness.Want(service.Spec.ExternalName == "db.example.test", "its spec is %v", service.Spec)
		})
	}
	e.AwaitWarning(alias, "InvalidName", "Not_A_Name")
	e.Apply(strings.Replace(sample, "postgres, ", "", 1))
	e.AwaitGone(postgres)
}

func TestTheGuidesQuoteTheExamples(t *testing.T) {
	var guides string
	for _, page := range []string{"adding-a-kind.md", "children.md", "operators.md", "testing-rows.md", "webhooks.md"} {
		guides += read(t, controlplane.RepoPath("docs/reference", page))
	}
	quotes := regexp.MustCompile("(?s)\\(\\.\\./((?:example|cronjob|database)/[^)]+)\\):\n\n```go\n(.*?)```").FindAllStringSubmatch(guides, -1)
	require.Len(t, quotes, 8)
	for _, quote := range quotes {
		require.Contains(t, read(t, controlplane.RepoPath("docs", quote[1])), quote[2])
	}
}

package example_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// commitAll makes a folder a repository with one commit.
func commitAll(t *testing.T, dir string) {
	t.Helper()
	run(t, dir, "git", "init", "--quiet")
	run(t, dir, "git", "add", "--all")
	run(t, dir, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--quiet", "--message=Start")
}

// published returns the git URL of a copy of this source as it is now, committed or not.
func published(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range []string{"generators", "internal", "pkg", "zz_generated"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, folder), os.DirFS(controlplane.RepoPath(folder))))
	}
	for _, file := range []string{"go.mod", "go.sum"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(read(t, controlplane.RepoPath(file))), 0o600))
	}
	commitAll(t, dir)
	return "file://" + dir
}

// The steps are those of docs/guides/writing-an-operator.md.
func TestANewModuleBuildsInAFreshCloneAndDeploys(t *testing.T) {
	first, dir := filepath.Join(t.TempDir(), "widgets"), filepath.Join(t.TempDir(), "my widgets")
	run(t, controlplane.RepoPath(), "go", "run", "./generators/cmd/new", "-signalbox", published(t),
		"-module", "example.com/widgets", "-group", "shop.example.com", "-kind", "Widget", first)
	commitAll(t, first)
	run(t, first, "git", "clone", "--quiet", first, dir)
	require.NoError(t, os.RemoveAll(first))

	output := run(t, dir, "make", "test", "build", "image")
	assert.Contains(t, output, " 0 files written", "the Makefile generates what the command did")
	assert.Regexp(t, `(?m)^ok\s+example.com/widgets/internal/widget`, output)
	assert.FileExists(t, filepath.Join(dir, "bin/widgets-image.tar"))
	assert.Empty(t, run(t, dir, "git", "status", "--porcelain"))
	guide := read(t, controlplane.RepoPath("docs/guides/writing-an-operator.md"))
	code := read(t, filepath.Join(dir, "internal/kinds/table.go")) + read(t, filepath.Join(dir, "internal/widget/children.go"))
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(guide, -1)
	require.Len(t, quotes, 2)
	for _, quote := range quotes {
		assert.Contains(t, code, quote[1])
	}
	assert.Contains(t, run(t, dir, "bin/widgets", "render", "-f", "sample.yaml"), "message: Hello")

	e := harness.NewIsolated(t, controlplane.Options{})
	deploy(e, dir, "widgets")
	e.Apply(read(t, filepath.Join(dir, "sample.yaml")))
	kubectl(e, "wait", "--for=condition=Ready", "widget/sample")
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "sample"}}
	e.Get(child)
	assert.Equal(t, "Hello", child.Data["message"])

	runOn(e, dir, "make", "undeploy")
	assert.NotContains(t, kubectl(e, "get", "clusterroles,deployments", "--all-namespaces", "--output=name"), "widgets")
	assert.Equal(t, "widget.shop.example.com/sample", strings.TrimSpace(kubectl(e, "get", "widgets", "--output=name")), "users' objects stay")
}

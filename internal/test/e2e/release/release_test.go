//go:build release

package release

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const module = "github.com/signalbox-dev/signalbox"

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &stderr)
	return strings.TrimSpace(string(out))
}

func TestArchive(t *testing.T) {
	dir, name := t.TempDir(), "signalbox-v9.9.9-"+runtime.GOOS+"-"+runtime.GOARCH
	run(t, controlplane.RepoPath(), []string{"MAKEFLAGS="}, "make", "release", "VERSION=v9.9.9", "RELEASE_DIR="+dir, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	run(t, dir, nil, "tar", "-xzf", name+".tar.gz")
	assert.FileExists(t, filepath.Join(dir, name, "config/chart/Chart.yaml"))
	expectWorks(t, filepath.Join(dir, name), "v9.9.9")
}

// TestGoInstall follows docs/reference/deploy.md, with this checkout as the git URL.
func TestGoInstall(t *testing.T) {
	dir, commit := t.TempDir(), run(t, controlplane.RepoPath(), nil, "git", "rev-parse", "HEAD")
	run(t, dir, []string{
		"GOBIN=" + dir, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + controlplane.RepoPath() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/internal/cmd/signalbox@"+commit)
	expectWorks(t, dir, " v")
}

// expectWorks uses a redirect, since the binary would dial a pod's address for real.
func expectWorks(t *testing.T, dir, version string) {
	e, binary := harness.New(t), filepath.Join(dir, "signalbox")
	assert.Contains(t, run(t, dir, nil, binary, "version"), version)
	e.Apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
	ingress := harness.Ingress("moved", "old.test", "/", "web")
	ingress.Annotations = map[string]string{"nginx.ingress.kubernetes.io/permanent-redirect": "https://new.test/"}
	e.Create(ingress)
	kubeconfig, err := e.ControlPlane.WriteKubeconfig(e.Credentials(e.Roles()...))
	require.NoError(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())

	manager := exec.CommandContext(t.Context(), binary, "manager", "--kubeconfig="+kubeconfig, "--suites=ingress", "--watch-namespace="+e.Namespace,
		"--http-address="+free.Addr().String(), "--https-address=0", "--cluster-local-address=0", "--health-probe-bind-address=0")
	manager.Dir, manager.Env = dir, []string{}
	require.NoError(t, manager.Start())
	t.Cleanup(func() { _ = manager.Wait() })
	e.Await("the redirect", func() error {
		response, err := traffic.Client{HTTP: free.Addr().String()}.Do(t.Context(), "http://old.test/")
		if err != nil {
			return err
		}
		return traffic.Status(http.StatusMovedPermanently)(response)
	})
	page := run(t, dir, nil, binary, "check", "-o", "html", "--kubeconfig="+e.ControlPlane.Kubeconfig, "--watch-namespace="+e.Namespace)
	assert.Contains(t, page, "<b>moved</b>")
}

//go:build peers

package peers

import (
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, controlplane.Options{CRDs: []string{controlplane.RepoPath("config/crd/configuration.konghq.com")}})
}

// setting returns an environment variable that the test cannot do without.
func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	require.NotEmpty(t, value, "set %s; docs/design/tested.md says to what", name)
	return value
}

// start runs a program until the test ends, and shows its output if the test fails.
func start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It was killed.
		_ = output.Close()
		if t.Failed() {
			text, _ := os.ReadFile(output.Name())
			t.Logf("%s printed:\n%s", cmd.Path, text)
		}
	})
}

func awaitListening(e *harness.Env, address string) {
	e.T.Helper()
	e.Await("a server at "+address, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// relay copies both ways between a connection and a new one to the address, until either ends.
func relay(from net.Conn, address string) {
	defer from.Close()
	to, err := net.Dial("tcp", address)
	if err != nil {
		log.Print(err)
		return
	}
	go func() {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}()
	_, _ = io.Copy(from, to)
}

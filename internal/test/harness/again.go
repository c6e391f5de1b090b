package harness

import (
	"testing"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// NewOn returns one more Env on the control plane of an isolated one.
func NewOn(t testing.TB, plane *controlplane.ControlPlane) *Env {
	t.Helper()
	return newEnv(t, plane)
}

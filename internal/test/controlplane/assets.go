package controlplane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const installScript = "hack/control-plane.sh"

// Assets returns the folder with the programs of a Kubernetes minor version, such as "1.18",
// installing them into bin/ if need be. No version means KUBEBUILDER_ASSETS, or else the usual one.
func Assets(version string) (string, error) {
	cmd := exec.Command(RepoPath(installScript), strings.Fields(version)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("finding a control plane with %s: %w", installScript, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// RepoPath returns the absolute form of a path from the repository's root.
func RepoPath(elem ...string) string {
	return filepath.Join(repoRoot(), filepath.Join(elem...))
}

// Source paths are trimmed from the binary, so the root is found from the working directory.
var repoRoot = sync.OnceValue(func() string {
	start, err := os.Getwd()
	if err != nil {
		return "."
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, installScript)); err == nil {
			return dir
		}
	}
	return start
})

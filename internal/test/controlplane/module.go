package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
)

// ModulePath returns the path of a file, such as a CRD, in a module that go.mod requires.
func ModulePath(module string, elem ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "go", "mod", "download", "-json", module)
	cmd.Dir = RepoPath()
	output, err := cmd.Output()
	var found struct{ Dir string }
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	if err != nil {
		return "", fmt.Errorf("finding the module %s: %w\n%s", module, err, output)
	}
	return filepath.Join(found.Dir, filepath.Join(elem...)), nil
}

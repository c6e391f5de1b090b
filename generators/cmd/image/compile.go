package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const versionVariable = "github.com/signalbox-dev/signalbox/internal/runtime/version.Version"

// compile returns a static Linux binary that bears no trace of where or when it was built.
func compile(ctx context.Context, root, pkg, architecture, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "signalbox-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	binary := filepath.Join(dir, "program")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		fmt.Sprintf("-ldflags=-s -w -buildid= -X '%s=%s'", versionVariable, version), "-o", binary, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture, "GOAMD64=v1", "GOARM64=v8.0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling %s for %s: %w\n%s", pkg, architecture, err, out)
	}
	return os.ReadFile(binary)
}

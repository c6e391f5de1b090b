package scaffold_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/generators/scaffold"
)

func valid(t *testing.T) scaffold.Config {
	return scaffold.Config{Dir: filepath.Join(t.TempDir(), "new"), Module: "example.com/widgets", Group: "shop.example.com", Version: "v1", Kind: "Widget", Signalbox: "../.."}
}

func TestBadInputNamesItsFlagAndLeavesNothing(t *testing.T) {
	for flag, spoil := range map[string]func(*scaffold.Config){
		"-module":    func(c *scaffold.Config) { c.Module = "https://example.com/widgets" },
		"-group":     func(c *scaffold.Config) { c.Group = "shop" },
		"-version":   func(c *scaffold.Config) { c.Version = "1.0" },
		"-kind":      func(c *scaffold.Config) { c.Kind = "my-widget" },
		"-revision":  func(c *scaffold.Config) { c.Revision = "v1" },
		"-signalbox": func(c *scaffold.Config) { c.Signalbox = "../../docs/example" },
	} {
		config := valid(t)
		spoil(&config)
		require.ErrorContains(t, scaffold.Create(t.Context(), config), flag+": ")
		assert.NoDirExists(t, config.Dir)
	}
}

func TestAFolderInUseIsLeftAlone(t *testing.T) {
	config := valid(t)
	config.Dir = t.TempDir()
	theirs := filepath.Join(config.Dir, "main.go")
	require.NoError(t, os.WriteFile(theirs, nil, 0o600))
	require.ErrorContains(t, scaffold.Create(t.Context(), config), "already holds main.go")
	assert.FileExists(t, theirs)
}

func TestPackagesAvoidGosOwnWords(t *testing.T) {
	config := scaffold.Config{Group: "my-shop.example.com", Version: "v1", Kind: "Map"}
	assert.Equal(t, "mapctl", config.Package())
	assert.Equal(t, "pkg/apis/myshop/v1", config.APIPath())
}

// Package version says which build this is.
package version

import "runtime/debug"

// Version is set by the linker.
var Version string

// String returns Version, or else the module's version, or "devel".
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

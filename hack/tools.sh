# Sourced by the scripts that install programs into bin/.

bin=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/bin
# The underscore hides the folder from Go's ./... pattern.
tools=$bin/_tools

# Usage: install_once PREFIX WHAT COMMAND...
# Runs the command, which fills PREFIX, unless it has done so before.
install_once() (
	prefix=$1 what=$2
	shift 2
	mkdir -p "$tools"
	# Test packages run side by side, and each may get here first.
	if command -v flock >/dev/null; then
		exec 9>"$prefix.lock"
		flock 9
	fi
	if [[ ! -e $prefix/installed ]]; then
		echo "Installing $what into bin/." >&2
		rm -rf "$prefix"
		"$@" >&2
		touch "$prefix/installed"
	fi
)

# Usage: from_conda PREFIX PACKAGE...
from_conda() {
	micromamba create --yes --quiet --channel conda-forge --prefix "$@"
}

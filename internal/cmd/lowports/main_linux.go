// Command lowports runs a program with the right to bind ports below 1024, and no other privilege.
//
// Kubernetes gives a capability to a user other than root only through a file that carries it.
// The manager's own file cannot: it would not start in the pods that drop every capability.
package main

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "Usage: lowports PROGRAM [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(os.Args[1:])
	fmt.Fprintln(os.Stderr, "lowports:", err)
	os.Exit(1)
}

// run returns only if it fails.
func run(command []string) error {
	// Capabilities belong to a thread.
	runtime.LockOSThread()
	const bind = 1 << unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Effective: bind, Permitted: bind, Inheritable: bind}}
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return fmt.Errorf("the container lacks NET_BIND_SERVICE, or the image lost this file's capability: %w", err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_NET_BIND_SERVICE, 0, 0); err != nil {
		return fmt.Errorf("passing NET_BIND_SERVICE on: %w", err)
	}
	return unix.Exec(command[0], command, os.Environ())
}

package rawsocket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxTransfer keeps one call from holding up the scheduler for long.
const maxTransfer = 128 << 10

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_RECVFROM, fd, p, 0)
}

func send(fd uintptr, p []byte) (int, syscall.Errno) {
	return transfer(unix.SYS_SENDTO, fd, p[:min(len(p), maxTransfer)], unix.MSG_NOSIGNAL)
}

// transfer does not tell the scheduler of a call that cannot block. A write lasts
// long enough for it to hand the processor to another thread, which costs more.
func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

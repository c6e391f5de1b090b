package serve

// growStack takes a new goroutine's stack to the size that a request needs, while there is little of it to copy.
// Left to itself, it doubles several times, each deeper in the request. Callers pass zero: the frame counts although it is never used.
//
//go:noinline
func growStack(at uint8) byte {
	if at == 0 {
		return 0
	}
	var frame [10 << 10]byte
	frame[at] = 1
	return frame[len(frame)/2-int(at)]
}

package backend

import (
	"math"
	"strconv"
	"time"
)

var grpcUnits = map[byte]time.Duration{'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond}

// grpcTimeout reads the header grpc-timeout. It is zero for one that is absent or malformed.
func grpcTimeout(text string) time.Duration {
	const maxDigits = 8
	digits := len(text) - 1
	if digits < 1 || digits > maxDigits {
		return 0
	}
	count, err := strconv.ParseUint(text[:digits], 10, 32)
	unit := grpcUnits[text[digits]]
	if err != nil || unit == 0 {
		return 0
	}
	// Half the range leaves room to add it to the present time.
	mostUnits := math.MaxInt64 / 2 / uint64(unit)
	return time.Duration(min(count, mostUnits)) * unit
}

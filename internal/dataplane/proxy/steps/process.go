package steps

import (
	"cmp"
	"os"
	"sync"

	"github.com/google/uuid"
)

// ProcessID names this replica until it restarts.
var ProcessID = sync.OnceValue(uuid.NewString)

var Hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "signalbox")
})

// Package patch builds the patches that the runtime's shapes share.
package patch

import (
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Status turns the current status into the next, leaving alone any field that
// the Go type lacks. It fails if the object is no longer at that resource version.
func Status[S any](version string, current, next *S) (client.Patch, error) {
	before, err := json.Marshal(current)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	// The difference alone would omit a required field that equals its Go zero value.
	whole, err := jsonpatch.MergeMergePatches(after, difference)
	if err != nil {
		return nil, err
	}
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, version, whole)), nil
}

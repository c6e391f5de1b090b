// Package costly compiles the snippets, expressions and rule sets of an object: once for each text, off the single writer,
// and only if they fit within the limits for one object and for its namespace.
package costly

import (
	"fmt"

	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonTooCostly is given to an object that is past a limit.
const ReasonTooCostly = "TooCostly"

// Limits are in bytes of memory, as the items estimate them.
type Limits struct{ Namespace int }

// object is the limit for one object.
func (l Limits) object() int { return l.Namespace / 4 }

// Source is something to compile. It is comparable, and says all that its methods depend on. They run on other goroutines.
type Source interface {
	// Size must take much less time and memory than Compile.
	Size() int
	// Compile returns whatever keeps the compiled forms alive. The translation then finds them by their text.
	Compile() any
}

// Item is a Source with its place in the object.
type Item struct {
	Source
	Field string
}

// Inputs is what [Inputs.Prepare] needs.
type Inputs struct {
	Limits Limits
	Memo   read.Memo
}

// Outcome says whether a translation may use its items.
type Outcome struct {
	// Pending is true until they are compiled. The translation should stop, since it will run again.
	Pending bool
	// Refusal is set if they are past a limit. The translation must then compile none, and close its routes.
	Refusal *report.Finding
}

type (
	sizeKey    struct{ Source }
	compileKey struct{ Source }
)

// Prepare has the items compiled. family keeps apart the calls that one translation makes.
func (in Inputs) Prepare(owner report.Object, family string, items []Item) Outcome {
	if len(items) == 0 {
		return Outcome{}
	}
	var (
		costs   []mirror.Cost
		pending bool
	)
	for _, item := range items {
		size, err := mirror.Compute(in.Memo, owner.Namespace, sizeKey{item.Source}, sizeKey.Size)
		costs = append(costs, mirror.Cost{Key: item.Source, Amount: size})
		pending = pending || err != nil
	}
	if pending {
		return Outcome{Pending: true}
	}
	if refusal := in.admit(owner, family, items, costs); refusal != nil {
		return Outcome{Refusal: refusal}
	}
	for _, item := range items {
		_, err := mirror.Compute(in.Memo, owner.Namespace, compileKey{item.Source}, compileKey.Compile)
		pending = pending || err != nil
	}
	return Outcome{Pending: pending}
}

// admit returns nil if the costs fit. A refusal names the largest item.
func (in Inputs) admit(owner report.Object, family string, items []Item, costs []mirror.Cost) *report.Finding {
	total, largest := 0, 0
	for i, cost := range costs {
		total += cost.Amount
		if cost.Amount > costs[largest].Amount {
			largest = i
		}
	}
	field := items[largest].Field
	if total > in.Limits.object() {
		return new(report.Refusef(ReasonTooCostly, field, "once compiled, its expressions, snippets and rules would take %s, and the limit for one object is %s, so its routes answer 503",
			mebibytes(total), mebibytes(in.Limits.object())).
			Fix("shorten them, or have an administrator raise --max-compiled-memory"))
	}
	if !mirror.Admit(in.Memo, owner, family, costs, in.Limits.Namespace) {
		return new(report.Refusef(ReasonTooCostly, field, "older objects have used up this namespace's %s for compiled expressions, snippets and rules, so its routes answer 503",
			mebibytes(in.Limits.Namespace)).
			Fix("remove some, or have an administrator raise --max-compiled-memory"))
	}
	return nil
}

func mebibytes(bytes int) string { return fmt.Sprintf("%.4g MiB", float64(bytes)/(1<<20)) }

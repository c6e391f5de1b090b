package table

import "github.com/signalbox-dev/signalbox/pkg/report"

// Validate has the API server ask the function about each create and update of
// kind T. A Refusal among its findings denies the request, and a Warning is shown to the client.
func Validate[T, I any](_ func(*T, I) report.Findings, _ ...Option) Row { return Row{} }

// ValidateUpdate is Validate for updates alone, with a function that also gets the stored object.
func ValidateUpdate[T, I any](_ func(old, updated *T, in I) report.Findings, _ ...Option) Row {
	return Row{}
}

// Default is Validate for a function that may also change the object.
func Default[T, I any](_ func(*T, I) report.Findings, _ ...Option) Row { return Row{} }

var (
	// OnCreate limits a webhook row to creates. It can be combined with the next two.
	OnCreate Option
	// OnUpdate limits it to updates.
	OnUpdate Option
	// OnDelete limits a Validate row to deletions, for which the function gets the stored object.
	OnDelete Option
	// FailOpen admits requests while the webhook does not answer.
	FailOpen Option
)

// Path replaces a webhook row's generated path, for configurations that exist already.
func Path(string) Option { return Option{} }

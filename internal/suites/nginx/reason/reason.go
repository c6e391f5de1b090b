package reason

// The reasons of the suite's findings.
const (
	InvalidAnnotation     = "InvalidAnnotation"
	UnsupportedAnnotation = "UnsupportedAnnotation"
	UnknownAnnotation     = "UnknownAnnotation"
	IgnoredAnnotation     = "IgnoredAnnotation"
	UnsupportedSnippet    = "UnsupportedSnippet"
	ConfigMapNotFound     = "ConfigMapNotFound"
	ControllerConfigMap   = "ControllerConfigMap"
	InvalidPath           = "InvalidPath"
	BackendNotAllowed     = "BackendNotAllowed"
)

// InvalidPasswords is given for a Secret whose passwords cannot be used.
const InvalidPasswords = "InvalidPasswords"

// DeliberateDifference marks a note about a choice that docs/reference/migrating.md lists.
const DeliberateDifference = "DeliberateDifference"

// These end the message of a refusal.
const (
	RoutesClosed = "the routes answer 503"
	HostsClosed  = "its hosts answer 503"
)

package reason

// The reasons of findings.
const (
	Invalid             = "InvalidAnnotation"
	Unsupported         = "UnsupportedAnnotation"
	Conflict            = "GroupConflict"
	Unguarded           = "RestrictionNotApplied"
	BackendNotFound     = "BackendNotFound"
	CertificateNotFound = "CertificateNotFound"
	RefusedByAWS        = "RefusedByAWS"
	TargetsUnreachable  = "TargetsUnreachable"
	DeletionProtected   = "DeletionProtected"
	NotTakenOver        = "NotTakenOver"
)

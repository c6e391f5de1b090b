package derive

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// The standard conditions, as kstatus reads them.
const (
	// ConditionReady is true once every child is in place and ready.
	ConditionReady = "Ready"
	// ConditionReconciling is true while that may yet happen by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true after a refusal, or once a child has failed.
	ConditionStalled = "Stalled"
)

// Their reasons. A stalled parent has that of its first refusal instead.
const (
	ReasonReady       = "Ready"
	ReasonProgressing = "Progressing"
	// ReasonRetrying is also that of the Event about a [Result.Err].
	ReasonRetrying = "Retrying"
	ReasonReleased = "Released"
	ReasonRefused  = "Refused"
)

const maxMessage = 4096

// validReason is a subset of what the schema of a condition takes.
var validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,255}$`)

// Conditions says where an object keeps them. Generated code fills it.
type Conditions struct {
	// Status points at the whole status.
	Status any
	List   *[]metav1.Condition
	// ObservedGeneration is nil if the status has no such field.
	ObservedGeneration *int64
}

// progress is what the conditions say.
type progress struct {
	ready                metav1.ConditionStatus
	reconciling, stalled bool
	reason, message      string
}

func progressOf(findings report.Findings, passing error, released bool, made children.Outcome) progress {
	at := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Severity == report.Refusal })
	switch {
	case at >= 0:
		stalled := progress{ready: metav1.ConditionFalse, stalled: true, reason: findings[at].Reason, message: findings[at].String()}
		if !validReason.MatchString(stalled.reason) {
			stalled.reason = ReasonRefused
		}
		return stalled
	case passing != nil:
		return progress{ready: metav1.ConditionFalse, reconciling: true, reason: ReasonRetrying, message: passing.Error()}
	case released:
		return progress{ready: metav1.ConditionUnknown, reason: ReasonReleased, message: "the children are left as they are"}
	case made.WaitingFor != "":
		return progress{ready: metav1.ConditionFalse, reconciling: true, reason: ReasonProgressing, message: "waiting for " + made.WaitingFor}
	case made.Incomplete:
		return progress{ready: metav1.ConditionFalse, reconciling: true, reason: ReasonProgressing, message: "not every child is in place"}
	default:
		return progress{ready: metav1.ConditionTrue, reason: ReasonReady, message: "every child is ready"}
	}
}

// set writes the three conditions, with the transition times of the stored ones, and keeps any others.
func (c Conditions) set(p progress, generation int64, stored []metav1.Condition) {
	list := slices.Clone(*c.List)
	message := strings.ToValidUTF8(p.message[:min(len(p.message), maxMessage)], "")
	for _, condition := range []metav1.Condition{
		{Type: ConditionReady, Status: p.ready, Message: message},
		abnormal(ConditionReconciling, p.reconciling, message),
		abnormal(ConditionStalled, p.stalled, message),
	} {
		condition.Reason, condition.ObservedGeneration = p.reason, generation
		if before := meta.FindStatusCondition(stored, condition.Type); before != nil && before.Status == condition.Status {
			condition.LastTransitionTime = before.LastTransitionTime
		}
		meta.SetStatusCondition(&list, condition)
	}
	*c.List = list
	if c.ObservedGeneration != nil {
		*c.ObservedGeneration = generation
	}
}

// abnormal returns a condition that has something to say only while it is true.
func abnormal(name string, holds bool, message string) metav1.Condition {
	if holds {
		return metav1.Condition{Type: name, Status: metav1.ConditionTrue, Message: message}
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionFalse}
}

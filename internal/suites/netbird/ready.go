package netbird

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	conditionReady = "Ready"

	reasonReconciled   = "Reconciled"
	reasonDependency   = "Dependency"
	reasonDuplicate    = "DuplicateName"
	reasonUnknownGroup = "UnknownGroup"
	reasonInvalid      = "InvalidConfig"
	reasonInUse        = "InUse"

	firstRecheck, lastRecheck = 500 * time.Millisecond, 5 * time.Minute
)

// Readiness is how a pass ended, as a condition tells it.
type Readiness struct {
	Status          metav1.ConditionStatus
	Reason, Message string
}

var ready = Readiness{Status: metav1.ConditionTrue, Reason: reasonReconciled}

func notReady(reason, message string) Readiness {
	return Readiness{Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// Rechecker is a provision.Request.
type Rechecker interface{ RecheckAfter(time.Duration) }

// Conclude has set record how a pass ended, and returns the error for the runtime.
// set returns since when the condition has stood. What stands in the way may be
// mended in NetBird, where no watch sees it, so it is looked at again, ever less often.
func Conclude(request Rechecker, err error, set func(Readiness) time.Time) error {
	var (
		refused *provision.Refused
		waiting *provision.Waiting
	)
	err = explained(err)
	switch {
	case err == nil:
		set(ready)
	case errors.As(err, &waiting):
		set(notReady(reasonDependency, err.Error()))
	case errors.As(err, &refused):
		request.RecheckAfter(recheckSince(set(notReady(refused.Reason, refused.String()))))
	case errors.As(err, new(*api.Error)):
		set(notReady("APIError", err.Error()))
	case errors.Is(err, api.ErrNoAnswer):
		// Its text may differ each time, with a port, and would be written each time.
		set(notReady("APIError", api.ErrNoAnswer.Error()+"; see the Events"))
	case errors.Is(err, read.ErrUnavailable):
		set(notReady(reasonDependency, err.Error()))
	}
	// Anything else, such as a shutdown or a conflicting write, says nothing about the object.
	return err
}

func recheckSince(start time.Time) time.Duration {
	return min(max(time.Since(start)/2, firstRecheck), lastRecheck)
}

// explained turns the answers that no quick retry would change into findings.
func explained(err error) error {
	switch {
	case errors.Is(err, api.ErrRefused):
		return provision.Terminal(report.Refusef("TokenRefused", "", "%v", err).Fix("give the manager a valid API key whose role allows this"))
	case errors.Is(err, api.ErrTaken):
		return provision.Terminal(report.Refusef(reasonDuplicate, "", "%v", err).Fix("choose another name"))
	case errors.Is(err, api.ErrInUse):
		return provision.Terminal(report.Warnf(reasonInUse, "", "%v", err).Fix("it is deleted once nothing in NetBird uses it"))
	case errors.Is(err, api.ErrInvalid):
		return provision.Terminal(report.Refusef("Rejected", "", "%v", err).Fix("correct the object"))
	}
	return err
}

// older sets Ready on a kind of netbird.io/v1.
func older(conditions *[]nbv1.Condition) func(Readiness) time.Time {
	return func(v Readiness) time.Time {
		now := metav1.Now().Rfc3339Copy()
		at := slices.IndexFunc(*conditions, func(c nbv1.Condition) bool { return c.Type == conditionReady })
		if at < 0 {
			at, *conditions = len(*conditions), append(*conditions, nbv1.Condition{Type: conditionReady})
		}
		c := &(*conditions)[at]
		if c.Status != v.Status {
			c.LastTransitionTime = now
		}
		if (Readiness{c.Status, c.Reason, c.Message}) != v {
			c.Status, c.Reason, c.Message, c.LastProbeTime = v.Status, v.Reason, v.Message, now
		}
		return c.LastProbeTime.Time
	}
}

// newer sets Ready on a kind of netbird.io/v1alpha1.
func newer(progress *nbv1alpha1.Progress, object metav1.Object) func(Readiness) time.Time {
	return func(v Readiness) time.Time {
		progress.ObservedGeneration = object.GetGeneration()
		meta.SetStatusCondition(&progress.Conditions, metav1.Condition{
			Type: conditionReady, Status: v.Status, Reason: v.Reason, Message: v.Message,
			ObservedGeneration: object.GetGeneration(), LastTransitionTime: metav1.Now().Rfc3339Copy(),
		})
		since := meta.FindStatusCondition(progress.Conditions, conditionReady).LastTransitionTime
		if deleted := object.GetDeletionTimestamp(); deleted != nil {
			return deleted.Time
		}
		return since.Time
	}
}

// concludeDelete is Conclude for a deletion, whose success needs no condition.
func concludeDelete(request Rechecker, err error, set func(Readiness) time.Time) error {
	if err == nil {
		return nil
	}
	return Conclude(request, err, set)
}

// IsReady reports whether the latest spec of a netbird.io/v1alpha1 object has been carried out.
func IsReady(progress nbv1alpha1.Progress, object metav1.Object) bool {
	return progress.ObservedGeneration == object.GetGeneration() && meta.IsStatusConditionTrue(progress.Conditions, conditionReady)
}

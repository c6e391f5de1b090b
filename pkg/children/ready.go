package children

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// readiness is how far a child's own controller has come.
type readiness struct {
	ready bool
	// failed is true if that controller has given up.
	failed bool
	detail string
}

var isReady = readiness{ready: true}

func progressing(format string, args ...any) readiness {
	return readiness{detail: fmt.Sprintf(format, args...)}
}

func failed(c condition) readiness {
	return readiness{failed: true, detail: cmp.Or(c.message, c.reason)}
}

// readinessRules are those of `kubectl rollout status` and `kubectl wait`.
var readinessRules = map[schema.GroupKind]func(fields) readiness{
	{Group: "apps", Kind: "Deployment"}:  deploymentReadiness,
	{Group: "apps", Kind: "StatefulSet"}: statefulSetReadiness,
	{Group: "apps", Kind: "DaemonSet"}:   daemonSetReadiness,
	{Group: "batch", Kind: "Job"}:        jobReadiness,
	{Kind: "Pod"}:                        podReadiness,
}

func readinessOf(info kind.Info, object kind.Object) (readiness, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return readiness{}, err
	}
	f := fields(content)
	if rule := readinessRules[info.GroupVersionKind().GroupKind()]; rule != nil {
		return rule(f), nil
	}
	// Some of Kubernetes' own kinds, such as a Service, work although nothing ever writes their status.
	isBuiltIn := !strings.Contains(info.Group, ".") || info.Group == "networking.k8s.io"
	if info.HasStatus && !isBuiltIn && isZero(content["status"]) {
		return progressing("it has no status yet"), nil
	}
	return conditionReadiness(f), nil
}

var notObserved = progressing("its controller has yet to see the latest change")

func deploymentReadiness(f fields) readiness {
	wanted, updated := f.replicas(), f.status("updatedReplicas")
	switch progress := f.condition("Progressing"); {
	case f.status("observedGeneration") < f.generation():
		return notObserved
	case progress.reason == "ProgressDeadlineExceeded":
		return failed(progress)
	case updated < wanted:
		return progressing("%d of %d replicas are updated", updated, wanted)
	case f.status("replicas") > updated:
		return progressing("old replicas have yet to stop")
	case f.status("availableReplicas") < wanted:
		return progressing("%d of %d replicas are available", f.status("availableReplicas"), wanted)
	default:
		return isReady
	}
}

func statefulSetReadiness(f fields) readiness {
	wanted, updated := f.replicas(), f.status("updatedReplicas")
	toUpdate := wanted - f.number("spec", "updateStrategy", "rollingUpdate", "partition")
	switch {
	case f.status("observedGeneration") < f.generation():
		return notObserved
	case f.rollsOut() && updated < toUpdate:
		return progressing("%d of %d replicas are updated", updated, toUpdate)
	case f.status("readyReplicas") < wanted:
		return progressing("%d of %d replicas are ready", f.status("readyReplicas"), wanted)
	case f.status("replicas") > wanted:
		return progressing("old replicas have yet to stop")
	default:
		return isReady
	}
}

func daemonSetReadiness(f fields) readiness {
	wanted, updated := f.status("desiredNumberScheduled"), f.status("updatedNumberScheduled")
	switch {
	case f.status("observedGeneration") < f.generation():
		return notObserved
	case f.rollsOut() && updated < wanted:
		return progressing("%d of %d pods are updated", updated, wanted)
	case f.status("numberAvailable") < wanted:
		return progressing("%d of %d pods are available", f.status("numberAvailable"), wanted)
	default:
		return isReady
	}
}

func jobReadiness(f fields) readiness {
	switch failure := f.condition("Failed"); {
	case f.condition("Complete").isTrue:
		return isReady
	case failure.isTrue:
		return failed(failure)
	default:
		return progressing("it has yet to finish")
	}
}

func podReadiness(f fields) readiness {
	switch phase := f.text("status", "phase"); {
	case phase == "Succeeded" || f.condition("Ready").isTrue:
		return isReady
	case phase == "Failed":
		return failed(condition{reason: "a container has failed", message: f.text("status", "message")})
	default:
		return progressing("it is not ready")
	}
}

// conditionReadiness goes by the conditions Ready and Stalled. An object that has neither is ready.
func conditionReadiness(f fields) readiness {
	ready, stalled := f.condition("Ready"), f.condition("Stalled")
	observed := cmp.Or(ready.observedGeneration, f.status("observedGeneration"))
	switch {
	case observed != 0 && observed < f.generation():
		return notObserved
	case stalled.isTrue:
		return failed(stalled)
	case ready.exists && !ready.isTrue:
		return progressing("%s", cmp.Or(ready.message, ready.reason, "it is not ready"))
	default:
		return isReady
	}
}

// fields is an object's content. A field that is missing reads as zero.
type fields map[string]any

func (f fields) number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(f, path...)
	return number
}

func (f fields) text(path ...string) string {
	text, _, _ := unstructured.NestedString(f, path...)
	return text
}

func (f fields) status(name string) int64 { return f.number("status", name) }
func (f fields) generation() int64        { return f.number("metadata", "generation") }
func (f fields) rollsOut() bool           { return f.text("spec", "updateStrategy", "type") != "OnDelete" }

func (f fields) replicas() int64 {
	if replicas, found, _ := unstructured.NestedInt64(f, "spec", "replicas"); found {
		return replicas
	}
	return 1
}

type condition struct {
	exists, isTrue     bool
	reason, message    string
	observedGeneration int64
}

func (f fields) condition(name string) condition {
	found, _, _ := unstructured.NestedFieldNoCopy(f, "status", "conditions")
	list, _ := found.([]any)
	for _, item := range list {
		content, _ := item.(map[string]any)
		if c := fields(content); c.text("type") == name {
			return condition{
				exists:             true,
				isTrue:             c.text("status") == "True",
				reason:             c.text("reason"),
				message:            c.text("message"),
				observedGeneration: c.number("observedGeneration"),
			}
		}
	}
	return condition{}
}

// isZero is true for a status that nobody has written, which a Go type shows as zero values.
func isZero(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isZero(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == "" || value == false || value == int64(0)
	}
}

package children

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

func TestReadiness(t *testing.T) {
	const ready, waits, fails = "ready", "waits", "fails"
	deployment, set := kind.Info{Group: "apps", Kind: "Deployment"}, kind.Info{Group: "apps", Kind: "StatefulSet"}
	daemons, job := kind.Info{Group: "apps", Kind: "DaemonSet"}, kind.Info{Group: "batch", Kind: "Job"}
	custom := kind.Info{Group: "example.com", Kind: "Widget", HasStatus: true}
	for _, c := range []struct {
		kind         kind.Info
		object, want string
	}{
		{deployment, "status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}", ready},
		{deployment, "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}", waits},
		{deployment, "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}", waits},
		{deployment, "spec: {replicas: 0}, status: {observedGeneration: 2}", ready},
		{deployment, "status: {observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", fails},
		{set, "status: {observedGeneration: 2, replicas: 1, readyReplicas: 1}", waits},
		{set, "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, replicas: 1, readyReplicas: 1}", ready},
		{set, "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, replicas: 3, readyReplicas: 3, updatedReplicas: 1}", ready},
		{daemons, "status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", waits},
		{job, "status: {succeeded: 1}", waits},
		{job, "status: {conditions: [{type: Complete, status: 'True'}]}", ready},
		{job, "status: {conditions: [{type: Failed, status: 'True'}]}", fails},
		{kind.Info{Kind: "Pod"}, "status: {phase: Running}", waits},
		{kind.Info{Kind: "PersistentVolumeClaim", HasStatus: true}, "status: {phase: Pending}", ready},
		{kind.Info{Kind: "Service", HasStatus: true}, "status: {loadBalancer: {}}", ready},
		{custom, "status: {done: false}", waits},
		{custom, "status: {id: a}", ready},
		{custom, "status: {conditions: [{type: Ready, status: 'False'}]}", waits},
		{custom, "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", waits},
		{custom, "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", ready},
		{custom, "status: {conditions: [{type: Stalled, status: 'True'}]}", fails},
	} {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{kind: Any, metadata: {generation: 2}, "+c.object+"}"), object))
		state, err := readinessOf(c.kind, object)
		require.NoError(t, err)
		assert.Equal(t, c.want == ready, state.ready, "%s %s", c.kind, c.object)
		assert.Equal(t, c.want == fails, state.failed, "%s %s", c.kind, c.object)
	}
}

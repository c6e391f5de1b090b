package alb_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/test/awstest"
)

const clusterTag = "kubernetes.io/cluster/" + cluster

func TestInstanceTargets(t *testing.T) {
	r := newRig(t)
	nodes, other := r.SecurityGroup("nodes", clusterTag, "owned"), r.SecurityGroup("other")
	var ids []string
	for i := range 4 {
		id, _ := r.Instance(nodes, other)
		ids = append(ids, id)
		r.node(fmt.Sprint("n", i), id).Labels["pool"] = "web"
	}
	r.node("gone", "i-0123456789abcdef0").Labels["pool"] = "web"
	r.nodes["n1"].Labels[corev1.LabelNodeExcludeBalancers] = ""
	r.nodes["n2"].Labels["pool"] = "batch"
	r.nodes["n3"].Status.Conditions = nil
	r.put("a", "target-node-labels=pool=web", "healthcheck-port=30090", "Prefix / web")
	r.sync()
	assert.Equal(t, []string{ids[0] + ":30080"}, r.Targets())
	assert.Contains(t, r.told("a"), "i-0123456789abcdef0")
	groups := r.View().SecurityGroups
	assert.Equal(t, []string{"lb:team 30080-30090"}, groups["nodes"])
	assert.Empty(t, groups["other"])

	r.Reset()
	r.nodes["n0"].Status.Conditions = nil
	require.NoError(t, r.follow())
	assert.Empty(t, r.Reset(), "a node that turns unready stays, and nothing is asked")
	delete(r.nodes, "n0")
	require.NoError(t, r.follow())
	assert.Equal(t, []string{"DeregisterTargets"}, r.Reset())

	r.remove("a")
	r.sync()
	assert.Equal(t, map[string][]string{"nodes": nil, "other": nil}, r.View().SecurityGroups)
}

func TestIPTargets(t *testing.T) {
	r := newRig(t)
	id, onInterface := r.Instance(r.SecurityGroup("nodes", clusterTag, "shared"))
	_, stranger := r.Instance(r.SecurityGroup("stranger"))
	r.node("n", id)
	r.endpoints("web", 8080, onInterface, stranger)
	slice := r.endpoints("web", 9090, onInterface, "100.64.0.1", "10.0.9.1", "10.0.9.2", "203.0.113.1")
	slice.Endpoints[1].NodeName = new("n")
	slice.Endpoints[2].Conditions.Ready = new(false)
	slice.Endpoints[3].Conditions.Terminating = new(true)
	r.services["web"].Annotations = map[string]string{prefix + "target-type": "ip"}
	r.put("a", "target-type=instance", "Prefix / web")
	r.settle()
	assert.ElementsMatch(t, []string{onInterface + ":8080", stranger + ":8080", onInterface + ":9090", "100.64.0.1:9090"}, r.Targets())
	assert.Contains(t, r.told("a"), "203.0.113.1 of Service web cannot be a target")
	groups := r.View().SecurityGroups
	assert.Equal(t, []string{"lb:team 8080-9090"}, groups["nodes"])
	assert.Empty(t, groups["stranger"])

	var many []string
	for i := range 250 {
		many = append(many, fmt.Sprint("10.0.20.", i))
	}
	r.endpoints("web", 9090, many...)
	require.NoError(t, r.follow())
	assert.Equal(t, []string{"RegisterTargets", "RegisterTargets", "DeregisterTargets"}, awstest.Mutations(r.Reset()))
	r.endpoints("web", 9090, onInterface)
	require.NoError(t, r.follow())
	assert.Contains(t, r.Targets(), onInterface+":9090", "one that is draining comes back")
}

func TestANewTargetGroupIsFilledBeforeRulesMove(t *testing.T) {
	r := newRig(t)
	r.endpoints("web", 8080, "10.0.9.1")
	r.put("a", "Prefix / web")
	r.sync()
	r.Reset()
	r.put("a", "target-type=ip", "Prefix / web")
	r.sync()
	assert.Equal(t, []string{"CreateTargetGroup", "RegisterTargets", "ModifyRule", "DeleteTargetGroup"}, awstest.Mutations(r.Reset()))
}

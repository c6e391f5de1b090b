package harness

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/pods"
)

// AddForwardedPod makes a running Pod on a Node of its own. Forwarding its port leads to the loopback address.
func (e *Env) AddForwardedPod(meta metav1.ObjectMeta, port, address string) {
	e.T.Helper()
	kubelet := pods.StartKubelet(port, address)
	e.T.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}
	e.Create(node)
	e.UpdateStatus(node, func() { node.Status = kubelet.NodeStatus() })
	pod := &corev1.Pod{
		ObjectMeta: meta,
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "manager", Image: "signalbox"}}},
	}
	e.Create(pod)
	e.UpdateStatus(pod, func() { pod.Status.Phase = corev1.PodRunning })
}

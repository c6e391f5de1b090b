//go:build conformance

package node

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// joinNetwork waits for its end of the cable, and then becomes the Pod's program.
const joinNetwork = `read -r address && ip link set lo up && ip addr add "$address/16" dev eth0 && ip link set eth0 up &&
ip route add default via ` + podGateway + ` && exec "$@"`

// process is a Pod's first container.
type process struct {
	name    types.NamespacedName
	address string
	cmd     *exec.Cmd
	log     *podLog
	exited  chan struct{}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (n *Node) syncPods(ctx context.Context) (errs []error) {
	pods, _ := n.informers.Core().V1().Pods().Lister().List(labels.Everything()) // A cache cannot fail.
	gone := maps.Clone(n.pods)
	for _, pod := range pods {
		var err error
		if pod.DeletionTimestamp != nil {
			err = n.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
				metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		} else {
			delete(gone, pod.UID)
			err = n.run(ctx, pod)
		}
		// The watch brings the Pod's next state, or nothing tells when a Secret appears.
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			err = errNotYet
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for uid, p := range gone {
		p.kill()
		delete(n.pods, uid)
	}
	return errs
}

func (n *Node) run(ctx context.Context, pod *corev1.Pod) error {
	api := n.Client.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" {
		return api.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName}}, metav1.CreateOptions{})
	}
	p := n.pods[pod.UID]
	if p == nil {
		var err error
		p, err = n.start(ctx, pod)
		if err != nil {
			return err
		}
		n.mu.Lock()
		n.pods[pod.UID] = p
		n.mu.Unlock()
	}
	select {
	case <-p.exited:
		return fmt.Errorf("its program ended: %s", p.log.since(pod.CreationTimestamp.Time))
	default:
	}
	if pod.Status.Phase == corev1.PodRunning {
		return nil
	}
	if !p.listens() {
		return errNotYet
	}
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.HostIP, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodRunning, hostIP, p.address, []corev1.PodIP{{IP: p.address}}
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	_, err := api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// listens reports whether the Pod's network has a socket yet. Each table has a line of headings.
func (p *process) listens() bool {
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		if text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", p.cmd.Process.Pid, table)); strings.Count(string(text), "\n") > 1 {
			return true
		}
	}
	return false
}

func (n *Node) start(ctx context.Context, pod *corev1.Pod) (*process, error) {
	container := &pod.Spec.Containers[0]
	image, _, _ := strings.Cut(container.Image, ":")
	if n.Programs[image] == "" {
		return nil, fmt.Errorf("no program plays the image %s", image)
	}
	environment, err := n.environment(ctx, pod, container)
	if err != nil {
		return nil, err
	}
	p := &process{name: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, address: hostIP, log: &podLog{}, exited: make(chan struct{})}
	p.cmd = exec.Command(n.Programs[image], container.Args...)
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if !pod.Spec.HostNetwork {
		n.lastPodIP = n.lastPodIP.Next()
		p.address, attributes.Cloneflags = n.lastPodIP.String(), syscall.CLONE_NEWNET
		p.cmd = exec.Command("sh", append([]string{"-c", joinNetwork, "-"}, p.cmd.Args...)...)
	}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = environment, p.log, p.log, attributes
	input, err := p.cmd.StdinPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	// A container's standard input is empty, and Knative's test image reads it to its end.
	defer input.Close()
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	if pod.Spec.HostNetwork {
		return p, nil
	}
	cable := "v" + p.address
	err = ip(fmt.Sprintf("link add name %s type veth peer name eth0 netns %d", cable, p.cmd.Process.Pid), "link set dev "+cable+" master "+bridge+" up")
	if err == nil {
		_, err = fmt.Fprintln(input, p.address)
	}
	if err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// environment writes the container's volumes to a folder. Nothing is mounted,
// so variables that name a path in a volume are pointed at that folder.
func (n *Node) environment(ctx context.Context, pod *corev1.Pod, container *corev1.Container) ([]string, error) {
	root := filepath.Join(n.Dir, string(pod.UID))
	for _, mount := range container.VolumeMounts {
		for i := range pod.Spec.Volumes {
			if volume := &pod.Spec.Volumes[i]; volume.Name == mount.Name {
				if err := n.writeVolume(ctx, pod.Namespace, volume, filepath.Join(root, mount.MountPath)); err != nil {
					return nil, err
				}
			}
		}
	}
	environment := []string{"PATH=" + os.Getenv("PATH")}
	for _, variable := range container.Env {
		value := variable.Value
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			value = map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace}[from.FieldRef.FieldPath]
		}
		for _, mount := range container.VolumeMounts {
			if strings.HasPrefix(variable.Value, mount.MountPath+"/") {
				value = filepath.Join(root, variable.Value)
			}
		}
		environment = append(environment, variable.Name+"="+value)
	}
	return environment, nil
}

func (n *Node) writeVolume(ctx context.Context, namespace string, volume *corev1.Volume, dir string) error {
	var (
		data  = map[string][]byte{}
		items []corev1.KeyToPath
	)
	switch {
	case volume.Secret != nil:
		secret, err := n.Client.CoreV1().Secrets(namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		data, items = secret.Data, volume.Secret.Items
	case volume.ConfigMap != nil:
		configMap, err := n.Client.CoreV1().ConfigMaps(namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for key, text := range configMap.Data {
			data[key] = []byte(text)
		}
		items = volume.ConfigMap.Items
	default:
		return fmt.Errorf("volume %s is neither a Secret nor a ConfigMap", volume.Name)
	}
	if len(items) == 0 {
		for key := range data {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		path := filepath.Join(dir, item.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data[item.Key], 0o600); err != nil {
			return err
		}
	}
	return nil
}

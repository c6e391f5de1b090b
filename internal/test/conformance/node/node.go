//go:build conformance

// Package node stands in for a cluster's one node and its load balancer. It runs
// a local program for each Pod, reports it ready, serves its log, and gives
// LoadBalancer Services addresses that it forwards. It knows no test.
//
// It changes the network, so it runs only under hack/in-network-namespace.sh.
package node

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	nodeName = "stand-in"
	// hostIP is the address that the script gives the namespace.
	hostIP     = "192.0.2.1"
	bridge     = "pods"
	podGateway = "10.244.0.1"
	retryPause = 100 * time.Millisecond
)

var (
	// Pool holds the addresses that a Service may ask for as its loadBalancerIP.
	Pool = netip.MustParsePrefix("198.18.0.0/16")
	// firstAssigned leaves the start of the Pool to those who ask.
	firstAssigned = netip.MustParseAddr("198.18.1.0")
)

// Options configure a Node.
type Options struct {
	Client kubernetes.Interface
	// Programs maps an image, without its tag, to the program that plays it.
	Programs map[string]string
	// Dir takes the Pods' volumes.
	Dir string
}

// Node is a running stand-in.
type Node struct {
	Options
	informers informers.SharedInformerFactory
	logServer *httptest.Server
	stop      func()

	// mu guards pods against the log server. Only the loop changes it.
	mu        sync.Mutex
	pods      map[types.UID]*process
	balancers map[types.UID]*balancer

	lastPodIP, lastServiceIP netip.Addr
}

// Start registers the node, and follows Pods and Services until Stop.
func Start(ctx context.Context, options Options) (*Node, error) {
	if interfaces, err := net.Interfaces(); err != nil || len(interfaces) != 1 || os.Getenv("IN_NETWORK_NAMESPACE") == "" {
		return nil, errors.New("this must run in a network namespace of its own; use `make conformance`")
	}
	err := ip("link add name "+bridge+" type bridge", "addr add "+podGateway+"/16 dev "+bridge, "link set dev "+bridge+" up", "addr add "+Pool.String()+" dev lo")
	if err != nil {
		return nil, err
	}
	n := &Node{
		Options: options, informers: informers.NewSharedInformerFactory(options.Client, 0),
		pods: map[types.UID]*process{}, balancers: map[types.UID]*balancer{},
		lastPodIP: netip.MustParseAddr(podGateway), lastServiceIP: firstAssigned,
	}
	if err := n.register(ctx); err != nil {
		return nil, err
	}

	changed := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	core := n.informers.Core().V1()
	for _, informer := range []cache.SharedIndexInformer{core.Pods().Informer(), core.Services().Informer()} {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, next any) { wake(next) }}); err != nil {
			return nil, err
		}
	}
	n.informers.Discovery().V1().EndpointSlices().Informer()

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	n.stop = func() { cancel(); <-done }
	n.informers.Start(ctx.Done())
	go func() {
		defer close(done)
		n.follow(ctx, changed)
	}()
	return n, nil
}

func (n *Node) register(ctx context.Context) error {
	port, err := n.serveLogs()
	if err != nil {
		return err
	}
	_, err = n.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: hostIP}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: port}},
	}}, metav1.CreateOptions{})
	return err
}

// errNotYet asks for another round, and is not worth a line in the log.
var errNotYet = errors.New("not yet")

func (n *Node) follow(ctx context.Context, changed <-chan struct{}) {
	for {
		var again <-chan time.Time
		for _, err := range append(n.syncServices(ctx), n.syncPods(ctx)...) {
			if err == nil {
				continue
			}
			again = time.After(retryPause)
			if !errors.Is(err, errNotYet) && ctx.Err() == nil {
				log.Println("node:", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		}
	}
}

// Stop ends every Pod's program, and closes the Services' addresses.
func (n *Node) Stop() {
	n.stop()
	n.logServer.Close()
	for _, b := range n.balancers {
		b.keep(nil)
	}
	for _, p := range n.pods {
		p.kill()
	}
}

func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

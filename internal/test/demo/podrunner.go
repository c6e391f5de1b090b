package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/pods"
)

const podsPerService = 2

// podRunner stands in for nodes: it puts echo pods behind each Service that has a selector.
type podRunner struct {
	client  client.Client
	network *pods.Network
	// running is by Service.
	running map[types.UID]runningPods
}

type runningPods struct {
	service *corev1.Service
	pods    []*pods.Pod
}

func newPodRunner(c client.Client, network *pods.Network) *podRunner {
	return &podRunner{client: c, network: network, running: map[types.UID]runningPods{}}
}

func (r *podRunner) run(ctx context.Context) {
	for {
		if err := r.sync(ctx); err != nil && ctx.Err() == nil {
			fmt.Println("Cannot simulate pods:", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (r *podRunner) sync(ctx context.Context) error {
	var services corev1.ServiceList
	if err := r.client.List(ctx, &services); err != nil {
		return err
	}
	versions := map[types.UID]string{}
	for _, service := range services.Items {
		versions[service.UID] = service.ResourceVersion
	}
	for uid, running := range r.running {
		if versions[uid] == running.service.ResourceVersion {
			continue
		}
		if err := r.client.Delete(ctx, pods.NewEndpointSlice(running.service)); client.IgnoreNotFound(err) != nil {
			return err
		}
		for _, pod := range running.pods {
			pod.Stop()
		}
		delete(r.running, uid)
	}
	for _, service := range services.Items {
		if _, ok := r.running[service.UID]; ok || len(service.Spec.Selector) == 0 {
			continue
		}
		started := r.startPods(&service)
		r.running[service.UID] = runningPods{service: &service, pods: started}
		if err := r.client.Create(ctx, pods.NewEndpointSlice(&service, started...)); err != nil {
			return err
		}
	}
	return nil
}

func (r *podRunner) startPods(service *corev1.Service) []*pods.Pod {
	started := make([]*pods.Pod, podsPerService)
	for i := range started {
		pod := r.network.NewPod(fmt.Sprintf("%s-%d", service.Name, i+1))
		for _, port := range service.Spec.Ports {
			if port.Protocol == corev1.ProtocolUDP {
				pod.ServeUDP(pods.TargetPort(port), func(datagram []byte) []byte { return datagram })
			} else {
				pod.Serve(pods.TargetPort(port), pods.EchoHandler(service.Name, pod.Name))
			}
		}
		started[i] = pod
	}
	return started
}

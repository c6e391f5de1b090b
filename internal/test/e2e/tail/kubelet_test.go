package tail

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// kubelet stands in for a node's port-forwarding. Its pods share this process, so each has a port of its own.
type kubelet struct {
	// ports has the loopback address that stands for each "pod:port".
	ports sync.Map
}

// forward keeps to the kubelet's protocol: a stream for errors and one for data, which name their port and their request.
func (k *kubelet) forward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.PortHeader) == "" || stream.Headers().Get(corev1.PortForwardRequestIDHeader) == "" {
			return errors.New("the stream names no port or no request")
		}
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	byType := map[string]httpstream.Stream{}
	for byType[corev1.StreamTypeData] == nil || byType[corev1.StreamTypeError] == nil {
		select {
		case stream := <-streams:
			byType[stream.Headers().Get(corev1.StreamType)] = stream
		case <-conn.CloseChan():
			return
		}
	}
	data := byType[corev1.StreamTypeData]
	address, known := k.ports.Load(r.PathValue("pod") + ":" + data.Headers().Get(corev1.PortHeader))
	if !known {
		return
	}
	pod, err := new(net.Dialer).DialContext(r.Context(), "tcp", fmt.Sprint(address))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(pod, data)
		_ = pod.Close()
	}()
	_, _ = io.Copy(data, pod)
}

package pods

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Kubelet stands in for the port-forwarding of a node that has one pod.
type Kubelet struct {
	server *httptest.Server
	// port leads to the loopback address.
	port, address string
}

// StartKubelet starts one on loopback, at which a pod's port leads to the address.
func StartKubelet(port, address string) *Kubelet {
	k := &Kubelet{port: port, address: address}
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/{namespace}/{pod}", k.forward)
	k.server = httptest.NewTLSServer(mux)
	return k
}

// Close stops it.
func (k *Kubelet) Close() { k.server.Close() }

// NodeStatus is that of a Node which leads the API server here.
func (k *Kubelet) NodeStatus() corev1.NodeStatus {
	address := netip.MustParseAddrPort(k.server.Listener.Addr().String())
	return corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port())}},
	}
}

// forward keeps to the kubelet's protocol: a stream for errors and one for data, which name their port and their request.
func (k *Kubelet) forward(w http.ResponseWriter, r *http.Request) {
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
	if data.Headers().Get(corev1.PortHeader) != k.port {
		return
	}
	pod, err := new(net.Dialer).DialContext(r.Context(), "tcp", k.address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(pod, data)
		_ = pod.Close()
	}()
	_, _ = io.Copy(data, pod)
}

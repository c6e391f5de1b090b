//go:build conformance

package node

import (
	"bytes"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// podLog is a program's output, with the time of each write.
type podLog struct {
	mu     sync.Mutex
	writes []logWrite
}

type logWrite struct {
	at   time.Time
	text []byte
}

func (l *podLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, logWrite{time.Now(), bytes.Clone(text)})
	return len(text), nil
}

func (l *podLog) since(start time.Time) (text []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, write := range l.writes {
		if !write.at.Before(start) {
			text = append(text, write.text...)
		}
	}
	return text
}

// Log returns what a running Pod has written since a time.
func (n *Node) Log(pod types.NamespacedName, since time.Time) (text []byte, found bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.pods {
		if p.name == pod {
			return p.log.since(since), true
		}
	}
	return nil, false
}

// serveLogs answers the API server as a kubelet would, and returns the port.
func (n *Node) serveLogs() (int32, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(hostIP)})
	if err != nil {
		return 0, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		since, _ := time.Parse(time.RFC3339, r.FormValue("sinceTime")) // None means from the start.
		text, found := n.Log(types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}, since)
		if !found {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(text)
	})
	n.logServer = httptest.NewUnstartedServer(mux)
	_ = n.logServer.Listener.Close()
	n.logServer.Listener = listener
	n.logServer.StartTLS()
	address, _ := listener.Addr().(*net.TCPAddr)
	return int32(address.Port), nil
}

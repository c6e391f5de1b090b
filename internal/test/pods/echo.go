package pods

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Echo is an echo pod's account of a request, sent back as the JSON body.
type Echo struct {
	Service string `json:"service"`
	Pod     string `json:"pod"`
	Method  string `json:"method"`
	Host    string `json:"host"`
	// Target is the path and query as they arrived, escapes included.
	Target string      `json:"target"`
	Proto  string      `json:"proto"`
	Header http.Header `json:"header"`
	Body   string      `json:"body,omitempty"`
	TLS    bool        `json:"tls,omitempty"`
	SNI    string      `json:"sni,omitempty"`
	// ClientName is the common name in the client's certificate.
	ClientName string `json:"clientName,omitempty"`
}

// StatusHeader, in a request, sets the status of an echo pod's answer.
const StatusHeader = "Echo-Status"

// EchoHandler answers a request with an Echo, and sends WebSocket and gRPC messages back as they came.
func EchoHandler(service, pod string) http.Handler {
	grpcServer := grpc.NewServer(grpc.UnknownServiceHandler(echoGRPC))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
			echoWebSocket(w, r)
		case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			grpcServer.ServeHTTP(w, r)
		default:
			echoHTTP(w, r, Echo{Service: service, Pod: pod})
		}
	})
}

func echoHTTP(w http.ResponseWriter, r *http.Request, echo Echo) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	echo.Method, echo.Host, echo.Target, echo.Proto = r.Method, r.Host, r.RequestURI, r.Proto
	echo.Header, echo.Body = r.Header, string(body)
	if r.TLS != nil {
		echo.TLS, echo.SNI = true, r.TLS.ServerName
		if len(r.TLS.PeerCertificates) > 0 {
			echo.ClientName = r.TLS.PeerCertificates[0].Subject.CommonName
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Server", "echo")
	if status, err := strconv.Atoi(r.Header.Get(StatusHeader)); err == nil {
		w.WriteHeader(status)
	}
	_ = json.NewEncoder(w).Encode(echo)
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The peer has gone.
	for {
		kind, message, err := conn.Read(context.Background())
		if err != nil || conn.Write(context.Background(), kind, message) != nil {
			return
		}
	}
}

// echoGRPC serves any method whose messages are wrapperspb.StringValue.
func echoGRPC(_ any, stream grpc.ServerStream) error {
	for {
		var message wrapperspb.StringValue
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

package traffic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	neturl "net/url"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Stream is an open WebSocket or gRPC call to an echo pod.
type Stream struct {
	exchange func(message string) (string, error)
	close    func() error
}

// Echo sends a message, and fails unless the same comes back.
func (s *Stream) Echo(message string) error {
	answer, err := s.exchange(message)
	if err == nil && answer != message {
		err = fmt.Errorf("sent %q, but %q came back", message, answer)
	}
	return err
}

// Close ends the stream, and fails unless the pod ends it cleanly too.
func (s *Stream) Close() error { return s.close() }

// WebSocket opens a WebSocket to a ws or wss URL. It lasts no longer than ctx.
func (c Client) WebSocket(ctx context.Context, url string, options ...Option) (*Stream, error) {
	parsed, err := neturl.Parse(url)
	if err != nil {
		return nil, err
	}
	r := newRequest(options)
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: c.transport(parsed.Scheme == "wss", r)},
		HTTPHeader: r.header,
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	return &Stream{
		exchange: func(message string) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
				return "", err
			}
			_, answer, err := conn.Read(ctx)
			return string(answer), err
		},
		close: func() error { return conn.Close(websocket.StatusNormalClosure, "") },
	}, nil
}

// GRPC opens a two-way call to an http or https URL, whose path is the method, such
// as /demo.Echo/Chat. It lasts no longer than ctx.
func (c Client) GRPC(ctx context.Context, url string, options ...Option) (*Stream, error) {
	parsed, err := neturl.Parse(url)
	if err != nil {
		return nil, err
	}
	r, secure, creds := newRequest(options), parsed.Scheme == "https", insecure.NewCredentials()
	if secure {
		creds = credentials.NewTLS(r.tls)
	}
	conn, err := grpc.NewClient("passthrough:///"+parsed.Host, grpc.WithTransportCredentials(creds), grpc.WithDisableRetry(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return c.dial(ctx, secure) }))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	md := metadata.MD{}
	for name, values := range r.header {
		md.Append(name, values...)
	}
	stream, err := conn.NewStream(metadata.NewOutgoingContext(ctx, md), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, parsed.Path)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Stream{
		exchange: func(message string) (string, error) {
			// On io.EOF, the cause is what RecvMsg returns.
			if err := stream.SendMsg(wrapperspb.String(message)); err != nil && !errors.Is(err, io.EOF) {
				return "", err
			}
			var answer wrapperspb.StringValue
			err := stream.RecvMsg(&answer)
			return answer.GetValue(), err
		},
		close: func() error {
			defer conn.Close()
			if err := stream.CloseSend(); err != nil {
				return err
			}
			// io.EOF means that the status OK arrived, in the trailers.
			if err := stream.RecvMsg(new(wrapperspb.StringValue)); !errors.Is(err, io.EOF) {
				return errors.Join(errors.New("the call did not end with OK"), err)
			}
			return nil
		},
	}, nil
}

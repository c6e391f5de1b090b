//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// steadily sends a second's requests at even times, and times each from when it was due.
// It is one thread on bare sockets, since net/http's client would use up the cores that the proxy needs.
func steadily(perSecond int) loader {
	return func(ctx context.Context, p *process, r request) (round, error) {
		var idle, busy []*socket
		for range loadConnections {
			s, err := dialSocket(p.http)
			if err != nil {
				return round{}, err
			}
			defer s.close()
			idle = append(idle, s)
		}
		text, took, polled := []byte(r.text()), make([]float64, 0, perSecond), make([]unix.PollFd, 0, loadConnections)
		// The first request of each connection is not timed.
		began := time.Now().Add(100 * time.Millisecond)
		dueAt := func(n int) time.Time { return began.Add(time.Duration(n) * time.Second / time.Duration(perSecond)) }
		for next := -loadConnections; len(took) < perSecond; {
			for ; next < perSecond && len(idle) > 0 && (next < 0 || !time.Now().Before(dueAt(next))); next++ {
				s := idle[0]
				if n, err := unix.Write(s.fd, text); n != len(text) {
					return round{}, fmt.Errorf("sent %d bytes of a request: %w", n, err)
				}
				s.request, idle, busy = next, idle[1:], append(busy, s)
			}
			wait := time.Second
			if next < perSecond && len(idle) > 0 {
				wait = max(time.Until(dueAt(next)), 0)
			}
			polled = polled[:0]
			for _, s := range busy {
				polled = append(polled, unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN}) //nolint:gosec // It is a descriptor.
			}
			if _, err := unix.Ppoll(polled, new(unix.NsecToTimespec(int64(wait))), nil); err != nil && !errors.Is(err, unix.EINTR) {
				return round{}, err
			}
			if time.Since(began) > 30*time.Second || ctx.Err() != nil {
				return round{}, errors.Join(errors.New("requests were not answered"), ctx.Err())
			}
			for i, s := range slices.Backward(busy) {
				if polled[i].Revents == 0 {
					continue
				}
				if whole, err := s.receive(); err != nil {
					return round{}, err
				} else if !whole {
					continue
				}
				idle, busy = append(idle, s), slices.Delete(busy, i, i+1)
				if s.request >= 0 {
					took = append(took, time.Since(dueAt(s.request)).Seconds())
				}
			}
		}
		slices.Sort(took)
		return round{requests: float64(perSecond), perSecond: float64(perSecond) / time.Since(began).Seconds(), p99: took[perSecond*99/100]}, nil
	}
}

// socket is a connection with at most one request under way.
type socket struct {
	fd, request int
	received    []byte
}

func dialSocket(address string) (*socket, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := &socket{fd: fd, received: make([]byte, 0, 4*answerSize)}
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) close() { _ = unix.Close(s.fd) }

// receive reads once, and reports whether the backend's usual answer is complete.
func (s *socket) receive() (whole bool, err error) {
	n, err := unix.Read(s.fd, s.received[len(s.received):cap(s.received)])
	if n <= 0 {
		return false, errors.Join(errors.New("the connection ended"), err)
	}
	s.received = s.received[:len(s.received)+n]
	head, body, found := bytes.Cut(s.received, []byte("\r\n\r\n"))
	if found && !bytes.HasPrefix(head, []byte("HTTP/1.1 200 ")) {
		return false, fmt.Errorf("the answer was %.30q", head)
	}
	whole = len(body) == answerSize
	if whole {
		s.received = s.received[:0]
	}
	return whole, nil
}

// Package caching has the steps that answer from stored responses.
package caching

import (
	"context"
	"io"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// All caches of responses share one store.
const (
	storedBytes    = 32 << 20
	maxStoredBody  = payload.MaxCopiedBody
	storedOverhead = 512
)

type storedResponse struct {
	status          int
	header          *message.Header
	body            []byte
	stored, expires time.Time
	vary            []string
	variant         limit.Key
	// public is true if the backend says that every caller may have the response.
	public bool
}

func (s *storedResponse) response() *message.Response {
	response := &message.Response{StatusCode: s.status, Header: s.header.Clone()}
	answer.SetBody(response, s.body)
	return response
}

// responseStore holds the responses of all caches.
type responseStore struct {
	entries *budget.Cache[limit.Key, *storedResponse]
	fetches fetches
}

func shareResponses(site *steps.Site) *steps.Ref[*responseStore] {
	return steps.Share(site, struct{}{}, func(context.Context) (*responseStore, error) {
		return &responseStore{entries: budget.NewCache[limit.Key, *storedResponse](storedBytes)}, nil
	})
}

// get may return one that has expired.
func (s *responseStore) get(key limit.Key) *storedResponse {
	entry, _ := s.entries.Get(key)
	return entry
}

// keep stores the entry once the response's body has passed whole, if it is small enough and memory is not short.
func (s *responseStore) keep(x *exchange.Exchange, key limit.Key, entry *storedResponse, response *message.Response) {
	if response.ContentLength > maxStoredBody || response.Trailer.Expected() {
		return
	}
	entry.status, entry.header = response.StatusCode, response.Header.Clone()
	copier := payload.CopyWhileReading(x, nil, response.Body, func(body []byte) {
		entry.body = body
		size := cap(body) + entry.header.Size() + storedOverhead
		s.entries.AddSized(x.Namespace(), key, entry, size)
	})
	response.Body = struct {
		io.Reader
		io.Closer
	}{copier, response.Body}
}

// Package api is a client for the calls to NetBird's Management API that the suite makes.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/version"
)

const (
	// DefaultRate, in calls a minute and with its burst, is within the cloud's 120 and 1,200.
	DefaultRate  = 100
	burstMinutes = 10

	callTimeout = 30 * time.Second
	tries       = 3
	maxAnswer   = 64 << 20
	maxMessage  = 300
)

var retry = backoff.Exponential{First: 300 * time.Millisecond, Max: time.Second}

// Client is safe for concurrent use.
type Client struct {
	base    string
	token   func() string
	http    *http.Client
	limiter *rate.Limiter
}

// CheckURL says what is wrong with a management URL, without repeating it.
func CheckURL(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return errors.New("it is not an http or https URL; write it like https://api.netbird.io")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return errors.New("it may have no user, query or fragment")
	case strings.HasSuffix(strings.TrimRight(parsed.Path, "/"), "/api"):
		return errors.New("leave out /api")
	}
	return nil
}

// New returns a client that makes at most so many calls a minute. The address has passed CheckURL.
func New(address string, token func() string, perMinute int) *Client {
	return &Client{
		base: strings.TrimRight(address, "/") + "/api", token: token,
		limiter: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute*burstMinutes),
		http: &http.Client{
			Timeout: callTimeout,
			// A redirect would turn a POST into a GET that seems to succeed.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// call repeats only what cannot take effect twice: a read, or a call that was turned away for its rate.
func (c *Client) call(ctx context.Context, method, path string, body, into any) error {
	var payload []byte
	if body != nil {
		var err error
		payload, err = json.Marshal(body)
		if err != nil {
			return err
		}
	}
	for try := 1; ; try++ {
		err := c.send(ctx, method, path, payload, into)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if !errors.As(err, new(*Error)) {
			err = fmt.Errorf("%w: %w", ErrNoAnswer, err)
		}
		if repeat := errors.Is(err, ErrThrottled) || method == http.MethodGet && !NoEffect(err); !repeat || try == tries {
			return err
		}
		if !backoff.Sleep(ctx, wait.Jitter(retry.Delay(try-1), 0.5)) {
			return err
		}
	}
}

func (c *Client) send(ctx context.Context, method, path string, payload []byte, into any) error {
	if err := c.limiter.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for a turn to call NetBird: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	token := c.token()
	request.Header.Set("Authorization", "Token "+token)
	request.Header.Set("User-Agent", "signalbox/"+version.String())
	request.Header.Set("Accept", "application/json")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return fmt.Errorf("reading NetBird's answer to %s %s: %w", method, path, err)
	}
	if response.StatusCode != http.StatusOK {
		return failure(token, method+" /api"+path, response.StatusCode, answer)
	}
	// The decoder's own error could quote a setup key.
	if into != nil && json.Unmarshal(answer, into) != nil {
		return fmt.Errorf("the answer to %s /api%s is not NetBird's JSON; check --netbird-management-url", method, path)
	}
	return nil
}

func failure(token, call string, status int, answer []byte) error {
	var body struct{ Message string }
	if json.Unmarshal(answer, &body) != nil || body.Message == "" {
		if status == http.StatusNotFound {
			// Taken for "gone", a gateway's page would have things forgotten or made twice.
			return fmt.Errorf("something other than NetBird answers %s with 404; check --netbird-management-url", call)
		}
		body.Message = http.StatusText(status)
	}
	// The server lowers the case of what it repeats.
	message := strings.NewReplacer(token, "[API key]", strings.ToLower(token), "[API key]").Replace(body.Message)
	message = tokenHash.ReplaceAllString(message, "pat: [hash of the API key]")
	return &Error{Call: call, Status: status, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
}

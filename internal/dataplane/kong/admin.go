package kong

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// emptyHash is what a node reports until it has loaded a document.
const emptyHash = "00000000000000000000000000000000"

// maxAnswer bounds what is read of an answer, which may echo the whole document.
const maxAnswer = 256 << 20

// errUnreachable marks a replica that gives no answer at all.
var errUnreachable = errors.New("unreachable")

// adminAPI is one replica's Admin API. Its errors hold nothing from a body.
type adminAPI struct {
	url     string
	client  *http.Client
	options *Options
}

// busyError is a 429.
type busyError struct{ wait time.Duration }

func (busyError) Error() string { return "Kong is loading another document" }

// call decodes the body of a 200 or 400 into answer, and returns the status.
func (a *adminAPI) call(ctx context.Context, method, path string, body []byte, answer any) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, a.options.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token, err := a.options.token(); err != nil {
		return 0, err
	} else if token != "" {
		request.Header.Set("Kong-Admin-Token", token)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	defer response.Body.Close()
	content := io.LimitReader(response.Body, maxAnswer)
	defer func() { _, _ = io.Copy(io.Discard, content) }() // So that the connection is used again.

	switch status := response.StatusCode; status {
	case http.StatusOK, http.StatusBadRequest:
		if json.NewDecoder(content).Decode(answer) != nil {
			return status, fmt.Errorf("%s %s answered %d with a body that is not Kong's; check the address and its scheme", method, request.URL.Path, status)
		}
		return status, nil
	case http.StatusCreated, http.StatusNotModified:
		return status, nil
	case http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return status, busyError{time.Duration(min(max(seconds, 0), 10)) * time.Second}
	default:
		return status, fmt.Errorf("%s %s answered %d; %s", method, request.URL.Path, status, cmp.Or(remedies[status], "see Kong's log"))
	}
}

var remedies = map[int]string{
	http.StatusUnauthorized:          "check the admin token",
	http.StatusForbidden:             "check the admin token",
	http.StatusNotFound:              "check that the address is Kong's Admin API",
	http.StatusRequestEntityTooLarge: "raise Kong's lmdb_map_size and nginx_admin_client_max_body_size",
}

// hash returns the fingerprint of the document that the node has loaded.
func (a *adminAPI) hash(ctx context.Context) (string, error) {
	var status struct {
		Hash string `json:"configuration_hash"`
	}
	if _, err := a.call(ctx, http.MethodGet, "/status", nil, &status); err != nil {
		return "", err
	}
	if status.Hash == "" {
		return "", errors.New("GET /status gives no configuration_hash; run Kong with KONG_DATABASE=off")
	}
	return status.Hash, nil
}

// load replaces the node's configuration. It returns a refusal if Kong finds the document invalid.
func (a *adminAPI) load(ctx context.Context, p *payload) (*refusal, error) {
	// Sent as text, the document has a hash that both sides can compute, and Kong skips one that it has already.
	body := encode(map[string]string{"config": string(p.text)})
	var answer refusal
	status, err := a.call(ctx, http.MethodPost, "/config?check_hash=1&flatten_errors=1", body, &answer)
	if err != nil || status != http.StatusBadRequest {
		return nil, err
	}
	if len(answer.blame(p.document)) > 0 {
		return &answer, nil
	}
	// Flattening loses some errors, such as dangling references.
	answer = refusal{}
	status, err = a.call(ctx, http.MethodPost, "/config?check_hash=1", body, &answer)
	if err != nil || status != http.StatusBadRequest {
		return nil, err
	}
	return &answer, nil
}

// token reads the file each time, so that a mounted Secret can be rotated.
func (o *Options) token() (string, error) {
	token := o.Token
	if o.TokenFile != "" {
		content, err := os.ReadFile(o.TokenFile)
		if err != nil {
			return "", fmt.Errorf("--kong-admin-token-file: %w", err)
		}
		token = string(content)
	}
	return strings.TrimSpace(token), nil
}

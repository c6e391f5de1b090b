// Package answer is the last stage: it makes the proxy's own responses, and sends any response to the client.
package answer

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// StatusClientLeft is logged for a request whose client did not wait.
const StatusClientLeft = 499

// ValidStatus reports whether a final response can have the status.
func ValidStatus(status int) bool { return status >= 200 && status <= 599 }

// JSONType is the Content-Type of Kong's own answers.
const JSONType = "application/json; charset=utf-8"

// New builds a response of the proxy's own. contentType may be empty.
func New(status int, contentType string, body []byte) *message.Response {
	response := &message.Response{StatusCode: status, Header: message.NewHeader()}
	if contentType != "" {
		response.Header.Set("Content-Type", contentType)
	}
	SetBody(response, body)
	return response
}

// SetBody replaces a response's body, and closes the old one.
func SetBody(response *message.Response, body []byte) {
	if response.Body != nil {
		_ = response.Body.Close()
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if response.StatusCode != http.StatusNoContent && response.StatusCode != http.StatusNotModified {
		response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
}

// JSON answers with a JSON document.
func JSON(status int, document any) *message.Response {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return New(http.StatusInternalServerError, "", nil)
	}
	return New(status, JSONType, bytes.TrimSuffix(body.Bytes(), []byte("\n")))
}

// Redirect answers with a Location.
func Redirect(status int, location string) *message.Response {
	response := New(status, "", nil)
	response.Header.Set("Location", location)
	return response
}

// Origin joins the start of a URL, leaving out the scheme's own port.
func Origin(scheme, host, port string) string {
	isSchemesOwn := (scheme == "http" && port == "80") || (scheme == "https" && port == "443")
	if port == "" || isSchemesOwn {
		return scheme + "://" + host
	}
	return scheme + "://" + host + ":" + port
}

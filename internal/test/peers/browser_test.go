//go:build peers

package peers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// browser is a headless Chromium, driven over WebDriver.
type browser struct {
	*harness.Env
	url string
}

// newBrowser finds every https host under .test at the address, and no other host at all.
func newBrowser(e *harness.Env, https string) *browser {
	address := servers.FreeAddress(e.T)
	_, port, _ := net.SplitHostPort(address)
	start(e.T, exec.Command("chromedriver", "--port="+port))
	awaitListening(e, address)

	b := &browser{Env: e, url: "http://" + address}
	args := []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server", "--disable-background-networking",
		"--host-resolver-rules=MAP *.test:443 " + https + ", MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	wanted := map[string]any{
		"acceptInsecureCerts": true,
		"timeouts":            map[string]int64{"implicit": harness.Timeout.Milliseconds()},
		"goog:chromeOptions":  map[string]any{"args": args},
	}
	var session struct{ SessionID string }
	require.NoError(e.T, b.call(http.MethodPost, "/session", map[string]any{"capabilities": map[string]any{"alwaysMatch": wanted}}, &session))
	b.url += "/session/" + session.SessionID
	e.T.Cleanup(func() { require.NoError(e.T, b.call(http.MethodDelete, "", struct{}{}, new(any))) })
	return b
}

func (b *browser) call(method, path string, parameters, value any) error {
	body, err := json.Marshal(parameters)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, b.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s", path, answer.Value)
	}
	return json.Unmarshal(answer.Value, value)
}

// open returns once the page has loaded, after any redirects.
func (b *browser) open(url string) {
	b.T.Helper()
	require.NoError(b.T, b.call(http.MethodPost, "/url", map[string]string{"url": url}, new(any)))
}

// evaluate returns the value of a JavaScript expression, or of its promise.
func (b *browser) evaluate(expression string, value any) error {
	return b.call(http.MethodPost, "/execute/sync", map[string]any{"script": "return " + expression, "args": []any{}}, value)
}

type page struct{ URL, Text string }

func (b *browser) awaitPage(what string, check func(page) bool) (current page) {
	b.T.Helper()
	b.Await(what, func() error {
		if err := b.evaluate("{url: location.href, text: document.body.innerText}", &current); err != nil {
			return err
		}
		return harness.Want(check(current), "the page is %q", current)
	})
	return current
}

// element waits for one, and returns its path.
func (b *browser) element(selector string) string {
	b.T.Helper()
	const idField = "element-6066-11e4-a52e-4f735466cecf"
	var found map[string]string
	require.NoError(b.T, b.call(http.MethodPost, "/element", map[string]string{"using": "css selector", "value": selector}, &found))
	return "/element/" + found[idField]
}

func (b *browser) typeInto(selector, text string) {
	b.T.Helper()
	require.NoError(b.T, b.call(http.MethodPost, b.element(selector)+"/value", map[string]string{"text": text}, new(any)))
}

func (b *browser) click(selector string) {
	b.T.Helper()
	require.NoError(b.T, b.call(http.MethodPost, b.element(selector)+"/click", struct{}{}, new(any)))
}

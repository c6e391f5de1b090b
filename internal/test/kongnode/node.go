// Package kongnode is a stand-in for the Admin API of one DB-less Kong 3.9 node. It holds a
// document to Kong's rules, words refusals as Kong does, and ranks routes as Kong's router
// does. It was written from a reading of Kong's source, and serves no traffic.
package kongnode

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const emptyHash = "00000000000000000000000000000000"

// Node is an http.Handler. The zero value is a node that has just started.
type Node struct {
	// Token, when set, is demanded in Kong-Admin-Token, as Kong Enterprise does.
	Token string

	mu      sync.Mutex
	hash    string
	loaded  Config
	posts   int
	failure int
	// missing are bundled plugins that this node was started without.
	missing []string
	// unflattened keeps every error in fields, as Kong does with some.
	unflattened bool
}

// Restart forgets the document. The new process lacks the named plugins.
func (n *Node) Restart(without ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hash, n.loaded, n.missing = "", nil, without
}

// FailWith answers every POST with a status, until it is called with zero.
func (n *Node) FailWith(status int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failure = status
}

// StopFlattening leaves errors out of flattened_errors.
func (n *Node) StopFlattening() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unflattened = true
}

// Posts counts the calls of POST /config.
func (n *Node) Posts() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.posts
}

// Config returns what is loaded.
func (n *Node) Config() Config {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.loaded
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func message(w http.ResponseWriter, status int, text string) {
	answer(w, status, Entity{"message": text})
}

func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	n.mu.Lock()
	defer n.mu.Unlock()
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case n.Token != "" && r.Header.Get("Kong-Admin-Token") != n.Token:
		message(w, http.StatusUnauthorized, "Invalid credentials. Token or User credentials required")
	case r.Method == http.MethodPost && path[0] == "config":
		n.post(w, r, body)
	case r.Method != http.MethodGet:
		message(w, http.StatusMethodNotAllowed, "Method not allowed")
	case path[0] == "status" && n.hash == "":
		answer(w, http.StatusOK, Entity{"configuration_hash": emptyHash})
	case path[0] == "status":
		answer(w, http.StatusOK, Entity{"configuration_hash": n.hash})
	case len(path) == 3 && path[0] == "upstreams" && path[2] == "targets":
		answer(w, http.StatusOK, Entity{"data": n.loaded.Children("targets", "upstream", n.loaded.Named("upstreams", path[1]))})
	case len(path) == 1 && slices.Contains(Collections, path[0]):
		answer(w, http.StatusOK, Entity{"data": n.loaded[strings.Replace(path[0], "key-auths", "keyauth_credentials", 1)]})
	default:
		message(w, http.StatusNotFound, "Not found")
	}
}

// Collections are the paths that list entities.
var Collections = []string{"services", "routes", "upstreams", "plugins", "consumers", "key-auths", "snis"}

func (n *Node) post(w http.ResponseWriter, r *http.Request, body []byte) {
	n.posts++
	if n.failure != 0 {
		w.Header().Set("Retry-After", "0")
		message(w, n.failure, http.StatusText(n.failure))
		return
	}
	if r.Header.Get("Content-Type") != "application/json" {
		message(w, http.StatusUnsupportedMediaType, "Unsupported media type")
		return
	}
	var wrapped struct{ Config string }
	if json.Unmarshal(body, &wrapped) != nil {
		message(w, http.StatusBadRequest, "Cannot parse JSON body")
		return
	}
	// Only a document that arrives as text has a hash that its sender can know.
	text, hashed := body, append([]byte("expanded"), body...)
	if wrapped.Config != "" {
		text, hashed = []byte(wrapped.Config), []byte(wrapped.Config)
	}
	sum := md5.Sum(hashed)
	hash := hex.EncodeToString(sum[:])
	if wrapped.Config != "" && r.URL.Query().Get("check_hash") == "1" && hash == n.hash {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	config, faults := Load(text, n.missing...)
	if faults != nil {
		answer(w, http.StatusBadRequest, faults.body(r.URL.Query().Get("flatten_errors") == "1", n.unflattened))
		return
	}
	n.loaded, n.hash = config, hash
	if len(config) == 0 {
		n.hash = ""
	}
	answer(w, http.StatusCreated, config)
}

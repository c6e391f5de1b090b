// Package netbirdapi stands in for NetBird's Management API. It keeps state, and
// the server's rules: unique names, linked deletes, a PUT that replaces, null
// for an empty list, a key that is shown once, and a rate limit.
// `make test-netbird` compares each of its answers with a real server's.
package netbirdapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
)

// Token is the one that the server accepts.
const Token = "nbp_stand-in-token"

// tokenFailure is what the server says of a token that it does not have.
func tokenFailure(token string) *failure {
	if !strings.HasPrefix(token, "nbp_") {
		// A careless server or gateway might repeat it.
		return fail(http.StatusUnauthorized, "token %s invalid", token)
	}
	return fail(http.StatusNotFound, "invalid token: pat: %s not found", Hash(token))
}

// Hash is a token as the server stores it, and as its messages spell that.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return strings.ToLower(base64.StdEncoding.EncodeToString(sum[:]))
}

// Kind is the last word of a collection's path.
type Kind string

// The kinds of object.
const (
	Groups    Kind = "groups"
	Peers     Kind = "peers"
	SetupKeys Kind = "setup-keys"
	Networks  Kind = "networks"
	Routers   Kind = "routers"
	Resources Kind = "resources"
	Policies  Kind = "policies"
	Zones     Kind = "zones"
	Records   Kind = "records"
	Services  Kind = "services"

	PostureChecks Kind = "posture-checks"
)

var (
	paths = map[Kind]string{
		Groups: "groups", Peers: "peers", SetupKeys: "setup-keys", Networks: "networks", Routers: "networks/{parent}/routers", Resources: "networks/{parent}/resources",
		Policies: "policies", Zones: "dns/zones", Records: "dns/zones/{parent}/records", Services: "reverse-proxies/services", PostureChecks: "posture-checks",
	}
	// absent is the server's message for an ID that it does not have.
	absent = map[Kind]string{
		Groups: "group: %s not found", Peers: "peer not found: %s", SetupKeys: "setup key: %s not found", Networks: "network: %s not found",
		Routers: "failed to get network router: network router: %s not found", Resources: "failed to get network resource: network resource: %s not found",
		Policies: "policy: %s not found", Zones: "zone: %s not found", Records: "dns record: %s not found", Services: "failed to get service: service %s not found",
	}
	// absentAtDelete replaces it for a DELETE.
	absentAtDelete = map[Kind]string{
		Networks: "failed to get network: network: %s not found", Resources: "failed to delete network resource: " + absent[Resources],
		Records: "failed to get record: " + absent[Records], Services: "service %s not found",
	}
	// absentParent is the message for a write under a network or zone that it does not have.
	absentParent = map[Kind]string{
		Routers: "failed to get network: network: %s not found", Records: "failed to get zone: zone: %s not found",
		Resources: "failed to create network resource: failed to get network: network: %s not found",
	}
	parents = map[Kind]Kind{Routers: Networks, Resources: Networks, Records: Zones}
)

// Call is one request.
type Call struct {
	Method, URL string
	Kind        Kind
	Header      http.Header
	Body        []byte
}

// Fault makes a call fail. The zero value does not.
type Fault struct {
	Status int
	// Message may be empty.
	Message string
	// AfterEffect lets the call take effect first.
	AfterEffect bool
}

// Server is one account. It starts with the group All.
type Server struct {
	URL string

	http    *httptest.Server
	mu      sync.Mutex
	objects map[Kind][]Object
	lastID  int
	calls   []Call
	issued  []string
	fault   func(Call) Fault
	limiter *rate.Limiter

	tokenDeleted bool
	token        string
	// real is nil unless the server was started beside one.
	real *realServer
}

// Start listens on loopback until Close.
func Start() *Server {
	s := &Server{objects: map[Kind][]Object{}, limiter: rate.NewLimiter(rate.Inf, 0)}
	s.Add(Groups, Object{"name": "All"})
	mux := http.NewServeMux()
	for kind, path := range paths {
		handler := func(w http.ResponseWriter, r *http.Request) { s.serve(kind, w, r) }
		mux.HandleFunc("/api/"+path, handler)
		mux.HandleFunc("/api/"+path+"/{id}", handler)
	}
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.Close()
	defer s.lock()()
	if s.real != nil {
		s.emptyRealAccount()
	}
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Inject has each call shown to fault, one at a time. Nil ends that.
func (s *Server) Inject(fault func(Call) Fault) {
	defer s.lock()()
	s.fault = fault
}

// Limit answers 429 beyond a rate.
func (s *Server) Limit(perSecond float64, burst int) {
	defer s.lock()()
	s.limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
}

// SetTokenDeleted has the server forget Token, or know it again.
func (s *Server) SetTokenDeleted(deleted bool) {
	defer s.lock()()
	s.tokenDeleted = deleted
}

// Rotate has the server accept another token in place of Token.
func (s *Server) Rotate(token string) {
	defer s.lock()()
	s.token = token
}

// PortFor returns the port of the target to which the reverse proxy sends a request, or 0.
// As in NetBird, the longest path wins that the request's starts with, whatever follows.
func (s *Server) PortFor(domain, path string) (port int) {
	longest := -1
	for _, service := range s.All(Services) {
		for _, target := range service.Objects("targets") {
			if prefix := target.Text("path"); service.Text("domain") == domain && strings.HasPrefix(path, prefix) && len(prefix) > longest {
				number, _ := target["port"].(float64)
				port, longest = int(number), len(prefix)
			}
		}
	}
	return port
}

// Calls returns every call so far.
func (s *Server) Calls() []Call {
	defer s.lock()()
	return slices.Clone(s.calls)
}

// Writes returns the calls that are not reads, as "METHOD URL".
func (s *Server) Writes() (writes []string) {
	for _, call := range s.Calls() {
		if call.Method != http.MethodGet {
			writes = append(writes, call.Method+" "+call.URL)
		}
	}
	return writes
}

// IssuedKeys returns every setup key that has been handed out.
func (s *Server) IssuedKeys() []string {
	defer s.lock()()
	return slices.Clone(s.issued)
}

// All returns copies of a kind's objects as they are stored: references are IDs, and "parent" is the network or zone.
func (s *Server) All(kind Kind) (all []Object) {
	defer s.lock()()
	for _, object := range s.objects[kind] {
		all = append(all, object.clone())
	}
	return all
}

// Add stores an object unchecked, as if it had always been there, and returns its ID.
func (s *Server) Add(kind Kind, object Object) string {
	defer s.lock()()
	object = object.clone()
	if s.real != nil {
		s.real.create(kind, object)
	}
	return s.store(kind, object)
}

// AddZone adds a DNS zone for the group All, and returns its ID.
func (s *Server) AddZone(name, domain string) string {
	return s.Add(Zones, Object{"name": name, "domain": domain, "distribution_groups": []string{s.All(Groups)[0].Text("id")}})
}

// Change sets fields of an object unchecked, as a person might.
func (s *Server) Change(kind Kind, id string, fields Object) {
	defer s.lock()()
	object := s.find(kind, "id", id)
	if kind == Groups {
		object["resources"] = s.resourcesIn(object)
	}
	maps.Copy(object, fields)
	object = object.clone()
	if s.real != nil {
		s.real.replace(kind, object)
	}
	s.store(kind, object)
}

// Remove deletes an object, whatever uses it.
func (s *Server) Remove(kind Kind, id string) {
	defer s.lock()()
	if s.real != nil {
		s.real.delete(kind, s.find(kind, "id", id))
	}
	s.drop(kind, id)
}

type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// fail lowers the case of its message, as the server does.
func fail(code int, format string, args ...any) *failure {
	return &failure{code, strings.ToLower(fmt.Sprintf(format, args...))}
}

func (s *Server) serve(kind Kind, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A short body is bad JSON.
	call := Call{Method: r.Method, URL: r.URL.RequestURI(), Kind: kind, Header: r.Header.Clone(), Body: body}
	defer s.lock()()
	s.calls = append(s.calls, call)
	var (
		answer any
		failed *failure
		fault  Fault
	)
	if s.fault != nil {
		fault = s.fault(call)
	}
	switch scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); {
	case scheme != "Token" && scheme != "Bearer":
		failed = fail(http.StatusUnauthorized, "no valid authentication provided")
	case token != cmp.Or(s.token, Token) || s.tokenDeleted:
		failed = tokenFailure(token)
	case !s.limiter.Allow():
		failed = fail(http.StatusTooManyRequests, "rate limit exceeded")
	case fault.Status != 0 && !fault.AfterEffect:
	case s.real != nil:
		answer, failed = s.answerAsReal(kind, r, body)
	default:
		answer, failed = s.answer(kind, r, body)
	}
	if fault.Status != 0 {
		failed = &failure{fault.Status, cmp.Or(fault.Message, "injected fault")}
	}
	w.Header().Set("Content-Type", "application/json")
	if failed != nil {
		w.WriteHeader(failed.Code)
		answer = failed
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (s *Server) answer(kind Kind, r *http.Request, body []byte) (any, *failure) {
	id, parent := r.PathValue("id"), r.PathValue("parent")
	// Other calls do not look at the parent: its list is just empty.
	needsParent := r.Method == http.MethodPost || kind == Records && r.Method != http.MethodGet
	if parent != "" && needsParent && s.find(parents[kind], "id", parent) == nil {
		return nil, fail(http.StatusNotFound, absentParent[kind], parent)
	}
	stored := s.find(kind, "id", id)
	switch {
	case id != "" && stored == nil && kind == Groups && r.Method == http.MethodDelete:
		return nil, fail(http.StatusBadRequest, "group: %s not found", id)
	case id != "" && stored == nil && r.Method == http.MethodDelete:
		return nil, fail(http.StatusNotFound, cmp.Or(absentAtDelete[kind], absent[kind]), id)
	case id != "" && stored == nil:
		return nil, fail(http.StatusNotFound, absent[kind], id)
	case id != "" && stored.Text("parent") != parent:
		return nil, fail(http.StatusInternalServerError, "internal server error")
	case r.Method == http.MethodGet && id == "":
		return s.list(kind, parent, r.URL.Query().Get("name"))
	case r.Method == http.MethodGet:
		return s.show(kind, stored), nil
	case kind == Zones || kind == Peers || (r.Method == http.MethodPost) != (id == ""):
		return nil, fail(http.StatusMethodNotAllowed, "method not allowed")
	case r.Method == http.MethodDelete:
		return Object{}, s.remove(kind, stored)
	}
	var sent Object
	if json.Unmarshal(body, &sent) != nil || sent == nil {
		return nil, &failure{http.StatusBadRequest, "couldn't parse JSON request"}
	}
	sent["id"], sent["parent"] = id, parent
	if failed := s.check(kind, sent, stored); failed != nil {
		return nil, failed
	}
	s.store(kind, sent)
	shown := s.show(kind, sent)
	if kind == SetupKeys && stored == nil {
		shown["key"] = sent["key"]
	}
	return shown, nil
}

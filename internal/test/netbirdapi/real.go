package netbirdapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// realServer is a running NetBird, which gets every call that the stand-in does.
type realServer struct {
	url, token string
	// earlier has the IDs of the policies that the account started with.
	earlier []string
	// created is the answer to the create in progress, whose ID, key and expiry the stand-in takes.
	created     Object
	differences []string
}

// StartBeside is Start for a stand-in that makes each call on a real server too, and answers as that does.
// Its objects then have the real IDs, and Differences tells where it would have answered otherwise.
// The account must be unused. Close deletes what was made in it.
func StartBeside(url, token string) (*Server, error) {
	netbird := &realServer{url: strings.TrimSuffix(url, "/"), token: token}
	found := map[Kind][]Object{}
	for _, kind := range []Kind{Groups, Policies, Networks, SetupKeys, Zones, Services} {
		var objects []Object
		if err := netbird.ask(http.MethodGet, pathOf(kind, nil), nil, &objects); err != nil {
			return nil, err
		}
		found[kind] = objects
	}
	for kind, objects := range found {
		// A new account has the group All, and a policy for it.
		isNew := len(objects) == 0 || len(objects) == 1 && (kind == Groups || kind == Policies)
		if !isNew {
			return nil, fmt.Errorf("the account at %s has %d %s; these tests need a new one", url, len(objects), kind)
		}
	}
	for _, policy := range found[Policies] {
		netbird.earlier = append(netbird.earlier, policy.Text("id"))
	}
	s := Start()
	defer s.lock()()
	s.real = netbird
	for _, all := range found[Groups] {
		s.objects[Groups][0]["id"] = all.Text("id")
	}
	return s, nil
}

// Differences describes each call that the stand-in and the real server answered differently.
func (s *Server) Differences() []string {
	defer s.lock()()
	if s.real == nil {
		return nil
	}
	return slices.Clone(s.real.differences)
}

// pathOf is that of the object's collection.
func pathOf(kind Kind, object Object) string {
	return "/api/" + strings.Replace(paths[kind], "{parent}", object.Text("parent"), 1)
}

func (r *realServer) send(method, target string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequest(method, r.url+target, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Token "+r.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// ask is send for a call that must succeed.
func (r *realServer) ask(method, target string, sent Object, into any) error {
	body, err := json.Marshal(sent)
	if err != nil {
		return err
	}
	status, answer, err := r.send(method, target, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%d %s", status, answer)
	}
	if err != nil {
		return fmt.Errorf("%s %s with %s: %w", method, target, body, err)
	}
	return json.Unmarshal(answer, into)
}

func (r *realServer) note(err error) {
	if err != nil && !slices.Contains(r.differences, err.Error()) {
		r.differences = append(r.differences, err.Error())
	}
}

// answerAsReal makes a call on both, and returns the real server's answer.
func (s *Server) answerAsReal(kind Kind, r *http.Request, body []byte) (any, *failure) {
	status, text, err := s.real.send(r.Method, r.URL.RequestURI(), body)
	if err != nil {
		s.real.note(err)
		return nil, fail(http.StatusBadGateway, "%v", err)
	}
	s.real.created = nil
	if r.Method == http.MethodPost {
		_ = json.Unmarshal(text, &s.real.created) // The comparison reports an answer that is no object.
	}
	own, failed := s.answer(kind, r, body)
	if failed != nil {
		own = failed
	}
	if err := s.real.compare(own, text); err != nil {
		s.real.note(fmt.Errorf("%s %s with %s: %w", r.Method, r.URL.RequestURI(), body, err))
	}
	if status == http.StatusOK {
		return json.RawMessage(text), nil
	}
	refusal := fail(status, "%s", text)
	_ = json.Unmarshal(text, refusal) // Other text stays the message.
	return nil, refusal
}

func (r *realServer) compare(own any, text []byte) error {
	var ours, theirs any
	ownText, err := json.Marshal(own)
	if err = errors.Join(err, json.Unmarshal(ownText, &ours), json.Unmarshal(text, &theirs)); err != nil {
		return err
	}
	if list, isList := theirs.([]any); isList {
		theirs = slices.DeleteFunc(list, func(item any) bool { return slices.Contains(r.earlier, idOf(item)) })
	}
	if where := firstDifference(ours, theirs); where != "" {
		return fmt.Errorf("they differ at %s; the stand-in says %s, and the server %s", where, ownText, bytes.TrimSpace(text))
	}
	return nil
}

// firstDifference returns "" if the server says all that the stand-in does. It may say more, and list things in another order.
func firstDifference(ours, theirs any) string {
	switch ours := ours.(type) {
	case map[string]any:
		fields, _ := theirs.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(ours)) {
			if where := firstDifference(ours[name], fields[name]); where != "" {
				return "." + name + where
			}
		}
		return ""
	case []any:
		items, _ := theirs.([]any)
		if len(items) != len(ours) {
			return " (its length)"
		}
		for _, item := range ours {
			matches := func(other any) bool { return firstDifference(item, other) == "" }
			if !slices.ContainsFunc(items, matches) {
				return "[" + idOf(item) + "]"
			}
		}
		return ""
	default:
		if ours == theirs || isEmpty(ours) && isEmpty(theirs) {
			return ""
		}
		return " (its value)"
	}
}

func isEmpty(value any) bool {
	if list, isList := value.([]any); isList {
		return len(list) == 0
	}
	return value == nil || value == "" || value == false
}

func idOf(item any) string {
	object, _ := item.(map[string]any)
	return Object(object).Text("id")
}

// create makes on the real server what Add stores, and gives the object the real key if it has one.
func (r *realServer) create(kind Kind, object Object) {
	r.created = nil
	r.note(r.ask(http.MethodPost, pathOf(kind, object), object, &r.created))
	if kind == SetupKeys {
		object["key"] = cmp.Or(r.created.Text("key"), object.Text("key"))
	}
}

func (r *realServer) replace(kind Kind, object Object) {
	r.note(r.ask(http.MethodPut, pathOf(kind, object)+"/"+object.Text("id"), object, new(any)))
}

func (r *realServer) delete(kind Kind, object Object) {
	r.note(r.ask(http.MethodDelete, pathOf(kind, object)+"/"+object.Text("id"), nil, new(any)))
}

// emptyRealAccount deletes each object before those that it uses. Routers, resources and records go with their parents.
func (s *Server) emptyRealAccount() {
	for _, kind := range []Kind{Services, Policies, PostureChecks, Zones, Networks, SetupKeys, Groups} {
		for _, object := range s.objects[kind] {
			if kind == Groups && object["name"] == "All" {
				continue
			}
			if kind == Groups {
				// Even the ID of a resource that is gone holds a group.
				s.real.replace(kind, Object{"id": object["id"], "name": object["name"]})
			}
			s.real.delete(kind, object)
		}
	}
}

package netbirdapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ProxyDomain ends every domain that the reverse proxy serves.
const ProxyDomain = ".netbird.services"

// singular is how the server's messages name a kind.
var singular = map[Kind]string{Groups: "group", SetupKeys: "setup key", Routers: "network router", Resources: "network resource", Policies: "policy"}

func invalid(format string, args ...any) *failure {
	return fail(http.StatusUnprocessableEntity, format, args...)
}

// check validates what a POST or PUT sent, and adds what the server derives. stored is nil for a POST.
func (s *Server) check(kind Kind, sent, stored Object) *failure {
	if kind == SetupKeys {
		return s.checkKey(sent, stored)
	}
	if kind != Routers && sent.Text("name") == "" {
		return invalid("%s name shouldn't be empty", singular[kind])
	}
	taken := func(fields ...string) bool {
		return slices.ContainsFunc(s.objects[kind], func(other Object) bool {
			return other["id"] != sent["id"] && !slices.ContainsFunc(fields, func(field string) bool { return other[field] != sent[field] })
		})
	}
	switch kind {
	case Groups:
		if stored.Text("name") == "All" {
			return invalid("updating group ALL is not allowed")
		}
		if stored == nil && taken("name") {
			return fail(http.StatusConflict, "group with name %s already exists", sent["name"])
		}
	case Routers:
		if (sent.Text("peer") == "") == (len(sent.Texts("peer_groups")) == 0) {
			return fail(http.StatusBadRequest, "either peer or peer_groups must be provided")
		}
		sent["enabled"] = stored == nil || sent["enabled"] == true
	case Resources:
		if taken("name") {
			return invalid("failed to create network resource: resource with name %s already exists", sent["name"])
		}
		return s.checkResource(sent)
	case Policies:
		return s.checkPolicy(sent)
	case Records:
		address, _ := netip.ParseAddr(sent.Text("content"))
		switch {
		case !strings.HasSuffix(sent.Text("name"), "."+s.find(Zones, "id", sent.Text("parent")).Text("domain")):
			return invalid("record name does not belong to zone")
		case sent["type"] == "A" && !address.Is4():
			return invalid("A record must be a valid IPv4 address")
		case sent["type"] == "AAAA" && !address.Is6():
			return invalid("AAAA record must be a valid IPv6 address")
		case taken("parent", "name", "type", "content"):
			return fail(http.StatusConflict, "identical record already exists")
		}
	case Services:
		if taken("domain") {
			return fail(http.StatusConflict, "domain already taken")
		}
		keepSecrets(sent, stored)
		return s.checkService(sent)
	}
	return nil
}

func (s *Server) checkKey(sent, stored Object) *failure {
	for _, id := range sent.Texts("auto_groups") {
		switch group := s.find(Groups, "id", id); {
		case group == nil:
			return invalid("invalid auto groups: group not found: %s", id)
		case group["name"] == "All":
			return invalid("invalid auto groups: can't add 'All' group to the setup key")
		}
	}
	if stored != nil {
		groups, revoked := sent["auto_groups"], sent["revoked"] == true
		if groups == nil {
			return invalid("setup key AutoGroups field is invalid")
		}
		if stored["state"] == "revoked" && !revoked {
			return invalid("can't un-revoke a revoked setup key")
		}
		maps.Copy(sent, stored)
		sent["auto_groups"] = groups
		if revoked {
			sent["state"] = "revoked"
		}
		return nil
	}
	if sent.Text("name") == "" {
		return invalid("setup key name shouldn't be empty")
	}
	if sent["type"] != "reusable" && sent["type"] != "one-off" {
		return invalid("unknown setup key type %s", sent["type"])
	}
	sent["key"], sent["state"], sent["expires"] = strings.ToUpper(string(uuid.NewUUID())), "valid", time.Time{}
	if seconds, _ := sent["expires_in"].(float64); seconds > 0 {
		sent["expires"] = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if key := s.realAnswer("key"); key != "" {
		sent["key"], sent["expires"] = key, s.realAnswer("expires")
	}
	s.issued = append(s.issued, sent.Text("key"))
	return nil
}

func (s *Server) checkResource(sent Object) *failure {
	for _, id := range sent.Texts("groups") {
		if s.find(Groups, "id", id) == nil {
			return fail(http.StatusNotFound, "failed to create network resource: failed to add resource to group: error adding resource to group: group: %s not found", id)
		}
	}
	text := sent.Text("address")
	if address, err := netip.ParseAddr(text); err == nil {
		sent["type"], sent["address"] = "host", netip.PrefixFrom(address, address.BitLen()).String()
	} else if _, err := netip.ParsePrefix(text); err == nil {
		sent["type"] = "subnet"
	} else if sent["type"] = "domain"; len(validation.IsDNS1123Subdomain(strings.TrimPrefix(text, "*."))) > 0 {
		return fail(http.StatusInternalServerError, "internal server error")
	}
	return nil
}

func (s *Server) checkPolicy(sent Object) *failure {
	rules := sent.Objects("rules")
	if len(rules) != 1 {
		return invalid("send one rule")
	}
	for _, field := range []string{"sources", "destinations"} {
		// An empty list will do.
		ids, isList := rules[0][field].([]any)
		if !isList {
			return invalid("specify either sources or source resources and destinations or destination resources")
		}
		rules[0][field] = slices.DeleteFunc(ids, func(id any) bool { return s.find(Groups, "id", id.(string)) == nil })
	}
	for _, text := range rules[0].Texts("ports") {
		if port, err := strconv.Atoi(text); err != nil || port < 1 || port > 65535 {
			return invalid("valid port value is in 1..65535 range")
		}
	}
	return nil
}

// secretFields are by the method of authentication. No answer shows their values.
var secretFields = map[string]string{"password_auth": "password", "pin_auth": "pin"}

func headerAuths(service Object) []Object { return service.Part("auth").Objects("header_auths") }

// keepSecrets fills each empty secret in with the stored one. A header gets the last value that it had.
func keepSecrets(sent, stored Object) {
	for method, field := range secretFields {
		if settings := sent.Part("auth").Part(method); settings != nil {
			settings[field] = cmp.Or(settings.Text(field), stored.Part("auth").Part(method).Text(field))
		}
	}
	last := map[string]string{}
	for _, one := range headerAuths(stored) {
		last[http.CanonicalHeaderKey(one.Text("header"))] = one.Text("value")
	}
	for _, one := range headerAuths(sent) {
		one["value"] = cmp.Or(one.Text("value"), last[http.CanonicalHeaderKey(one.Text("header"))])
	}
}

func (s *Server) checkService(sent Object) *failure {
	if !strings.HasSuffix(sent.Text("domain"), ProxyDomain) {
		return fail(http.StatusPreconditionFailed, "could not derive cluster from domain %[1]s: domain %[1]s does not match any available proxy cluster", sent["domain"])
	}
	if len(sent.Text("name")) > 255 {
		return invalid("service name exceeds maximum length of 255 characters")
	}
	if len(sent.Objects("targets")) == 0 {
		return invalid("at least one target is required")
	}
	for _, target := range sent.Objects("targets") {
		switch resource := s.find(Resources, "id", target.Text("target_id")); {
		case resource == nil:
			return invalid("resource target %q not found in account", target["target_id"])
		case resource["type"] != target["target_type"]:
			return invalid("target %q has target_type %q but resource is of type %q", target["target_id"], target["target_type"], resource["type"])
		}
	}
	return nil
}

func (s *Server) remove(kind Kind, object Object) *failure {
	id := object.Text("id")
	switch kind {
	case Groups:
		if object["name"] == "All" {
			return &failure{http.StatusBadRequest, "deleting group ALL is not allowed"}
		}
		if user := s.userOfGroup(object); user != "" {
			return &failure{http.StatusBadRequest, "group has been linked to " + user}
		}
	case Resources:
		for _, service := range s.objects[Services] {
			if slices.ContainsFunc(service.Objects("targets"), func(target Object) bool { return target["target_id"] == id }) {
				return fail(http.StatusPreconditionFailed, "resource %s is in use by proxy %s", id, service["id"])
			}
		}
	}
	s.drop(kind, id)
	return nil
}

// userOfGroup names the first thing that refers to a group, as the server does, or returns "".
func (s *Server) userOfGroup(group Object) string {
	if members := s.resourcesIn(group); len(members) > 0 {
		return singular[Resources] + ": " + members[0].Text("id")
	}
	id := group.Text("id")
	for _, link := range []struct {
		kind    Kind
		fields  []string
		namedBy string
	}{
		{kind: Policies, fields: []string{"sources", "destinations"}, namedBy: "name"},
		{kind: SetupKeys, fields: []string{"auto_groups"}, namedBy: "name"},
		{kind: Routers, fields: []string{"peer_groups"}, namedBy: "id"},
	} {
		for _, other := range s.objects[link.kind] {
			for _, part := range append(other.Objects("rules"), other) {
				if slices.ContainsFunc(link.fields, func(field string) bool { return slices.Contains(part.Texts(field), id) }) {
					return singular[link.kind] + ": " + other.Text(link.namedBy)
				}
			}
		}
	}
	return ""
}

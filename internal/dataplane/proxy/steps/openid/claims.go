package openid

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Claims are a token's payload.
type Claims map[string]any

// ClaimsOf checks nothing, and so is for tokens that have been verified or came straight from the provider. An opaque token has none.
func ClaimsOf(token string) (claims Claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		decoder := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(parts[1])))
		decoder.UseNumber()
		_ = decoder.Decode(&claims)
	}
	return claims
}

func (c Claims) at(path []string) (value any) {
	if len(path) == 0 {
		return nil
	}
	value = map[string]any(c)
	for _, name := range path {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		encoded, _ := json.Marshal(value) // It was decoded from JSON.
		return string(encoded)
	}
}

// Text returns the claim at a path such as realm_access, roles, with commas between a list's entries. It is empty if there is none.
func (c Claims) Text(path ...string) string {
	if _, isList := c.at(path).([]any); isList {
		return strings.Join(c.List(path...), ", ")
	}
	return text(c.at(path))
}

// List returns a claim's entries, or the words of its text.
func (c Claims) List(path ...string) (entries []string) {
	list, isList := c.at(path).([]any)
	if !isList {
		return strings.Fields(c.Text(path...))
	}
	for _, entry := range list {
		entries = append(entries, text(entry))
	}
	return entries
}

// Meet reports whether all requirements are met.
func (c Claims) Meet(requirements []filterspec.ClaimRequirement) bool {
	for _, r := range requirements {
		have := c.List(r.Path...)
		if !slices.ContainsFunc(r.AnyOf, func(words string) bool {
			return !slices.ContainsFunc(strings.Fields(words), func(word string) bool { return !slices.Contains(have, word) })
		}) {
			return false
		}
	}
	return true
}

// MeantFor reports whether an access token was issued for one of the applications.
func (c Claims) MeantFor(applications []string) bool {
	audiences := c.List("aud")
	if len(audiences) == 0 {
		// Some providers name no audience, and only say which client asked for the token.
		audiences = []string{cmp.Or(c.Text("client_id"), c.Text("azp"))}
	}
	return slices.ContainsFunc(audiences, func(audience string) bool { return slices.Contains(applications, audience) })
}

package kong

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
)

const (
	credentialLabel = prefix + "credential"
	// legacyCredentialKey is where Kong Ingress Controller 2 read the type.
	legacyCredentialKey = "kongCredType"
	aclCredential       = "acl"
)

// credentialForm names the keys of a credential's Secret.
type credentialForm struct {
	key, secret string
	// secretOptional is true if Kong makes up a secret that is left out.
	secretOptional bool
	optional       []string
}

var credentialForms = map[string]credentialForm{
	routing.KeyAuthCredential:   {key: "key", optional: []string{"ttl"}},
	routing.BasicAuthCredential: {key: "username", secret: "password"},
	routing.JWTCredential:       {key: "key", secret: "secret"},
	aclCredential:               {key: "group"},
	routing.HMACCredential:      {key: "username", secret: "secret", secretOptional: true},
	"oauth2":                    {key: "client_id", secret: "client_secret", secretOptional: true, optional: []string{"name", "redirect_uris", "hash_secret", "client_type"}},
	"mtls-auth":                 {key: "subject_name"},
}

// readCredential's errors complete "the Secret ...", and quote nothing from it.
func readCredential(secret *corev1.Secret) (c routing.Credential, err error) {
	kind := cmp.Or(secret.Labels[credentialLabel], strings.TrimSpace(string(secret.Data[legacyCredentialKey])))
	form, known := credentialForms[kind]
	if !known {
		return c, errors.New("needs the label " + credentialLabel + ", set to key-auth, basic-auth, jwt, acl, hmac-auth, oauth2 or mtls-auth")
	}
	c = routing.Credential{
		Type: kind, ID: routing.KongID(kind, secret.Namespace+"/"+secret.Name),
		Source: certs.Describe(secret), Fields: map[string]json.RawMessage{},
	}
	if kind == routing.JWTCredential {
		c.Algorithm = cmp.Or(strings.TrimSpace(string(secret.Data["algorithm"])), "HS256")
		c.Fields["algorithm"], _ = json.Marshal(c.Algorithm)
		if !strings.HasPrefix(c.Algorithm, "HS") {
			form.secret = "rsa_public_key"
			form.optional = []string{"secret"}
		}
	}
	c.Key = string(secret.Data[form.key])
	c.Secret = string(secret.Data[form.secret])
	switch {
	case c.Key == "":
		return c, fmt.Errorf("lacks the key %s", form.key)
	case c.Secret == "" && form.secret != "" && !form.secretOptional:
		return c, fmt.Errorf("lacks the key %s", form.secret)
	}
	for _, name := range append([]string{form.key, form.secret}, form.optional...) {
		if value := secret.Data[name]; len(value) > 0 {
			c.Fields[name], err = credentialField(name, string(value))
			if err != nil {
				return c, fmt.Errorf("has a malformed %s", name)
			}
		}
	}
	seconds, _ := strconv.Atoi(string(c.Fields["ttl"])) // It is absent, or has been checked.
	c.TTL = time.Duration(seconds) * time.Second
	return c, nil
}

func credentialField(name, value string) (json.RawMessage, error) {
	switch name {
	case "ttl":
		number, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
		return strconv.AppendUint(nil, number, 10), err
	case "hash_secret":
		flag, err := strconv.ParseBool(strings.TrimSpace(value))
		return strconv.AppendBool(nil, flag), err
	case "redirect_uris":
		return json.Marshal(split(value, ","))
	}
	// JSON would replace the stray bytes, and so make different secrets equal.
	if !utf8.ValidString(value) {
		return nil, errors.New("not text")
	}
	return json.Marshal(value)
}

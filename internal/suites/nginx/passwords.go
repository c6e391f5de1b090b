package nginx

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/routing/htpasswd"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (t *translation) passwords() map[string]string {
	s := &t.Access
	secret, err := t.secret(s.Secret)
	if err != nil {
		t.Close(certs.Explain(err, s.Secret.Namespace, s.Secret.Name, annotation.Field("auth-secret"), reason.RoutesClosed))
		return nil
	}
	keyPerUser := s.SecretType == "auth-map"
	hashes := readHashes(secret, keyPerUser)
	usable := htpasswd.Supported
	remedy := "put the output of htpasswd -B under the key auth"
	if s.AuthType == "digest" {
		hashes = readDigests(secret, keyPerUser, s.Realm)
		usable = md5Hash.MatchString
		remedy = "use the output of htdigest, with the realm of auth-realm"
	} else if keyPerUser {
		remedy = "give each user's key a hash from htpasswd -B"
	}
	listed := len(hashes)
	maps.DeleteFunc(hashes, func(_, hash string) bool { return !usable(hash) })
	switch {
	case len(hashes) == 0:
		t.Close(report.Refusef(reason.InvalidPasswords, annotation.Field("auth-secret"), "Secret %s holds no usable password hash, so %s", s.Secret, reason.RoutesClosed).Fix("%s", remedy))
	case len(hashes) < listed:
		t.Config.Findings.Add(report.Warnf(reason.InvalidPasswords, annotation.Field("auth-secret"),
			"%d of the hashes in Secret %s are of an unsupported form, so those users cannot sign in", listed-len(hashes), s.Secret).Fix("%s", remedy))
	}
	return hashes
}

func readHashes(secret *corev1.Secret, keyPerUser bool) map[string]string {
	hashes := map[string]string{}
	if keyPerUser {
		for user, hash := range secret.Data {
			hashes[user] = strings.TrimSpace(string(hash))
		}
		return hashes
	}
	for entry := range strings.Lines(string(secret.Data["auth"])) {
		user, rest, ok := strings.Cut(strings.TrimSpace(entry), ":")
		// nginx takes a user's first line, and allows a comment after a second colon.
		if _, seen := hashes[user]; ok && !seen && !strings.HasPrefix(user, "#") {
			hashes[user], _, _ = strings.Cut(rest, ":")
		}
	}
	return hashes
}

var md5Hash = regexp.MustCompile(`^[0-9a-f]{32}$`)

// readDigests reads the entries user:realm:hash of one realm.
func readDigests(secret *corev1.Secret, keyPerUser bool, realm string) map[string]string {
	entries := slices.Collect(strings.Lines(string(secret.Data["auth"])))
	if keyPerUser {
		entries = nil
		for user, rest := range secret.Data {
			entries = append(entries, user+":"+string(rest))
		}
	}
	hashes := map[string]string{}
	for _, entry := range slices.Backward(entries) {
		user, rest, _ := strings.Cut(strings.TrimSpace(entry), ":")
		if hash, ours := strings.CutPrefix(rest, realm+":"); ours && !strings.HasPrefix(user, "#") {
			hashes[user] = hash
		}
	}
	return hashes
}

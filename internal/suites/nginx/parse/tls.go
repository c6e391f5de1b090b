package parse

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
)

func TLSVersions(text string) (versions []uint16, err error) {
	known := map[string]uint16{"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}
	for word := range strings.FieldsSeq(text) {
		if known[word] != 0 {
			versions = append(versions, known[word])
		} else if word != "SSLv2" && word != "SSLv3" {
			versions = nil
			break
		}
	}
	if versions == nil {
		return nil, errors.New("is not a list of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3, separated by spaces")
	}
	return versions, nil
}

type openSSLSuite struct {
	id     uint16
	groups string
}

// openSSLSuites are the suites up to TLS 1.2 that Go deems safe, each with its OpenSSL name and the groups that it is in.
var openSSLSuites = []openSSLSuite{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256 ECDSA aECDSA AES AES128 AESGCM TLSv1.2"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256 aRSA AES AES128 AESGCM TLSv1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384 ECDSA aECDSA AES AES256 AESGCM TLSv1.2"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384 aRSA AES AES256 AESGCM TLSv1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305 ECDSA aECDSA CHACHA20 TLSv1.2"},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305 aRSA CHACHA20 TLSv1.2"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA ECDSA aECDSA AES AES128 CBC SHA SHA1 TLSv1"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA aRSA AES AES128 CBC SHA SHA1 TLSv1"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA ECDSA aECDSA AES AES256 CBC SHA SHA1 TLSv1"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA aRSA AES AES256 CBC SHA SHA1 TLSv1"},
}

// CipherSuites reads an OpenSSL cipher list. Like OpenSSL, it passes over names that it lacks, which only leaves suites out.
func CipherSuites(text string) (suites []uint16, err error) {
	suites = allowedSuites(text, openSSLSuites, "ECDH EECDH ECDHE kECDHE kEECDH")
	if len(suites) == 0 {
		return nil, Unsupported(errors.New("allows none of the ECDHE suites with AES or ChaCha20"))
	}
	return suites, nil
}

// rsaSuites have no forward secrecy. Clients are never offered them.
var rsaSuites = []openSSLSuite{
	{id: tls.TLS_RSA_WITH_AES_128_GCM_SHA256, groups: "AES128-GCM-SHA256 AES128 AESGCM TLSv1.2"},
	{id: tls.TLS_RSA_WITH_AES_256_GCM_SHA384, groups: "AES256-GCM-SHA384 AES256 AESGCM TLSv1.2"},
	{id: tls.TLS_RSA_WITH_AES_128_CBC_SHA, groups: "AES128-SHA AES128 CBC SHA SHA1 SSLv3"},
	{id: tls.TLS_RSA_WITH_AES_256_CBC_SHA, groups: "AES256-SHA AES256 CBC SHA SHA1 SSLv3"},
}

// BackendCipherSuites is CipherSuites with RSA key exchange too, which is all that some older backends offer.
func BackendCipherSuites(text string) ([]uint16, error) {
	older := allowedSuites(text, rsaSuites, "RSA kRSA aRSA AES")
	suites, err := CipherSuites(text)
	if len(older) == 0 {
		return suites, err
	}
	return append(suites, older...), nil
}

// allowedSuites picks from suites that are all in the common groups.
func allowedSuites(text string, from []openSSLSuite, common string) (ids []uint16) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(":, '\"", r) })
	for _, suite := range from {
		if allowsSuite(words, strings.Fields("ALL DEFAULT HIGH "+common+" "+suite.groups)) {
			ids = append(ids, suite.id)
		}
	}
	return ids
}

// allowsSuite applies the words of a cipher list, in order, to a suite that is in these groups.
func allowsSuite(words, groups []string) bool {
	allowed := false
	for _, word := range words {
		required := strings.Split(strings.TrimLeft(word, "!-+"), "+")
		lacksOne := slices.ContainsFunc(required, func(group string) bool { return !slices.Contains(groups, group) })
		if lacksOne {
			continue
		}
		switch word[0] {
		case '!':
			return false
		case '-':
			allowed = false
		case '+': // It only moves the suite to the end.
		default:
			allowed = true
		}
	}
	return allowed
}

// RuleHost, as a server name, stands for the host of the rule.
const RuleHost = "$host"

// BackendName reads the name that a backend's certificate must have.
func BackendName(text string) (string, error) {
	switch text {
	case "$host", "$http_host", "$best_http_host", "$server_name", "$ssl_server_name":
		return RuleHost, nil
	case "$proxy_host":
		return "", nil
	}
	return HostName(text)
}

package main

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func verify(t *testing.T, presented, trusted map[string][]byte, host string, at time.Time) error {
	t.Helper()
	pair, err := tls.X509KeyPair(presented["tls.crt"], presented["tls.key"])
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(trusted["ca.crt"]))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at})
	return err
}

func TestACertificateIsKeptUntilItIsOldOrLacksAHost(t *testing.T) {
	now, hosts := time.Now(), []string{"a.shop.svc"}
	first, err := renew(nil, hosts, now)
	require.NoError(t, err)
	require.NoError(t, verify(t, first, first, hosts[0], now))

	same, err := renew(first, hosts, now.Add(4*year))
	require.NoError(t, err)
	assert.Equal(t, first, same)

	later := now.Add(6 * year)
	renewed, err := renew(first, hosts, later)
	require.NoError(t, err)
	assert.NoError(t, verify(t, renewed, renewed, hosts[0], later.Add(9*year)))
	assert.NoError(t, verify(t, first, renewed, hosts[0], later), "a pod that has yet to reload is still trusted")

	wider, err := renew(first, append(hosts, "b.shop.svc"), now)
	require.NoError(t, err)
	assert.NoError(t, verify(t, wider, wider, "b.shop.svc", now))
}

func TestABadImageIsRefused(t *testing.T) {
	assert.ErrorContains(t, setImage(nil, ""), "-image")
	assert.ErrorContains(t, setImage(nil, "Not An Image"), "REGISTRY/NAME:TAG")
}

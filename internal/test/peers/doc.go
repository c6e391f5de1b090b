// Package peers tests Signalbox beside real identity providers and certificate issuers.
// `make test-sign-in` and `make test-certificates` run it.
package peers

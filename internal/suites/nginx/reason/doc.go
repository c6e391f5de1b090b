// Package reason has the reasons of the nginx suite's findings.
package reason

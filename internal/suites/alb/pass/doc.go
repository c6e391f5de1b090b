// Package pass has what all steps of one pass share: the settings, the AWS clients and the one way to change AWS,
// which honours a dry run and never acts on an earlier pass's reads.
package pass

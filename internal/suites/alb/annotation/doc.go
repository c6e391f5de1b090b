// Package annotation names the annotations of the AWS Load Balancer Controller, without their prefix.
// The settings that a group must agree on go by the same names.
package annotation

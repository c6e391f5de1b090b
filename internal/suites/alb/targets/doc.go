// Package targets keeps target groups filled with a Service's nodes or pods, lets the load balancer
// into their security groups, and opens pods' readiness gates.
package targets

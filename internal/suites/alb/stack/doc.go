// Package stack describes what AWS has for one key: a load balancer with its listeners, rules,
// target groups and security groups. It is data, and calls nothing.
package stack

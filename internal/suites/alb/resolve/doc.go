// Package resolve looks up in AWS the subnets, security groups, certificates, web ACLs, trust stores
// and target groups that members name.
package resolve

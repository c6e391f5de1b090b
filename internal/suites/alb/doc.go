// Package alb provisions AWS load balancers for Ingresses and Services, and keeps target groups filled.
//
// The resources of one key are a stack. A Service's stack is planned as that of a group with one member.
// This package has the functions that the table names, and what is remembered between passes.
// [Ensure] takes a stack through these packages, in order:
//
//   - observe reads from AWS what exists, as the types of package stack.
//   - ingressgroup decides which Ingresses may share the load balancer.
//   - wanted reads the cluster's objects into what each asks for.
//   - resolve looks up the subnets, certificates and other things that they name.
//   - plan turns what is wanted and what exists into a plan, and calls nothing.
//   - apply changes AWS to match the plan.
//
// [Follow] uses package targets, and [EnsureBinding] package targetgroupbinding.
// The rest is what those share: pass, config, naming, annotation, reason, cloud and lists.
package alb

// Package apply changes a stack in AWS to match a plan, or deletes it.
// Where AWS refuses what a member asks for, it holds that member and asks for a new plan.
package apply

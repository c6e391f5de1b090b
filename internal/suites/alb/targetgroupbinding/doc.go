// Package targetgroupbinding ties target groups that somebody else made to Services,
// and revokes the security group rules that no TargetGroupBinding asks for any more.
package targetgroupbinding

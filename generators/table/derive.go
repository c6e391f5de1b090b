package table

import "github.com/signalbox-dev/signalbox/pkg/derive"

// Derive keeps the children that the function returns for each object of kind
// T. It takes Class, Status, Merge, Serial, GrantsAccess, Trim and Required.
func Derive[T, I, C any](_ func(*T, I) derive.Result[C], _ ...Option) Row { return Row{} }

// Serial has a Derive row take one object at a time, with read.Children that
// show every earlier write. It is for handing out something unique, such as ports.
var Serial Option

// GrantsAccess says that a row's children let somebody in, as a NetworkPolicy or an Ingress does.
// Fields that others add to them are then removed, and a refusal does not stop the prune.
var GrantsAccess Option

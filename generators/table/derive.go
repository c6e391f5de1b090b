package table

import "github.com/signalbox-dev/signalbox/pkg/derive"

// Derive keeps the children that the function returns for each object of kind
// T. It takes Class, Conditions, Status, Merge, Serial, GrantsAccess, Trim and Required.
func Derive[T, I, C any](_ func(*T, I) derive.Result[C], _ ...Option) Row { return Row{} }

// Serial has a Derive row take one object at a time, with read.Children that
// show the writes for every parent. It is for handing out something unique, such as ports.
var Serial Option

// GrantsAccess says that a row's children let somebody in, as a NetworkPolicy or an Ingress does.
// Fields that others add to them are then removed, and a refusal does not stop the prune.
var GrantsAccess Option

// Conditions has a Derive row keep the conditions Ready, Reconciling and Stalled in
// status.conditions, and status.observedGeneration if there is one. It needs no status function.
var Conditions Option

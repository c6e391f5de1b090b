package routing

// Holder is a program that keeps state, such as probes or metrics, only while
// its route or stream holds its claim. Both methods are called on the Model's
// goroutine: Hold before requests can reach the program, and Release before the
// [DataPlane.Published] that follows its removal.
type Holder interface {
	Hold()
	Release()
}

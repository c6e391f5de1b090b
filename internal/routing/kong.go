package routing

// KongRoute is how Kong knows a route or stream.
type KongRoute struct {
	// Name is shared by the paths of one host and backend, which count together in rate limits.
	Name string
}

// KongService is how Kong knows a backend.
type KongService struct {
	Name     string
	Upstream string
}

package snippet

var (
	_ = declare("map", InHTTP, 2, 2, nil)
	_ = declare("geo", InHTTP, 1, 2, nil)
)

package serve

import "net/http"

// maxFields bounds the header lines of a request, as nginx does.
const maxFields = 1000

// What an open request takes of the process's memory, in bytes.
const (
	// fieldCost is a field's entry in the header, and in the copies that steps make.
	fieldCost = 128
	// byteCost covers a head as it was read, as it was parsed and as it is sent on.
	byteCost = 3
	// ordinaryHead is a cost that is not counted, since the limits on connections and streams cover it.
	ordinaryHead = 16 << 10
	// streamCost is the goroutine and the buffers of a request over HTTP/2 or HTTP/3.
	streamCost = 48 << 10
)

// headCost is zero for a head of ordinary size.
func headCost(size, fields int) int64 {
	return int64(max(byteCost*size+fieldCost*fields-ordinaryHead, 0))
}

func measureHead(r *http.Request) (size, fields int) {
	size = len(r.RequestURI)
	for name, values := range r.Header {
		fields += len(values)
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size, fields
}

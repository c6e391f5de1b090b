package traffic

import (
	"errors"
	"fmt"
	"net/http"
)

// Check says what is wrong with a response, if anything.
type Check func(*Response) error

// Status wants a status code.
func Status(status int) Check {
	return func(r *Response) error { return want(r, r.Status == status, "status %d", status) }
}

// From wants 200 from an echo pod of the Service.
func From(service string) Check {
	return func(r *Response) error {
		return want(r, r.Status == http.StatusOK && r.Echo.Service == service, "200 from the Service %s", service)
	}
}

// FromPod wants 200 from one echo pod.
func FromPod(pod string) Check {
	return func(r *Response) error {
		return want(r, r.Status == http.StatusOK && r.Echo.Pod == pod, "200 from the pod %s", pod)
	}
}

// Target wants the echo pod to have got this path and query.
func Target(target string) Check {
	return func(r *Response) error { return want(r, r.Echo.Target == target, "the backend to get %s", target) }
}

// ResponseHeader wants a header's value in the response. An empty value wants it absent.
func ResponseHeader(name, value string) Check {
	return func(r *Response) error {
		got := r.Header.Get(name)
		return want(r, got == value, "the response header %s to be %q, not %q", name, value, got)
	}
}

// BackendHeader wants the echo pod to have got a header's value. An empty value wants it absent.
func BackendHeader(name, value string) Check {
	return func(r *Response) error {
		got := r.Echo.Header.Get(name)
		return want(r, r.Echo.Pod != "" && got == value, "the backend to get the header %s as %q, not %q", name, value, got)
	}
}

// All wants every check to pass.
func All(checks ...Check) Check {
	return func(r *Response) error {
		var errs []error
		for _, check := range checks {
			errs = append(errs, check(r))
		}
		return errors.Join(errs...)
	}
}

func want(r *Response, ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf("want %s; got %s", fmt.Sprintf(format, args...), r)
}

package exchange

import (
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Action is what follows a step.
type Action uint8

const (
	// Continued goes on with the next step.
	Continued Action = iota
	// Answered sends the result's Response.
	Answered
	// Forwarded skips the route's other steps, and asks its backend.
	Forwarded
	// Redirected chooses a route anew, as the result's Redirect says.
	Redirected
)

// Result is how a step ends.
type Result struct {
	Action   Action
	Response *message.Response
	Redirect *InternalRedirect
}

// Continue passes the request on to the next step.
func Continue() Result { return Result{} }

// Answer ends the request with a response.
func Answer(response *message.Response) Result { return Result{Action: Answered, Response: response} }

// Forward goes straight to the route's backend.
func Forward() Result { return Result{Action: Forwarded} }

// RouteAgain has the request, as it now is, matched anew.
func RouteAgain(redirect InternalRedirect) Result {
	return Result{Action: Redirected, Redirect: &redirect}
}

// Continues reports whether the next step is to run.
func (r Result) Continues() bool { return r.Action == Continued }

package upstream

import "time"

// leaveToGoroutine is for a body that goes on while its response comes, and for one whose reads cannot pause, as over HTTP/2.
func (c *conn) leaveToGoroutine(u *upload) {
	c.upload = u
	u.progress = time.Now()
	go func() {
		err := u.sendRest()
		u.out.Release()
		u.note(func() { u.done, u.err = true, err })
		if err != nil && !isRefusedWrite(err) {
			_ = u.socket.Close()
		}
	}()
}

func (u *upload) sendRest() error {
	for {
		u.note(func() { u.starved, u.writing = false, true })
		if err := u.write(); err != nil || u.ended {
			return err
		}
		u.note(func() { u.starved, u.writing = true, false })
		if err := u.read(); err != nil {
			return err
		}
	}
}

// note applies a change of state, which counts as progress.
func (u *upload) note(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	u.progress = time.Now()
}

// silentSince is when the backend's time to speak began. Until it has answered, the client's silence and the
// backend's own reading have time-outs of their own.
func (u *upload) silentSince(answered bool) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	hasOwnTimeout := u.writing || u.starved && !u.duplex
	if !u.done && !answered && hasOwnTimeout {
		return time.Now()
	}
	return u.progress
}

func (u *upload) succeeded() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.done && u.err == nil
}

// fatalError is why the upload has closed the connection, or nil.
func (u *upload) fatalError() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if isRefusedWrite(u.err) {
		return nil
	}
	return u.err
}

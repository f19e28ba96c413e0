package gateway

import "time"

// SetLockGrace must be called before anything locks g.
func (g *Gateway) SetLockGrace(d time.Duration) { g.grace = d }

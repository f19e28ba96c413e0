package sensor

import (
	"cmp"
	"context"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/ebitengine/purego"
	"github.com/ebitengine/purego/objc"

	"example.com/yett/internal/action"
)

// biometricsOnly is LAPolicyDeviceOwnerAuthenticationWithBiometrics.
const biometricsOnly = 1

type touchID struct{}

func system() Sensor { return touchID{} }

func (touchID) OwnLockout() bool { return true }

var loadFramework = sync.OnceValue(func() error {
	_, err := purego.Dlopen("/System/Library/Frameworks/LocalAuthentication.framework/LocalAuthentication", purego.RTLD_GLOBAL|purego.RTLD_NOW)
	return err
})

var sel = objc.RegisterName

func class(name string) objc.ID { return objc.ID(objc.GetClass(name)) }

func text(s string) objc.ID { return class("NSString").Send(sel("stringWithUTF8String:"), s) }

// withContext calls use if a scan could start. Each call has a new LAContext,
// because one that has matched goes on saying so without a touch.
func withContext(use func(la objc.ID) Reading) Reading {
	if err := loadFramework(); err != nil {
		return Reading{Absent, err.Error()}
	}
	runtime.LockOSThread() // an autorelease pool belongs to a thread
	defer runtime.UnlockOSThread()
	pool := class("NSAutoreleasePool").Send(sel("new"))
	defer pool.Send(sel("drain"))
	la := class("LAContext").Send(sel("new"))
	defer la.Send(sel("release"))

	var failure objc.ID
	if !objc.Send[bool](la, sel("canEvaluatePolicy:error:"), biometricsOnly, &failure) {
		return fromLAProbe(objc.Send[int](failure, sel("code")), lidClosed)
	}
	return use(la)
}

func (touchID) Probe(context.Context) Reading {
	return withContext(func(objc.ID) Reading { return Reading{State: Ready} })
}

func (touchID) Scan(ctx context.Context, prompt string) Reading {
	type answer struct {
		matched bool
		code    int
	}
	return withContext(func(la objc.ID) Reading {
		answered := make(chan answer, 1)
		reply := objc.NewBlock(func(_ objc.Block, matched bool, failure objc.ID) {
			answered <- answer{matched && failure == 0, objc.Send[int](failure, sel("code"))}
		})
		defer reply.Release()
		la.Send(sel("setLocalizedFallbackTitle:"), text("")) // hides "Use Password"
		// An empty reason raises an exception.
		reason := text(cmp.Or(action.Visible(prompt), "approve a request"))
		la.Send(sel("evaluatePolicy:localizedReason:reply:"), biometricsOnly, reason, reply)
		select {
		case a := <-answered:
			if a.matched {
				return Reading{State: Matched}
			}
			return fromLAError(a.code, lidClosed)
		case <-ctx.Done():
			la.Send(sel("invalidate"))
			<-answered
			return Reading{State: CancelledByApp}
		}
	})
}

func lidClosed() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "/usr/sbin/ioreg", "-r", "-k", "AppleClamshellState", "-d", "1").Output()
	return clamshellClosed.Match(out)
}

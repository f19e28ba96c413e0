package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

type test struct {
	name, shows string
	run         func(*Desk, context.Context) error
}

var tests = []test{
	{"deny, then approve", "The denied request never ran, and the approved one ran once.", (*Desk).denyThenApprove},
	{"no sensor within reach", "No touch was invited, a click still worked, and it did not stand in for a finger.", (*Desk).outOfReach},
	{"the sensor goes while a card is open", "That counted as missing hardware, and not as a failed scan.", (*Desk).unplugged},
	{"lockout", "Scans stopped, nothing was queued, and restoring the sensor approved nothing.", (*Desk).lockout},
	{"expiry", "The expired request never ran, and the changed one took a new id and a new decision.", (*Desk).expiry},
}

const bringSensor = "Open the lid or connect the reader, then press Enter."

// neverRefused are the events that would blame the person for their hardware.
var neverRefused = []audit.Event{audit.BiometricFailed, audit.RequestDenied}

func (d *Desk) denyThenApprove(ctx context.Context) error {
	sensor, err := d.sensor(ctx)
	if err != nil {
		return err
	}
	confirm := action.Biometric
	if !sensor.Ready {
		confirm = action.Click
	}
	first := d.ask(ctx, confirm, "first")
	first.want = []audit.Event{audit.RequestDenied}
	if err := d.Person.Await(ctx, "Card "+first.id+" is open. Enter denies it."); err != nil {
		return err
	}
	if _, err := client.Do(ctx, d.Gateway, wire.Deny, wire.Named{Name: first.id}); err != nil {
		return err
	}
	if err := first.ends(action.Denied); err != nil {
		return err
	}
	second := d.ask(ctx, confirm, "first")
	if confirm == action.Click {
		return d.click(ctx, second)
	}
	if scanned, err := d.scan(ctx, second, "The agent asks again. Touch the sensor to approve."); err != nil {
		return err
	} else if !scanned.Approved {
		return errors.New(scanned.Message)
	}
	return second.ends(action.Completed)
}

func (d *Desk) outOfReach(ctx context.Context) error {
	if err := d.arrange(ctx, false, "Close the lid, using a screen and a keyboard with no sensor, or unplug the reader. Then press Enter."); err != nil {
		return err
	}
	finger := d.ask(ctx, action.Biometric, "needs a finger")
	finger.shun = neverRefused
	if err := finger.ends(action.PathUnavailable); err != nil {
		return err
	}
	d.Person.Tell("A request that needs a finger was told: " + finger.result.Recovery)
	return d.click(ctx, d.ask(ctx, action.Click, "needs a click"))
}

func (d *Desk) unplugged(ctx context.Context) error {
	if err := d.arrange(ctx, true, bringSensor); err != nil {
		return err
	}
	r := d.ask(ctx, action.Biometric, "pending")
	r.want, r.shun = []audit.Event{audit.BiometricUnavailable}, neverRefused
	if _, err := d.card(ctx, r); err != nil {
		return err
	}
	if err := d.arrange(ctx, false, "Card "+r.id+" is open. Unplug or switch off the reader, or close the lid. Then press Enter."); err != nil {
		return err
	}
	return r.ends(action.PathUnavailable)
}

func (d *Desk) lockout(ctx context.Context) error {
	slots, err := client.Do(ctx, d.Gateway, wire.Slots, wire.None{})
	if err != nil {
		return err
	} else if !slices.ContainsFunc(slots, func(s wire.Slot) bool { return !s.Biometric }) {
		return fmt.Errorf("%w: every slot is biometric, so a lockout would lock the vault", ErrSkipped)
	}
	if err := d.arrange(ctx, true, bringSensor); err != nil {
		return err
	}
	if err := d.Person.Await(ctx, "This locks the sensor out for a moment, which also ends any real card that needs a finger. Enter starts."); err != nil {
		return err
	}
	r := d.ask(ctx, action.Biometric, "locked out")
	r.want, r.shun = []audit.Event{audit.BiometricLockout}, []audit.Event{audit.RequestDenied}
	if scanned, err := d.scan(ctx, r, "Touch the sensor with a finger that is NOT enrolled, until scans stop."); err != nil {
		return err
	} else if scanned.Approved {
		return errors.New("a finger was recognised: if it is one that you enrolled, run the test again with another")
	}
	if sensor, err := d.sensor(ctx); err != nil || !sensor.LockedOut {
		return errors.Join(errors.New("the scans ended, but not in a lockout"), err)
	}
	failure := errors.Join(r.ends(action.PathUnavailable), d.ask(ctx, action.Biometric, "during the lockout").ends(action.PathUnavailable))
	if _, err := client.Do(ctx, d.Gateway, wire.RestoreSensor, wire.FreshProof{Passphrase: d.Passphrase}); err != nil {
		return err
	}
	if err := d.arrange(ctx, true, "Restore the sensor, then press Enter."); failure == nil {
		return err
	}
	return failure
}

func (d *Desk) expiry(ctx context.Context) error {
	first := d.ask(ctx, action.Click, `{"branch": "main"}`)
	first.want, first.shun = []audit.Event{audit.RequestExpired}, neverRefused
	card, err := d.card(ctx, first)
	if err != nil {
		return err
	}
	d.Person.Tell(fmt.Sprintf("Leave card %s alone. It expires in %s.", first.id, time.Until(card.ExpiresAt).Round(time.Second)))
	if err := first.ends(action.Expired); err != nil {
		return err
	}
	return d.click(ctx, d.ask(ctx, action.Click, `{"branch": "release"}`))
}

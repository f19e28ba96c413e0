package state

import (
	"slices"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
)

// Slots can be read while the vault is locked.
func (snap Snapshot) Slots() (slots []vault.Slot) {
	for _, slot := range store.Hints[vault.Slot](store.Slots, snap.State) {
		slots = append(slots, slot)
	}
	return slots
}

// OnlyBiometricSlots reports whether nothing but a fingerprint opens the vault.
func (snap Snapshot) OnlyBiometricSlots() bool {
	slots := snap.Slots()
	return len(slots) > 0 && !slices.ContainsFunc(slots, func(s vault.Slot) bool { return !s.Biometric })
}

// NoWayToUnlock reports whether the only way to open the vault is a sensor that is locked
// out.
func (snap Snapshot) NoWayToUnlock() bool {
	return snap.Node.Sensor.Status().LockedOut && snap.OnlyBiometricSlots()
}

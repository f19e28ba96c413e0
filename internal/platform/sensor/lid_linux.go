package sensor

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/godbus/dbus/v5"
)

const usbDevices = "/sys/bus/usb/devices"

func lidClosed(ctx context.Context, bus *dbus.Conn) bool {
	var closed bool
	logind := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1")
	err := call(ctx, logind, busName+".Properties.Get", "org.freedesktop.login1.Manager", "LidClosed").Store(&closed)
	return err == nil && closed
}

// mayBeExternal reports whether anything plugged in could be a fingerprint
// reader. fprintd does not say where its readers are, but each is a USB
// interface of the vendor's own class that no kernel driver has taken.
func mayBeExternal(usb fs.FS) bool {
	attribute := func(dir, name string) string {
		value, _ := fs.ReadFile(usb, path.Join(dir, name))
		return strings.TrimSpace(string(value))
	}
	interfaces, _ := fs.Glob(usb, "*:*")
	for _, name := range interfaces {
		device, _, _ := strings.Cut(name, ":")
		driver, err := fs.ReadLink(usb, name+"/driver")
		free := err != nil || path.Base(driver) == "usbfs"
		if free && attribute(name, "bInterfaceClass") == "ff" && attribute(device, "removable") != "fixed" {
			return true
		}
	}
	return false
}

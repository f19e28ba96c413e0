package wire

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// Origin reads a served gateway's address, and spells it as a browser would.
func Origin(address string) (*url.URL, error) {
	address = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), "/")
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || address != "https://"+u.Host {
		return nil, errors.New("a gateway's address is https, with a host name and no path, as in https://yett.example.com")
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return nil, errors.New("the port in the gateway's address is not between 1 and 65535")
		}
		u.Host = strings.TrimSuffix(u.Host, u.Port()) + strconv.FormatUint(port, 10)
	}
	u.Host = strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), ":")
	return u, nil
}

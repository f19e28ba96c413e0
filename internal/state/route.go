package state

import (
	"encoding/json"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
)

// A Route is a notify.Route with its secrets sealed. Make one with SealRoute.
type Route struct {
	Kind notify.Kind                      `json:"kind"`
	URL  secret.Sealed[credential.Secret] `json:"url"`
	Key  secret.Sealed[credential.Secret] `json:"key"`
	name string
}

// SealRoute hides all of r but its kind and host.
func SealRoute(r notify.Route) *Route {
	return &Route{Kind: r.Kind, URL: secret.Seal(r.URL), Key: secret.Seal(r.Key), name: r.String()}
}

// String gives the route's kind and host.
func (r *Route) String() string { return r.name }

// UnmarshalJSON seals a stored route as it is read.
func (r *Route) UnmarshalJSON(data []byte) error {
	var route notify.Route
	err := json.Unmarshal(data, &route)
	*r = *SealRoute(route)
	return err
}

// open is for the Notifier alone.
func (r *Route) open() notify.Route {
	url, _ := secret.ForNotification(r.URL).Reveal() // SealRoute has sealed both.
	key, _ := secret.ForNotification(r.Key).Reveal()
	return notify.Route{Kind: r.Kind, URL: url, Key: key}
}

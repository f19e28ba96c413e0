package console_test

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func (r *rig) credential(name string) credential.Credential {
	all := gatewaytest.Must(r.t, r.Admin, wire.ListCredentials, wire.None{})
	return all[slices.IndexFunc(all, func(c wire.Credential) bool { return c.Name == name })].Credential
}

func fillIn(tab *consoletest.Tab, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		tab.Fill(pair[0], pair[1])
	}
}

const accept = "I have read this, and want to go on"

func TestCredentialsAreAddedAndEdited(t *testing.T) {
	t.Parallel()
	server, db := testenv.SSHD(t), testenv.SharedPostgres(t).NewAccount(t, "")
	account, err := credential.ParseSSHHost(server.Account)
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	tab := r.signedIn("")
	tab.Go("credentials")

	// An SSH key is stored only once its server's key has been confirmed.
	tab.Press("Add a credential")
	fillIn(tab, "Kind", "ssh", "Name", "web", "Host", account.Host, "User", account.User, "Port", strconv.Itoa(account.Port))
	tab.Press("Make a new key inside the vault")
	tab.Press("Add")
	if look(t, tab, "add-ssh-key", "shows the ssh-ed25519 key SHA256:"); r.holds("web") {
		t.Error("the key was stored before its server was confirmed")
	}
	tab.Press(accept)
	tab.Press("Add")
	tab.See("authorized_keys")
	if web := r.credential("web").SSH; tab.Text(".once") != web.PublicKey || len(web.HostKeys) != 1 {
		t.Errorf("the page shows %s for %+v", tab.Text(".once"), web)
	}
	tab.Press("Done")

	db.Exec(t, "ALTER USER "+db.User+" SUPERUSER")
	tab.Press("Add a credential")
	fillIn(tab, "Kind", "postgres", "Name", "shop", "Database URL", db.URL, "Password", db.Password)
	tab.Press("Add")
	tab.See("is a superuser")
	tab.Press(accept)
	tab.Press("Add")
	tab.See("shop is in the vault.", db.URL)

	tab.Press("Add a credential")
	fillIn(tab, "Kind", "provider stripe", "Token", secret)
	tab.Press("Add")
	tab.See("stripe is in the vault.", "https://api.stripe.com")

	// An edit changes what was changed, and nothing else.
	for _, name := range []string{"web", "shop", "stripe", "api"} {
		want := r.credential(name)
		tab.Press("Edit: " + name)
		fillIn(tab, "Approve with", "passkey")
		look(t, tab, "edit-"+name, "Its secret stays")
		tab.Press("Save")
		tab.See(name + " is saved.")
		if want.Confirm, want.Version = action.Passkey, want.Version+1; !reflect.DeepEqual(r.credential(name), want) {
			t.Errorf("%+v became %+v", want, r.credential(name))
		}
	}
}

func TestEveryKindHasAForm(t *testing.T) {
	t.Parallel()
	forms := gatewaytest.Must(t, gatewaytest.Start(t).Admin, wire.CredentialForms, wire.None{})
	for _, d := range channel.Registered() {
		for _, kind := range d.Kinds {
			if !slices.ContainsFunc(forms, func(f wire.CredentialForm) bool { return f.Preset.Kind == kind }) {
				t.Errorf("the channel %s declares no form for the kind %s", d.Name, kind)
			}
		}
	}
}

func TestAWantedCredentialCoversTheAgentsNextCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	for url, want := range map[string]string{"https://api.example.com/v1/orders/17?page=2": "example.com", "https://api.stripe.com/v1/charges": "stripe"} {
		asked := client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.Provide, Target: url}, Purpose: "to read an order"}}
		call := r.send(asked)
		tab.Go("inbox")
		tab.PressIn(consoletest.Card(call.ID), "Add the credential")
		tab.See("An agent chose this address")
		tab.Fill("Token", secret)
		tab.Press("Add")
		r.want(call, action.Completed, "")
		if got := r.credential(want); !slices.Contains(got.URLs, "https://api."+strings.TrimSuffix(want, ".com")+".com") {
			t.Errorf("for %s, %s is bound to %v", url, want, got.URLs)
		}
	}
}

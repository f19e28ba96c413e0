package httpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"example.com/yett/internal/rules/credential"
)

// execCredential is what a kubeconfig's plugin is told, and what it answers.
type execCredential struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Interactive bool         `json:"interactive"`
		Cluster     *execCluster `json:"cluster,omitempty"`
	} `json:"spec"`
	Status struct {
		Token       string    `json:"token"`
		Certificate string    `json:"clientCertificateData"`
		Key         string    `json:"clientKeyData"`
		Expiry      time.Time `json:"expirationTimestamp"`
	} `json:"status,omitzero"`
}

type execCluster struct {
	Server string `json:"server"`
	CA     []byte `json:"certificate-authority-data,omitempty"`
}

// runPlugin gets a token from a credential's plugin. If the plugin gives a client
// certificate, that follows the token, as in a Secret.
func runPlugin(ctx context.Context, c credential.Credential, secret credential.Secret) (*oauth2.Token, error) {
	request := execCredential{APIVersion: c.Plugin.APIVersion, Kind: "ExecCredential"}
	if c.Plugin.ClusterInfo {
		request.Spec.Cluster = &execCluster{c.URLs[0], []byte(c.CA)}
	}
	info, _ := json.Marshal(request) // It is plain data.
	flags, env := secret.PluginSettings()

	ctx, cancel := context.WithTimeout(ctx, RefreshTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Plugin.Command[0], slices.Concat(c.Plugin.Command[1:], flags)...)
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "YETT_") })
	cmd.Env = slices.Concat(own, c.Plugin.Env, env, []string{"KUBERNETES_EXEC_INFO=" + string(info)})
	var out cappedBuffer
	// What it says on failing may hold secrets that the mask does not know, so that is dropped.
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = "/", &out, time.Second
	name := filepath.Base(c.Plugin.Command[0])
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("the plugin %s failed (%w): the user may have to sign in to it again, outside `yett run`", name, err)
	}

	var answer execCredential
	err := json.Unmarshal(out.content.Bytes(), &answer)
	got := credential.Secret(answer.Status.Token)
	if answer.Status.Certificate != "" {
		got = got.WithCertificate(credential.Secret(answer.Status.Certificate + "\n" + answer.Status.Key))
	}
	if err != nil || len(got) < credential.MinSecret {
		return nil, fmt.Errorf("the plugin %s printed no ExecCredential with a token or certificate", name)
	}
	return &oauth2.Token{AccessToken: string(got), Expiry: answer.Status.Expiry}, nil
}

// A cappedBuffer fails once it holds more than any secret could need.
type cappedBuffer struct{ content bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.content.Len()+len(p) > 2*credential.MaxSecret {
		return 0, io.ErrShortBuffer
	}
	return b.content.Write(p)
}

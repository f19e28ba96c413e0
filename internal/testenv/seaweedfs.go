package testenv

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// An S3Server is a real S3-compatible store that checks signatures.
type S3Server struct {
	URL                    string
	AccessKeyID, SecretKey string
}

// SeaweedFS starts an S3Server with no buckets. It listens on loopback only, and
// sends no telemetry. Its first large upload waits until it has run for 15 seconds.
func SeaweedFS(t testing.TB) *S3Server {
	t.Helper()
	weed, dir := Program(t, "weed", "SeaweedFS"), ShortDir(t)
	s := &S3Server{AccessKeyID: "AKIAYETTTEST", SecretKey: "test/secret+key/for/seaweedfs"}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s.AccessKeyID, s.SecretKey)
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
		"-s3.config=" + writeFile(t, dir, "s3.json", identities),
	}
	addrs := map[string]string{}
	for _, flag := range []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"} {
		addrs[flag] = FreeAddr(t)
		_, port, _ := net.SplitHostPort(addrs[flag])
		args = append(args, "-"+flag+"="+port)
		if server, ok := strings.CutSuffix(flag, ".port.grpc"); ok { // no flag moves these sockets
			t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + server + "-grpc-" + port + ".sock") })
		}
	}
	cmd := exec.Command(weed, args...)
	cmd.Dir = dir
	Serve(t, cmd, addrs["s3.port"])
	// The S3 port may open before there is anywhere to keep an object.
	Eventually(t, "SeaweedFS's volume server to join", func() bool {
		answer, err := http.Get("http://" + addrs["master.port"] + "/dir/status")
		if err != nil {
			return false
		}
		defer answer.Body.Close()
		topology, _ := io.ReadAll(answer.Body)
		return strings.Contains(string(topology), addrs["volume.port"])
	})
	s.URL = "http://" + addrs["s3.port"]
	return s
}

package testenv

import (
	"fmt"
	"os/exec"
	"testing"
)

// nginxFrame keeps every file in the prefix directory. With no master there is
// one process, which stays the test's user and leaves no worker behind.
const nginxFrame = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr warn;
events { worker_connections 4096; }
http {
access_log off;
client_body_temp_path body;
proxy_temp_path proxy;
fastcgi_temp_path fastcgi;
uwsgi_temp_path uwsgi;
scgi_temp_path scgi;
%s
}
`

// Nginx runs a real nginx until the test ends, and returns its error log.
// Blocks is the inside of the http block, and must listen on addr. A server
// block that says `listen ADDR ssl` gets ca's certificate; ca may be nil.
func Nginx(t testing.TB, addr string, ca *CA, blocks string) *Output {
	t.Helper()
	nginx, dir := Program(t, "nginx", "nginx"), t.TempDir()
	if ca != nil {
		blocks = fmt.Sprintf("ssl_certificate %q;\nssl_certificate_key %q;\n%s", ca.CertFile, ca.KeyFile, blocks)
	}
	args := []string{"-e", "stderr", "-p", dir, "-c", writeFile(t, dir, "nginx.conf", fmt.Sprintf(nginxFrame, blocks))}
	if out, err := exec.Command(nginx, append(args, "-t")...).CombinedOutput(); err != nil {
		t.Fatalf("nginx refuses its configuration: %v\n%s", err, out)
	}
	return Serve(t, exec.Command(nginx, args...), addr)
}

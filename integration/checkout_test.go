package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

func (w *world) run(dir, program string, args ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", cmd, err, stderr.String())
	}
	return string(out)
}

func (w *world) read(path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	w.must(err)
	return string(data)
}

// serveSSH starts OpenSSH's server, and returns the repository's URL and the key that opens it.
func (w *world) serveSSH() (url, privateKey string) {
	dir, address := w.TempDir(), net.JoinHostPort(w.cluster.NodeIP, w.freePort())
	for _, key := range []string{"host", "user"} {
		w.run(dir, w.tool(tool.SSHKeygen), "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	for name, content := range map[string]string{
		"passwd": "git:x:0:0::/:/bin/sh\nsshd:x:65534:65534::/:/bin/false\n",
		"sshd_config": fmt.Sprintf("ListenAddress %s\nHostKey %s/host\nAuthorizedKeysFile %[2]s/user.pub\n"+
			"StrictModes no\nPidFile none\nSetEnv PATH=%s\n",
			address, dir, os.Getenv("PATH")),
	} {
		w.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	// sshd needs accounts and a directory to confine itself to, which only it gets to see.
	const script = `mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /var && mkdir /var/empty && ` +
		`exec "$0" -D -e -f "$PWD/sshd_config"`
	sshd := exec.CommandContext(w.Context(), "unshare", "--mount", "sh", "-c", script, w.tool(tool.SSHD))
	var log output
	sshd.Dir, sshd.Stderr = dir, &log
	w.must(sshd.Start())
	w.Cleanup(func() {
		_ = sshd.Wait() // it was killed
		if w.Failed() {
			w.Logf("sshd's log:\n%s", log.String())
		}
	})
	w.eventually("sshd listens", func() bool { return strings.Contains(log.String(), "Server listening") })
	return "ssh://git@" + address + w.repoDir, w.read(dir, "user")
}

func TestCheckoutOverSSH(t *testing.T) {
	w := newWorld(t)
	repo, key := w.serveSSH()
	w.createSecret("git-ssh", map[string]string{"SSH_PRIVATE_ED25519_KEY": key})
	w.start("")
	const withKey = "gitEnvFrom: [{secretRef: {name: git-ssh}}]\n"
	step := func(settings string) string {
		return w.queue(standin.JobSpec{Repo: repo, Command: "cat hello.txt; stat -c owner-%u hello.txt", Plugins: w.plugins(settings)})
	}
	asRoot, asOther := step(withKey), step(withKey+"podSpecPatch: {securityContext: {runAsUser: 4321}}")
	w.passes(asRoot, greeting, "owner-0")
	w.passes(asOther, greeting, "owner-4321")
}

func TestHTTPCredentialsMirrorsAndHooks(t *testing.T) {
	w := newWorld(t)
	w.git.Username, w.git.Password = "ci", "hunter2"
	w.createSecret("git-http", map[string]string{".git-credentials": strings.Replace(w.url, "//", "//ci:hunter2@", 1) + "\n"})
	_, err := w.k8s.CoreV1().ConfigMaps(w.namespace).Create(w.Context(), &corev1.ConfigMap{
		Name: "hooks",
		Data: map[string]string{"pre-command": "#!/bin/sh\necho hook-$((1+1))\n", "post-checkout": "#!/bin/sh\necho hook-$((1+2))\n"},
	}, metav1.CreateOptions{})
	w.must(err)
	mirrors := t.TempDir()
	w.start(`
default-checkout-params:
  gitCredentialsSecret: {secretName: git-http}
  gitMirrors: {volume: {name: mirrors, hostPath: {path: ` + mirrors + `}}}
agent-config:
  hooksVolume: {name: hooks, configMap: {name: hooks, defaultMode: 0755, items: [{key: pre-command, path: pre-command}]}}
  additional-hooks:
  - {path: /more, volume: {name: more, configMap: {name: hooks, defaultMode: 0755, items: [{key: post-checkout, path: post-checkout}]}}}`)

	const command = "cat .git/objects/info/alternates; git --no-pager log -p --no-color"
	job := w.passes(w.step(command, ""), "/buildkite/git-mirrors/", "+"+greeting, "hook-2", "hook-3")
	if strings.Contains(page(job), "hunter2") {
		t.Error("the password is on the build page")
	}
	if made, _ := filepath.Glob(filepath.Join(mirrors, "*", "HEAD")); len(made) != 1 {
		t.Errorf("mirrors: %v", made)
	}
}

// getAgentBinary returns the path of the agent that pods run. Tests sign with it, since v3 cannot verify a signature of v4.
func (w *world) getAgentBinary() string { return cmp.Or(os.Getenv(image.AgentEnv), w.tool(tool.Agent)) }

func TestSignedPipeline(t *testing.T) {
	w := newWorld(t)
	dir, agent := t.TempDir(), w.getAgentBinary()
	w.run(dir, agent, "tool", "keygen", "--key-id", "ci", "--private-jwks-file", "private", "--public-jwks-file", "public")
	w.createSecret("keys", map[string]string{"private": w.read(dir, "private"), "public": w.read(dir, "public")})
	w.start(`
agent-config:
  signing-jwks-file: private
  signingJWKSVolume: {name: signing, secret: {secretName: keys}}
  verification-jwks-file: public
  verificationJWKSVolume: {name: verification, secret: {secretName: keys}}`)

	// The command shows that an upload from the pod is signed in turn.
	const command = "echo 'steps: [{command: x}]' | buildkite-agent pipeline upload --dry-run"
	const settings = `{"metadata": {"labels": {"a": "b"}}}`
	pipeline := fmt.Appendf(nil, "steps: [{command: %q, plugins: [{kubernetes: %s}]}]", command, settings)
	w.must(os.WriteFile(filepath.Join(dir, "pipeline.yml"), pipeline, 0o600))
	var signed struct{ Steps []json.RawMessage }
	output := w.run(dir, agent, "tool", "sign", "--jwks-file", "private", "--repo", w.url+"/repo.git", "pipeline.yml")
	w.must(yaml.Unmarshal([]byte(output), &signed))

	genuine := w.queue(standin.JobSpec{Command: command, Plugins: w.plugins(settings), Step: signed.Steps[0]})
	tampered := w.queue(standin.JobSpec{Command: command, Plugins: w.plugins(`{"metadata": {"labels": {"a": "c"}}}`), Step: signed.Steps[0]})
	w.passes(genuine, "signed_fields")
	if job := w.endsWith(tampered, -1); job.SignalReason != "signature_rejected" {
		t.Errorf("the tampered job ended with reason %q", job.SignalReason)
	}
	w.eventually("the refused job's pod ends", func() bool {
		pods := w.podsOf(tampered)
		return len(pods) == 0 || pods[0].Status.Phase == corev1.PodFailed
	})
}

//go:build extended

package integration

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	checkoutRoot = ".."
	stamp        = "v0.9.8"
)

// TestShipping runs make dist first, which also compiles what the other builds need.
func TestShipping(t *testing.T) {
	w := newWorld(t)
	dist := t.TempDir()
	w.run(checkoutRoot, "make", "dist", "DIST="+dist, "VERSION="+stamp, "PLATFORMS=linux/"+runtime.GOARCH)

	for name, test := range map[string]func(*world){
		"archive": func(w *world) {
			w.run(dist, "tar", "-xzf", fmt.Sprintf("slipway-%s-linux-%s.tar.gz", stamp, runtime.GOARCH))
			w.binaryRunsAJob(filepath.Join(dist, "slipway"))
		},
		"go install": func(w *world) { w.binaryRunsAJob(w.goInstall()) },
		"image and packaged chart": func(w *world) {
			w.helm("install", filepath.Join(dist, "slipway-"+stamp[1:]+".tgz"), w.account(), "--set=image="+w.buildImage())
			w.awaitController("version=" + stamp)
			w.passes(w.step("cat hello.txt", ""), greeting)
		},
	} {
		t.Run(name, func(t *testing.T) { test(newWorld(t)) })
	}
}

// binaryRunsAJob runs a binary as the controller, away from the checkout.
func (w *world) binaryRunsAJob(binary string) {
	dir := w.TempDir()
	if got := strings.TrimSpace(w.run(dir, binary, "version")); got != stamp {
		w.Errorf("version %q, want %q", got, stamp)
	}
	program, err := elf.Open(binary)
	w.must(err)
	defer program.Close()
	if program.Section(".interp") != nil {
		w.Error("the binary is not static")
	}

	w.must(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("agent-config: {endpoint: "+w.url+"/v3}"), 0o600))
	cmd := exec.CommandContext(w.Context(), binary, "--config=config.yaml", "--namespace="+w.namespace)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"KUBECONFIG=" + w.cluster.Kubeconfig}, w.Output(), w.Output()
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() }) // it is killed as the test ends
	w.passes(w.step("cat hello.txt", ""), greeting)
}

// goInstall installs a tagged copy of the checkout by its module path, through git.
func (w *world) goInstall() string {
	const module = "github.com/slipway-ci/slipway"
	origin, dir := w.TempDir(), w.TempDir()
	files := map[string]string{}
	for path := range strings.Lines(w.run(checkoutRoot, "git", "ls-files", "--cached", "--others", "--exclude-standard")) {
		path = strings.TrimSpace(path)
		if content, err := os.ReadFile(filepath.Join(checkoutRoot, path)); !os.IsNotExist(err) {
			w.must(err)
			files[path] = string(content)
		}
	}
	_, err := gitserver.Create(w.Context(), origin, files)
	w.must(err)
	w.run(origin, "git", "update-ref", "refs/tags/"+stamp, "HEAD")

	// A module cache of its own keeps the made-up version out of the machine's.
	w.run(dir, "env", "GOBIN="+dir, "GOMODCACHE="+dir+"/modules", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://"+w.goEnv("GOMODCACHE")+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"go", "install", module+"/cmd/slipway@"+stamp)
	return filepath.Join(dir, "slipway")
}

// buildImage builds the Dockerfile and pushes the result. It builds on the
// sandbox's BusyBox, with this machine's Go and its caches mounted.
func (w *world) buildImage() string {
	dir := w.TempDir()
	const certificates = "stands for the public CAs\n"
	for name, content := range map[string]string{
		"policy.json":         `{"default": [{"type": "insecureAcceptAnything"}]}`,
		"containers.conf":     fmt.Sprintf("[engine]\nhelper_binaries_dir = [%q]\n", filepath.Dir(w.tool(tool.Netavark))),
		"ca-certificates.crt": certificates,
		"Dockerfile": "FROM " + kube.RegistryAddress + "/docker.io/library/busybox:1.36\n" +
			"COPY ca-certificates.crt /etc/ssl/certs/\nENV PATH=/goroot/bin:/bin GOMODCACHE=/modules GOCACHE=/cache GOPROXY=off\n",
	} {
		w.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	buildah := func(args ...string) string {
		return strings.TrimSpace(w.run(checkoutRoot, "env", append([]string{"CONTAINERS_CONF=" + dir + "/containers.conf",
			w.tool(tool.Buildah), "--root", dir + "/storage", "--runroot", dir + "/run", "--storage-driver=vfs"}, args...)...))
	}
	policy, name := "--signature-policy="+dir+"/policy.json", "example.com/"+w.namespace+"/slipway:built"

	buildah("build", policy, "--isolation=chroot", "--tls-verify=false", "--tag=localhost/golang", dir)
	buildah("build", policy, "--isolation=chroot", "--tag="+name, "--build-arg=BUILD_IMAGE=localhost/golang", "--build-arg=VERSION="+stamp,
		"--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096", // buildah's own are more than a container may grant
		"--volume="+w.goEnv("GOROOT")+":/goroot:ro", "--volume="+w.goEnv("GOMODCACHE")+":/modules", "--volume="+w.goEnv("GOCACHE")+":/cache", ".")
	buildah("push", policy, "--tls-verify=false", name, kube.RegistryAddress+"/"+name)

	root := buildah("mount", buildah("from", policy, name))
	if got := w.read(root, "etc/ssl/certs/ca-certificates.crt"); got != certificates {
		w.Errorf("the image's CA certificates are %q, want those of the build image", got)
	}
	return name
}

func (w *world) goEnv(name string) string {
	return strings.TrimSpace(w.run(checkoutRoot, "go", "env", name))
}

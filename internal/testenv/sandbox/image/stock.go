package image

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// The images that every sandbox has.
const (
	Agent   = "ghcr.io/buildkite/agent:" + tool.AgentVersion
	BusyBox = "docker.io/library/busybox:1.36"
	Pause   = "registry.k8s.io/pause:3.10"
)

// AgentEnv names the variable that puts any agent binary in the Agent image, in place of the pinned one.
const AgentEnv = "SLIPWAY_SANDBOX_AGENT"

var (
	//go:embed agent/entrypoint.sh
	agentEntrypoint string
	//go:embed agent/ssh-env-config.sh
	sshEnvConfig string
	//go:embed agent/buildkite-agent.cfg
	agentConfig string

	directory = File{Mode: fs.ModeDir}
	tmpDir    = File{Mode: fs.ModeDir | fs.ModeSticky | 0o777}
)

// A Named is an image and the name to push it under.
type Named struct {
	Name string
	Spec Spec
}

// Stock describes the images that every sandbox has, bases first. It installs
// the programs that they are made of.
func Stock(ctx context.Context) ([]Named, error) {
	busybox, pause, agent := newTree(ctx), newTree(ctx), newTree(ctx)
	busybox.addBusyBox()
	pause.addTool("/pause", tool.TiniStatic)
	agent.addAgent()
	agent.addGit()
	agent.addCertificates()
	for _, t := range []*tree{busybox, pause, agent} {
		if t.err != nil {
			return nil, fmt.Errorf("assembling images: %w", t.err)
		}
	}
	return []Named{
		{BusyBox, Spec{
			Files: busybox.files,
			Cmd:   []string{"sh"},
			Env:   []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		}},
		{"busybox:latest", Spec{Base: BusyBox}},
		{Pause, Spec{Base: BusyBox, Files: pause.files, Entrypoint: []string{"/pause", "--", "sleep", "inf"}}},
		{Agent, Spec{
			Base:       BusyBox,
			Files:      agent.files,
			Entrypoint: []string{"buildkite-agent-entrypoint"},
			Cmd:        []string{"start"},
			Env:        []string{"BUILDKITE_AGENT_CONFIG=/buildkite/buildkite-agent.cfg"},
			Volumes:    []string{"/buildkite"},
		}},
	}, nil
}

func (t *tree) addBusyBox() {
	busybox := t.addTool("/bin/busybox", tool.BusyBox)
	for applet := range strings.FieldsSeq(t.output(busybox, "--list")) {
		if applet != "busybox" {
			t.files["/bin/"+applet] = File{Link: "busybox"}
		}
	}
	t.files["/usr/bin/env"] = File{Link: "/bin/busybox"}
	t.files["/etc/passwd"] = File{Mode: 0o644, Content: "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"}
	t.files["/etc/group"] = File{Mode: 0o644, Content: "root:x:0:\nnobody:x:65534:\n"}
	t.files["/etc/nsswitch.conf"] = File{Mode: 0o644, Content: "passwd: files\ngroup: files\nhosts: files dns\n"}
	t.files["/root"] = File{Mode: fs.ModeDir | 0o700}
	t.files["/home"] = directory
	t.files["/tmp"] = tmpDir
}

// addAgent follows the layout of the official image's default, Alpine variant.
func (t *tree) addAgent() {
	if other := os.Getenv(AgentEnv); other != "" {
		t.addProgram("/usr/local/bin/buildkite-agent", other)
	} else {
		t.addTool("/usr/local/bin/buildkite-agent", tool.Agent)
	}
	t.addTool("/sbin/tini-static", tool.TiniStatic)
	t.addTool("/bin/bash", tool.Bash)
	for _, client := range []tool.Tool{tool.SSH, tool.SSHKeygen, tool.SSHKeyscan} {
		t.addTool("/usr/bin/"+client.Name, client)
	}
	t.files["/sbin/tini"] = File{Link: "tini-static"}
	t.files["/usr/local/bin/buildkite-agent-entrypoint"] = File{Content: agentEntrypoint}
	t.files["/usr/local/bin/ssh-env-config.sh"] = File{Content: sshEnvConfig}
	t.files["/buildkite/buildkite-agent.cfg"] = File{Mode: 0o644, Content: agentConfig}
	for _, dir := range []string{"builds", "hooks", "plugins"} {
		t.files["/buildkite/"+dir] = directory
	}
}

// addGit keeps git's helpers where this machine's git was built to look.
func (t *tree) addGit() {
	git := t.addTool("/usr/bin/git", tool.Git)
	helpers := t.output(git, "--exec-path")
	for _, program := range []string{"git-remote-http", "git-sh-i18n--envsubst"} {
		t.addProgram(path.Join(helpers, program), path.Join(helpers, program))
	}
	t.files[path.Join(helpers, "git-remote-https")] = File{Link: "git-remote-http"}
	for _, builtin := range []string{"git", "git-upload-pack", "git-receive-pack"} {
		t.files[path.Join(helpers, builtin)] = File{Link: "/usr/bin/git"}
	}
	for _, script := range []string{"git-submodule", "git-sh-setup", "git-sh-i18n"} {
		t.files[path.Join(helpers, script)] = File{Source: path.Join(helpers, script)}
	}
	for _, dir := range []string{"hooks", "info"} {
		t.files["/usr/share/git-core/templates/"+dir] = directory
	}
}

func (t *tree) addCertificates() {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	for _, source := range []string{bundle, "/etc/pki/tls/certs/ca-bundle.crt"} {
		if _, err := os.Stat(source); err == nil {
			t.files[bundle] = File{Mode: 0o644, Source: source}
			return
		}
	}
}

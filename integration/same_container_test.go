package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

const sameContainer = "checkout: {sameContainer: true}\n"

func TestHooksBehaveAsOnAMachineInTheSameContainer(t *testing.T) {
	w := newWorld(t)
	w.start(w.withHooks(map[string]string{
		"environment":   "#!/bin/sh\necho environment-$((1+1))\n",
		"post-checkout": "#!/bin/sh\nexport FROM_CHECKOUT=one\n",
		"pre-command":   "#!/bin/sh\nexport FROM_COMMAND=two\n",
		"pre-exit":      "#!/bin/sh\necho \"pre-exit has $FROM_CHECKOUT and $FROM_COMMAND\"\n",
	}))
	const command = `cat hello.txt; echo "the command has $FROM_CHECKOUT."; echo more >>hello.txt`
	same, apart := w.step(command, sameContainer), w.step(command, "")
	two := w.step(command, sameContainer+"podSpec: {containers: [{image: '"+image.Agent+"'}, "+
		"{image: 'busybox:1.36', securityContext: {runAsUser: 1000}}]}")
	noGit := w.step(command, sameContainer+"podSpec: {containers: [{image: 'busybox:1.36'}]}")

	job := w.passes(same, greeting, "the command has one.", "pre-exit has one and two")
	if n, containers := strings.Count(job.Log, "environment-2"), len(w.podsOf(same)[0].Spec.Containers); n != 1 || containers != 2 {
		t.Errorf("the environment hook ran %d times, in a pod of %d containers", n, containers)
	}
	w.passes(apart, "the command has .")
	w.passes(two, "the command has one.", "the command has .")
	w.endsWith(noGit, 127, "the image busybox:1.36 has no git")
}

func TestCredentialsAndMirrorsInTheSameContainer(t *testing.T) {
	w := newWorld(t)
	repo, key := w.serveSSH()
	w.git.Username, w.git.Password = "ci", "hunter2"
	w.createSecret("git-ssh", map[string]string{"SSH_PRIVATE_ED25519_KEY": key})
	w.createSecret("git-http", map[string]string{".git-credentials": strings.Replace(w.url, "//", "//ci:hunter2@", 1) + "\n"})
	mirrors := t.TempDir()
	config := func(isSame string) string {
		return "default-checkout-params: {sameContainer: " + isSame + ", gitCredentialsSecret: {secretName: git-http}, " +
			"envFrom: [{secretRef: {name: git-ssh}}], gitMirrors: {volume: {name: mirrors, hostPath: {path: " + mirrors + "}}}}"
	}
	mirrorsMade := func() int { made, _ := filepath.Glob(filepath.Join(mirrors, "*", "HEAD")); return len(made) }
	const command = "cat hello.txt; git fetch origin; stat -c owner-%u hello.txt; cat .git/objects/info/alternates || true"

	// A step that turns it on cannot write to the operator's mirrors.
	controller := w.start(config("false"))
	w.passes(w.step(command+"; ! touch /buildkite/git-mirrors/x", sameContainer), greeting)
	asOther := w.plugins(sameContainer + "podSpecPatch: {securityContext: {runAsUser: 4321}}")
	w.passes(w.queue(standin.JobSpec{Repo: repo, Command: command, Plugins: asOther}), "owner-4321")
	controller.stop()

	w.start(config("true"))
	w.passes(w.step(command, ""), greeting, "/buildkite/git-mirrors/")
	w.passes(w.queue(standin.JobSpec{Repo: repo, Command: command}), "owner-0")
	readOnly := w.plugins("podSpecPatch: {containers: [{name: container-0, securityContext: {readOnlyRootFilesystem: true}}]}")
	w.passes(w.queue(standin.JobSpec{Repo: repo, Command: "cat hello.txt", Plugins: readOnly}), greeting)
	w.passes(w.step("cat hello.txt", "checkout: {sameContainer: false}"), greeting)
	if mirrorsMade() != 2 {
		t.Errorf("there are %d mirrors", mirrorsMade())
	}
}

func TestCachesInTheSameContainer(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, "git: true"))
	step := standin.JobSpec{Pipeline: "app", Command: countIn("out", "/kept") + "cat hello.txt"}
	step.Plugins = w.plugins(sameContainer + "cache: [out, /kept]\npodSpecPatch: {securityContext: {runAsUser: 1000}}")
	w.inTurn(step, append(counted(2, 1), greeting)...)
	w.commit(map[string]string{"hello.txt": "a later commit\n"})
	w.lacks(page(w.inTurn(step, append(counted(2, 2), "a later commit")...)), downloadsObjects)

	// A job that never reaches its checkout leaves the cached paths and the mirror for the next.
	failing := step
	failing.Plugins = step.Plugins[:len(step.Plugins)-1] + `,{"file:///no/such/plugin":{}}]`
	if job := w.await(w.queue(failing), "is over", standin.Job.Over); job.Passed() {
		t.Fatal("it did not fail")
	}
	w.awaitReleased()
	w.lacks(page(w.inTurn(step, counted(2, 3)...)), downloadsObjects)
}

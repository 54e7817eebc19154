package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

func TestCacheKeepsEachKindOfPathForAnyUser(t *testing.T) {
	t.Parallel()
	const cache = "cache: {name: all, paths: [~/.cache/tool, /var/cache/tool, deps/modules]}\n"
	const otherUser = "podSpecPatch: {containers: [{name: container-0, securityContext: {runAsUser: 4321}}]}"
	for name, test := range map[string]struct {
		class, settings string
		isRestricted    bool
	}{
		"root":                      {class: directories},
		"commands as another user":  {class: disks, settings: otherUser},
		"restricted, on a disk":     {class: disks, isRestricted: true},
		"restricted, with no group": {class: directories, isRestricted: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			config := w.caches(test.class, "git: true")
			if test.isRestricted {
				w.enforcePodSecurity("restricted")
				config += "pod-spec-patch: {securityContext: {runAsUser: 4321, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}\n"
			}
			w.start(config)
			step := standin.JobSpec{
				Image: image.BusyBox, Plugins: w.plugins(cache + test.settings),
				Env: map[string]string{"BUILDKITE_AGENT_CACHE_PATHS": "hosted"},
				Command: countIn("~/.cache/tool", "/var/cache/tool", "deps/modules", "hosted") +
					"cat hello.txt; echo \"litter: [$(ls -d litter 2>/dev/null)]\"; mkdir litter; touch litter/file; echo spoilt >> hello.txt",
			}
			w.inTurn(step, append(counted(4, 1), `Cache "all": miss. It gets a new volume of 64Mi.`, greeting)...)
			w.commit(map[string]string{"new.txt": "a later commit\n"})
			step.Command += "\ncat new.txt"
			second := w.inTurn(step, append(counted(4, 2), `Cache "all": hit. Its volume is `, "a later commit", "litter: []")...)
			w.lacks(page(second), "\nspoilt")
			if claims := w.claims(); len(claims) != 1 {
				t.Errorf("%d claims, want 1", len(claims))
			}
		})
	}
}

// downloadsObjects is in the log of a clone that gets objects from its origin.
const downloadsObjects = "Receiving objects"

func TestUnchangedFilesKeepTheirMtimesForAnyUser(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"commands as another user": "podSpecPatch: {containers: [{name: container-0, securityContext: {runAsUser: 1000}}]}",
		"the pod as another user":  "podSpecPatch: {securityContext: {runAsUser: 1000}}",
		"in the same container":    "checkout: {sameContainer: true}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(w.caches(disks, ""))
			step := standin.JobSpec{Plugins: w.plugins("cache: [out, /var/cache/tool]\n" + settings)}
			step.Command = "touch -t 200102030405 hello.txt; mkdir out; chmod 700 /var/cache/tool; chmod -R a-w . || true"
			w.inTurn(step)
			step.Command = `date -r hello.txt +year=%Y; echo x >> hello.txt; stat -c mode=%a /var/cache/tool; ls -d out
echo "git=$(command -v git)"`
			w.inTurn(step, "hit", "year=2001", "mode=700", "git=/usr/bin/git")
		})
	}
}

func TestCachedPathCanBeDeletedAndRecreated(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, ""))
	for i, expected := range []string{"found []", "found [0]", "found [1]"} {
		command := fmt.Sprintf(`echo "found [$(cat ~/.venv/v)]"; rm -rf ~/.venv; mkdir ~/.venv; echo %d > ~/.venv/v`, i)
		w.inTurn(standin.JobSpec{Command: command, Plugins: w.plugins("cache: [~/.venv]")}, expected)
	}
}

func TestKeptCheckoutIsAsAFreshCloneWouldBe(t *testing.T) {
	w := newWorld(t)
	w.commit(map[string]string{"second.txt": ""})
	w.start(w.caches(directories, "git: true"))
	const report = `echo "commits=$(git rev-list --count HEAD) tags=[$(git tag)] remotes=[$(git remote)]" \
		"left=[$(ls .git | grep rebase)] beside=[$(ls -A ..)]"` + "\n"
	const asCloned = "commits=2 tags=[] remotes=[origin] left=[] beside=[buildkite]"
	step := func(command, settings string) standin.JobSpec {
		return standin.JobSpec{Command: report + command, Plugins: w.plugins("cache: [out]\n" + settings)}
	}
	w.inTurn(step("git tag v9; git remote add other x; mkdir .git/rebase-merge; touch ../.npmrc", ""), asCloned)
	w.lacks(page(w.inTurn(step("git fetch --depth=1 origin", ""), asCloned, "hit")), downloadsObjects)
	w.inTurn(step("", ""), asCloned, "hit")
	w.inTurn(step("", "checkout: {cloneFlags: --depth=1, fetchFlags: --depth=1}"), "commits=1", "hit")
	w.inTurn(step("", ""), asCloned, "hit")
}

func TestSidecarKeepsItsDirectory(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(disks, ""))
	step := standin.JobSpec{Command: "cat /workspace/report", Plugins: w.plugins(`
cache: {sidecars: {daemon: [/var/lib/daemon]}}
sidecars:
  - name: daemon
    image: busybox:1.36
    securityContext: {runAsUser: 1000}
    command: [sh, -c]
    args:
      - |
        trap exit TERM
        echo x >> /var/lib/daemon/runs
        echo "start $(wc -l < /var/lib/daemon/runs)" > /workspace/report
        sleep 999 & wait
    startupProbe: {exec: {command: [test, -s, /workspace/report]}, periodSeconds: 1, failureThreshold: 60}`)}
	w.inTurn(step, "start 1")
	w.inTurn(step, "start 2")
}

func TestSidecarOwnsItsCachedDirectory(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(disks, ""))
	database := w.pushImage("database", image.Spec{Base: image.BusyBox, User: "999"})
	step := standin.JobSpec{Command: "cat /workspace/report", Plugins: w.plugins(`
cache: {sidecars: {db: [/var/lib/db]}}
checkout: {skip: true}
sidecars:
  - name: db
    image: ` + database + `
    command: [sh, -ec]
    args:
      - |
        trap exit TERM
        chmod 700 /var/lib/db
        echo x >> /var/lib/db/runs
        echo "start $(wc -l < /var/lib/db/runs)" > /workspace/report
        sleep 999 & wait
    startupProbe: {exec: {command: [test, -s, /workspace/report]}, periodSeconds: 1, failureThreshold: 60}`)}
	w.inTurn(step, "start 1")
	w.inTurn(step, "start 2")
	step.PullRequestRepo = forkRepository // which gets no volume
	w.inTurn(step, "start 1")
}

func TestPoolsAreApartByPipelineAndTrust(t *testing.T) {
	w := newWorld(t)
	w.run(w.repoDir, "git", "branch", "feature")
	w.run(w.repoDir, "git", "branch", "release-1")
	w.run(w.repoDir, "git", "update-ref", "refs/pull/7/head", "HEAD")
	w.start(w.caches(directories, "git: true, trusted-branches: [release-*]"))
	step := func(pipeline, branch string) standin.JobSpec {
		return standin.JobSpec{Pipeline: pipeline, Branch: branch, Command: countIn("/kept"), Plugins: w.plugins("cache: [/kept]")}
	}
	main := w.inTurn(step("app", "main"), "path 0: 1 runs")

	fork := step("app", "main")
	fork.PullRequestRepo = "https://github.com/stranger/app.git"
	others := w.queueEach([]standin.JobSpec{step("app", "feature"), step("web", "main"), fork})
	for _, uuid := range others {
		w.passes(uuid, "path 0: 1 runs")
	}
	w.passes(others[2], "A pull request from a fork gets no volume.")
	if claim := w.claimOf(others[2]); claim != "" {
		t.Errorf("the fork has %s", claim)
	}
	w.inTurn(step("app", "release-1"), "path 0: 2 runs", "on branch main")

	byName := fmt.Sprintf("podSpecPatch: {volumes: [{name: loot, persistentVolumeClaim: {claimName: %s}}]}", w.claimOf(main.UUID))
	w.isRefused(w.step("true", byName), "is a cache's, and no step may name it")

	w.contains("the list", w.awaitAnswer([]string{"cache", "list", "-n", w.namespace}, "branches"), "app ", "web ", "trusted", "64Mi")
	w.awaitAnswer([]string{"cache", "clear", "-n", w.namespace, "--pipeline", "app", "--trust", "trusted"}, w.claimOf(main.UUID))
	w.awaitAnswer([]string{"cache", "list", w.claimOf(main.UUID), "-n", w.namespace}, "deleting")
	w.inTurn(step("app", "main"), "path 0: 1 runs")
	w.inTurn(step("web", "main"), "path 0: 2 runs")
}

func TestManagedMirrorIsEachPipelinesOwn(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, "git: true"))
	const command = "cat hello.txt; git fsck --no-dangling"
	step := standin.JobSpec{Pipeline: "app", Command: command}
	w.inTurn(step, "Git mirror: miss", greeting)
	w.commit(map[string]string{"hello.txt": "a later commit\n"})
	hit := w.inTurn(step, "Git mirror: hit", "a later commit")
	w.lacks(page(hit), downloadsObjects)
	mirrors, _ := filepath.Glob(filepath.Join(w.cluster.Dir, "volumes", directories, "*"+w.claimOf(hit.UUID), "objects", "*", "*.pack"))
	if len(mirrors) != 2 {
		t.Errorf("the mirror has the packs %q, expected one for each job's new objects", mirrors)
	}

	// Another pipeline names that repository, which by now wants a password.
	w.git.Username, w.git.Password = "ci", "hunter2"
	thief := w.queue(standin.JobSpec{Pipeline: "web", Command: command})
	w.shows(thief, "Git mirror: miss")
	w.lacks(page(w.shows(thief, "could not read Username")), "a later commit")
	if w.claimOf(thief) == w.claimOf(hit.UUID) {
		t.Error("two pipelines have one volume")
	}
}

func TestJobsAtOnceNeverShareAVolumeAcrossAKill(t *testing.T) {
	w := newWorld(t)
	config := w.caches(directories, "max-volumes: 2")
	p := w.start(config)
	hold, open := w.latch()
	command := countIn("/kept") + hold
	first := w.started(command, "cache: [/kept]")
	p.kill()
	w.start(config)
	second, third := w.started(command, "cache: [/kept]"), w.started(command, "cache: [/kept]")
	open()
	w.passes(first, "path 0: 1 runs")
	w.passes(second, "path 0: 1 runs", "It gets a new volume")
	w.passes(third, "path 0: 1 runs", "It has the 2 volumes that caches.max-volumes allows, and none is free.")
	w.awaitReleased()
	w.inTurn(standin.JobSpec{Command: countIn("/kept"), Plugins: w.plugins("cache: [/kept]")}, "path 0: 2 runs")
}

func TestCacheIsIgnoredWhereNoneAreKept(t *testing.T) {
	w := newWorld(t)
	w.start("")
	w.passes(w.step(countIn("out"), "cache: [out]"), `Cache "out": ignored, since this cluster keeps no caches.`, "path 0: 1 runs")
	if claims := w.claims(); len(claims) > 0 {
		t.Errorf("it made claim %s", claims[0].Name)
	}
}

func TestLocalKeepsCachesAndItsMirrorBetweenRuns(t *testing.T) {
	w := newWorld(t)
	config := w.localFile(w.caches(directories, "git: true"))
	command := strings.ReplaceAll(countIn("out")+`echo "packs: $(ls .git/objects/pack/*.pack | wc -l)"; cat hello.txt`, "$", "$$")
	pipeline := fmt.Sprintf("steps: [{command: %q, plugins: [{kubernetes: {cache: [out]}}]}]", command)
	for run, verdict := range []string{"miss", "hit"} {
		content := fmt.Sprintln("commit", run)
		w.commit(map[string]string{"hello.txt": content})
		p := w.local(pipeline, "--namespace", w.namespace, "--config", config)
		if code := p.wait(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		w.contains("the output", p.output.String(),
			`Cache "out": `+verdict, counted(1, run+1)[0], fmt.Sprint("packs: ", run+1), strings.TrimSpace(content), "kept for the next run: 1.")
		w.localLeftNothing()
	}
}

// The images of the examples cannot be pulled here, so a stand-in for each one's tool writes to the paths that the real one does.
func TestCacheExamplesRun(t *testing.T) {
	w := newWorld(t)
	tools := map[string]image.File{
		"/bin/go":  {Content: "#!/bin/sh\n" + countIn("~/.cache/go-build", "/go/pkg/mod")},
		"/bin/npm": {Content: "#!/bin/sh\n" + countIn("~/.npm", "node_modules")},
	}
	withTools := w.pushImage("tools", image.Spec{Base: image.BusyBox, Files: tools})
	w.start(w.caches(directories, "max-size: 64Mi"))
	for _, name := range []string{"cache-go", "cache-node"} {
		step := w.exampleStep(name)
		step.Image = withTools
		before := strings.Count(page(w.inTurn(step, "miss")), "path 1: ")
		w.inTurn(step, "hit", counted(2, before+1)[0], counted(2, before+1)[1])
	}
}

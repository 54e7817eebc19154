//go:build bench

package integration

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// cacheStart times the first instruction of a step that hits its cache, and of one with no cache, turn about.
func (b *bench) cacheStart() {
	command, timed := b.firstInstruction(0)
	b.run(b.caches(directories, ""), 0)
	plain := standin.JobSpec{Command: command, Image: image.BusyBox}
	cached := plain
	cached.Plugins = b.plugins("cache: [~/.cache/go-build, /go/pkg/mod, node_modules]")
	var with, without samples
	for range 1 + 9 { // the first makes the volume
		with = append(with, timed(func() { b.queue(cached) }))
		without = append(without, timed(func() { b.queue(plain) }))
	}
	row("Start with a cache, against one without, s", with[1:], without[1:])
	row("The same on a miss, which makes a volume, s", with[:1], nil)
}

// cacheBuild alternates three builds of each new commit: in a pod as root, in a pod as another user, and in a persistent directory.
func (b *bench) cacheBuild() {
	const changed, build = "limiter/changed.go", "CGO_ENABLED=0 GOTOOLCHAIN=local go build ./limiter"
	megabytes := b.fillRepository()
	const cache = "cache: {paths: [~/.cache/go-build], size: 10Gi}\n"
	rootStep := standin.JobSpec{Command: build, Image: b.goImage(), Plugins: b.plugins(cache)}
	nonRootStep := rootStep
	nonRootStep.Plugins = b.plugins(cache + "podSpecPatch: {containers: [{name: container-0, securityContext: {runAsUser: 4321}}]}")
	b.run(b.caches(directories, "git: true"), 0)

	dir, goCache := b.TempDir(), b.TempDir()
	b.shell(dir, "git clone --quiet "+b.url+"/repo.git .")
	const fetch = "git clean -ffxdq && git fetch --quiet origin main && git checkout --quiet --force FETCH_HEAD"
	timeJob := func(step standin.JobSpec) float64 {
		b.settle(0)
		began := time.Now()
		uuid := b.queue(step)
		job, err := b.buildkite.Wait(b.Context(), uuid, standin.Job.Over)
		b.must(err)
		b.passes(uuid)
		return job.Entered(job.State).Sub(began).Seconds()
	}
	var pods, nonRootPods, floors samples
	for i := range 1 + 9 { // the first of each is cold
		b.commit(map[string]string{changed: fmt.Sprintf("package limiter\n\nvar Changed = %d\n", i)})
		pods = append(pods, timeJob(rootStep))
		nonRootPods = append(nonRootPods, timeJob(nonRootStep))

		b.settle(0)
		began := time.Now()
		b.shell(dir, fetch+" && GOCACHE="+goCache+" "+build)
		floors = append(floors, time.Since(began).Seconds())
	}
	row(fmt.Sprintf("Go build in a repository of %d MB, on a miss: scheduled to finished, s", megabytes), pods[:1], nil)
	row("The same on a hit, against a fetch and build in a warm directory, s", pods[1:], floors[1:])
	row("The same with a non-root command, s", nonRootPods[1:], floors[1:])
}

// fillRepository commits Slipway's source with its dependencies, and files that do not compress. It returns the size of it all.
func (b *bench) fillRepository() (megabytes int64) {
	const assets, assetBytes = 250, 1 << 20
	root := filepath.Dir(strings.TrimSpace(b.world.run(".", "go", "env", "GOMOD")))
	b.shell(root, "git archive HEAD | tar -x -C "+b.repoDir)
	b.shell(b.repoDir, "go mod vendor && mkdir assets && rm .gitignore")
	for i := range assets {
		data := make([]byte, assetBytes)
		_, _ = rand.Read(data) // it never fails
		b.must(os.WriteFile(filepath.Join(b.repoDir, "assets", fmt.Sprint(i)), data, 0o600))
	}
	b.must(filepath.Walk(b.repoDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			megabytes += info.Size()
		}
		return err
	}))
	b.commit(nil)
	b.shell(b.repoDir, "git repack -adq")
	return megabytes / 1e6
}

// goImage has this machine's Go toolchain, less its tests and the source of its commands.
func (b *bench) goImage() string {
	root, files := strings.TrimSpace(b.world.run(".", "go", "env", "GOROOT")), map[string]image.File{}
	b.must(fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case name == "test" || name == "src/cmd" || entry.Name() == "testdata":
			return fs.SkipDir
		case entry.Type().IsRegular() && !strings.HasSuffix(name, "_test.go"):
			files["/usr/local/go/"+name] = image.File{Source: filepath.Join(root, name)}
		}
		return err
	}))
	files["/bin/go"] = image.File{Link: "/usr/local/go/bin/go"}
	return b.pushImage("golang", image.Spec{Base: image.BusyBox, Files: files})
}

func (b *bench) shell(dir, script string) { b.world.run(dir, "sh", "-c", script) }

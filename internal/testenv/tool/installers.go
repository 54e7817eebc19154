package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

func conda(pkg, version, program string) source {
	spec := pkg + "=" + version
	return source{
		title: "conda-forge's " + spec,
		dir:   "conda-" + pkg + "-" + version,
		file:  "bin/" + program,
		fetch: func(ctx context.Context, dir string) error {
			for _, client := range []string{"micromamba", "mamba", "conda"} {
				if _, err := exec.LookPath(client); err == nil {
					return run(exec.CommandContext(ctx, client, "create", "--yes", "--quiet",
						"--prefix", dir, "--override-channels", "--channel", "conda-forge", spec))
				}
			}
			return errors.New("none of micromamba, mamba and conda is on PATH")
		},
	}
}

// goModule builds the package pkg of a module. It builds in the module's directory, since "go install" rejects a replace directive.
func goModule(module, pkg, version, program string) source {
	return source{
		title: "the Go program " + path.Join(module, pkg) + "@" + version,
		dir:   "go-" + program + "-" + version,
		file:  program,
		fetch: func(ctx context.Context, dir string) error {
			root, err := downloadModule(ctx, module, version)
			if err != nil {
				return err
			}
			cmd := exec.CommandContext(ctx, "go", "build", "-C", root, "-mod=readonly", "-o", filepath.Join(dir, program), "./"+pkg)
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off") // a static binary runs in any image
			return run(cmd)
		},
	}
}

// downloadModule returns the module's directory in the module cache.
func downloadModule(ctx context.Context, module, version string) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "mod", "download", "-json", module+"@"+version).Output()
	var result struct{ Dir, Error string }
	if err := errors.Join(err, json.Unmarshal(out, &result)); err != nil {
		return "", fmt.Errorf("downloading %s@%s: %w\n%s", module, version, err, result.Error)
	}
	return result.Dir, nil
}

// ManifestsDir is beside a controller's program, and holds its module's config/components.
const ManifestsDir = "manifests"

// goController keeps a copy of the manifests, since the module cache may be cleaned.
func goController(module, pkg, version, program string) source {
	s := goModule(module, pkg, version, program)
	install := s.fetch
	s.fetch = func(ctx context.Context, dir string) error {
		if err := install(ctx, dir); err != nil {
			return err
		}
		root, err := downloadModule(ctx, module, version)
		if err != nil {
			return err
		}
		components := filepath.Join(root, "config", "components")
		return os.CopyFS(filepath.Join(dir, ManifestsDir), os.DirFS(components))
	}
	return s
}

// debian unpacks a package without installing it, so that no service starts.
func debian(pkg, file string) source {
	return source{
		title: "Debian's " + pkg,
		dir:   "debian-" + pkg,
		file:  file,
		fetch: func(ctx context.Context, dir string) error {
			downloads := filepath.Join(dir, ".download")
			if err := os.MkdirAll(filepath.Join(downloads, "lists", "partial"), 0o755); err != nil {
				return err
			}
			defer os.RemoveAll(downloads)
			if err := downloadDeb(ctx, pkg, downloads); err != nil {
				return err
			}
			archives, _ := filepath.Glob(filepath.Join(downloads, "*.deb"))
			if len(archives) != 1 {
				return fmt.Errorf("apt-get downloaded %d archives, not one", len(archives))
			}
			return run(exec.CommandContext(ctx, "dpkg-deb", "--extract", archives[0], dir))
		},
	}
}

func downloadDeb(ctx context.Context, pkg, dir string) error {
	apt := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-qq", "-o", "Dir::Cache=" + dir}, args...)...)
		cmd.Dir = dir
		return run(cmd)
	}
	if apt("download", pkg) == nil {
		return nil
	}
	// The machine's package lists are stale or missing. Fetch a private copy,
	// which needs no root. One broken repository need not stop the download.
	lists := "Dir::State::Lists=" + filepath.Join(dir, "lists")
	updateErr := apt("-o", lists, "update")
	if err := apt("-o", lists, "download", pkg); err != nil {
		if updateErr != nil {
			return updateErr
		}
		return err
	}
	return nil
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("running %s: %w\n%s", cmd.Args[0], err, bytes.TrimSpace(out))
	}
	return nil
}

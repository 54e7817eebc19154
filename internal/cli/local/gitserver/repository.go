package gitserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Create makes dir a repository whose branch "main" has one commit of files,
// given by path. A file that starts with "#!" is executable.
func Create(ctx context.Context, dir string, files map[string]string) (commit string, err error) {
	for path, content := range files {
		if err := writeFile(filepath.Join(dir, path), content); err != nil {
			return "", fmt.Errorf("creating a repository: %w", err)
		}
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"add", "--all", "--force"},
		{
			"-c", "user.name=Slipway", "-c", "user.email=slipway@example.invalid", "-c", "core.hooksPath=" + os.DevNull,
			"commit", "--allow-empty", "--no-gpg-sign", "--message=Add files",
		},
	} {
		if _, err := Git(ctx, dir, args...); err != nil {
			return "", fmt.Errorf("creating a repository: %w", err)
		}
	}
	return Git(ctx, dir, "rev-parse", "HEAD")
}

func writeFile(path, content string) error {
	mode := os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

// Git runs git in dir and returns its output, trimmed. An error quotes git.
func Git(ctx context.Context, dir string, args ...string) (string, error) {
	return GitWith(ctx, nil, dir, args...)
}

// GitWith is Git with more variables in its env.
func GitWith(ctx context.Context, env []string, dir string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, strings.Join(strings.Fields(complaint.String()), " "))
	}
	return strings.TrimSpace(string(out)), nil
}

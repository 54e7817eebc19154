package gate

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestVolumeOfAnotherClaimOrUserIsRefused(t *testing.T) {
	eachShell(t, func(p *pod) {
		check := func(claim, users string) (refusal string) {
			argv := p.shell.CheckVolume(Volume{Root: p.dir, Claim: claim, Bytes: 1 << 20, Roles: []string{CommandRole}, Directories: []string{"a"}})
			cmd := exec.CommandContext(p.Context(), argv[0], argv[1:]...)
			cmd.Env = append(os.Environ(), UsersVar+"=uids "+users)
			out, _ := cmd.CombinedOutput()
			if isRefused := cmd.ProcessState.ExitCode() == kubejob.ExitCacheUnusable; isRefused != (len(out) > 0) {
				p.Errorf("exit code %d with %q", cmd.ProcessState.ExitCode(), out)
			}
			return string(out)
		}
		for _, job := range []struct{ claim, users, want string }{
			{"first", "user:7 checkout:0", ""},
			{"first", "checkout:5 user:7 user:7", ""},
			{"first", "user:8", "filled by another user"},
			{"second", "user:7", "files of an earlier claim"},
		} {
			if got := check(job.claim, job.users); !strings.Contains(got, job.want) || (job.want == "" && got != "") {
				p.Errorf("%+v: got %q", job, got)
			}
		}
		// A job can delete the claim's name from its volume.
		if err := errors.Join(os.Remove(filepath.Join(p.dir, "claim")), os.WriteFile(filepath.Join(p.dir, "a", "file"), nil, 0o600)); err != nil {
			p.Fatal(err)
		}
		if got := check("second", "user:7"); !strings.Contains(got, "files of an earlier claim") {
			p.Errorf("with files and no claim's name: got %q", got)
		}
		if info, err := os.Stat(filepath.Join(p.dir, "a")); err != nil || info.Mode().Perm() != 0o777 {
			p.Errorf("the directory for a container that has yet to start: %v, %v", info, err)
		}
	})
}

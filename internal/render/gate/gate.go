// Package gate holds the scripts that Slipway's containers run first.
//
// The agent starts, and so acquires its job, only once every worker (a checkout
// or command container) is running. Until then the pod can be replaced unseen.
//
// Each worker has two FIFOs in a directory that all of them share. It holds
// N.alive open for life, so end-of-file there means that it ended, for whatever
// reason. It blocks on N.turn, which the agent's container holds open for life.
//
// Each function returns a command line that runs the words appended to it.
package gate

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed agent.sh
	agentScript string
	//go:embed worker.sh
	workerScript string
	//go:embed usage.sh
	usageScript string
	//go:embed workspace.sh
	workspaceScript string
	//go:embed checkout.sh
	checkoutScript string
	//go:embed credentials.sh
	credentialsScript string
	//go:embed same-container.sh
	sameContainerScript string
	//go:embed prelude.sh
	preludeScript string
)

// Every pod carries the scripts, and needs neither their comments nor their layout.
var (
	agentCode         = hideFromCommandLine(agentScript)
	workerCode        = hideFromCommandLine(usageScript + workerScript)
	checkoutCode      = hideFromCommandLine(checkoutScript + usageScript + workerScript)
	sameContainerCode = Compact(preludeScript + sameContainerScript)
	workspaceCode     = Compact(preludeScript + workspaceScript)
	credentialsCode   = Compact(preludeScript + credentialsScript)
)

// Name is $0 in each script. It follows the shell, -c and the script.
const Name = "slipway-gate"

// MirrorsVar tells the checkout's gate where the git mirrors are.
const MirrorsVar = "SLIPWAY_GIT_MIRRORS"

// ArchitectureFileVar names the file to which the agent's gate writes the node's CPU architecture.
const ArchitectureFileVar = "SLIPWAY_ARCHITECTURE_FILE"

// Scripts returns the words of the command lines that are code.
func Scripts() []string {
	return []string{agentCode, workerCode, checkoutCode, workspaceCode, credentialsCode, sameContainerCode, volumeCode, cacheCheckoutCode}
}

// Shell is the command that starts a POSIX shell, without its options.
type Shell []string

// Agent is the gate of the agent's container. The agent will listen at socket.
func (s Shell) Agent(dir string, workers int, socket string) []string {
	return s.run(agentCode, strings.Join(s, " "), dir, strconv.Itoa(workers), socket)
}

// Worker is a checkout or command container.
type Worker struct {
	ID         int
	IsCheckout bool
	// Lingers keeps its container running until the agent has ended.
	Lingers bool
	// Holds keeps it running after its job has failed, for as long as [HoldSecondsVar] says.
	Holds bool
	// UsageFile is where it keeps what its container has used. If it is empty, nothing is measured.
	UsageFile string
}

// Worker is the gate of a worker.
func (s Shell) Worker(dir string, w Worker) []string {
	code, then := workerCode, "exit"
	switch {
	case w.IsCheckout && w.Holds:
		code = holdingCheckoutCode
	case w.IsCheckout:
		code = checkoutCode
	case w.Holds:
		code = holdingWorkerCode
	}
	if w.Lingers {
		then = "linger"
	}
	return s.run(code, strings.Join(s, " "), dir, strconv.Itoa(w.ID), then, cmp.Or(w.UsageFile, "-"))
}

// StoreCredentials copies git's credentials from a Secret to a file that git can rewrite, and points git at that.
func (s Shell) StoreCredentials(secret, store string) []string {
	return s.run(credentialsCode, secret, store)
}

// ReadyForCheckout sets up SSH in a command's container, and fails the job with a clear message if its image has no git.
func (s Shell) ReadyForCheckout(image string) []string { return s.run(sameContainerCode, image) }

// FillWorkspace copies the agent's binaries into workspace and makes its
// directories. Given an owner (uid:gid), it hands the workspace to them.
func (s Shell) FillWorkspace(workspace, owner string) []string {
	return s.run(workspaceCode, workspace, cmp.Or(owner, "-"), "copy")
}

// LinkWorkspace is FillWorkspace for a pod whose containers all have the binaries, at the same paths.
func (s Shell) LinkWorkspace(workspace string) []string {
	return s.run(workspaceCode, workspace, "-", "link")
}

func (s Shell) run(code string, args ...string) []string {
	return slices.Concat(s, []string{"-c", code, Name}, args)
}

// hideFromCommandLine returns code that executes the shell named by its first argument again, with script in the environment.
// It is for scripts whose processes run beside the job. Otherwise pgrep -f and pkill -f would match them by any word of script.
func hideFromCommandLine(script string) string {
	const reexec = `gate_shell=$1; shift; gate_exec $gate_shell -c 'eval "$gate_code"' "$0" "$@"`
	return Compact(preludeScript) + "\n" + Export("gate_code", "unset gate_code\n"+Compact(preludeScript+script)) + reexec
}

// Compact takes the comments and the layout out of a script.
func Compact(script string) string {
	commentOrSpace := regexp.MustCompile(`(?m)^\s*#.*\n|^\s+`)
	return strings.TrimSpace(commentOrSpace.ReplaceAllString(script, ""))
}

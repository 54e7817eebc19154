package gate

import _ "embed"

var (
	//go:embed hold.sh
	holdScript string
	//go:embed save-env.sh
	saveEnvScript string
	//go:embed pre-exit.sh
	preExitScript string
)

var (
	holdingWorkerCode   = hideFromCommandLine(holdScript + usageScript + workerScript)
	holdingCheckoutCode = hideFromCommandLine(holdScript + checkoutScript + usageScript + workerScript)

	saveEnvCode = Compact(saveEnvScript)
	preExitCode = Compact(saveEnvScript + preExitScript)
)

const (
	// HoldPath is where a container that may be held has its job's env, as ID.env, and once it is held its gate's process id, as ID.pid.
	HoldPath = "/slipway-hold"
	// HoldSecondsVar tells its gate for how long, and HeldForVar says the same in words.
	HoldSecondsVar = "SLIPWAY_HOLD_SECONDS"
	HeldForVar     = "SLIPWAY_HELD_FOR"
)

// SaveEnvHook is the agent's hook that saves the job's env for a shell in the held container.
func (s Shell) SaveEnvHook() string { return s.hook(saveEnvCode) }

// PreExitHook does that again, and says how to get in.
func (s Shell) PreExitHook() string { return s.hook(preExitCode) }

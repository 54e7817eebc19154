package gate

import (
	"strconv"
	"strings"
)

// A pod that starts before its job is known has a second directory, beside the
// gate's and in the agent's container alone. The gate opens once both OpenFile
// and AgentFile are there. It does not if only the kubelet's periodic sync has
// brought the ticket of a job that was never given this pod.
const (
	// TicketSuffix makes that directory's path of the gate's.
	TicketSuffix = "-ticket"
	// OpenFile may hold anything but nothing.
	OpenFile = "open"
	// AgentFile holds the agent's part of the ticket.
	AgentFile = "agent"
)

// WorkerFile holds a worker's part of the ticket, if it has one.
func WorkerFile(id int) string { return strconv.Itoa(id) + ".env" }

// Export is a line of such a file. It sets a variable to exactly this value,
// which must have no NUL.
func Export(name, value string) string {
	return "export " + name + "='" + strings.ReplaceAll(value, "'", `'\''`) + "'\n"
}

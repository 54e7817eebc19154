package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// bootstrap is what a command container really runs. The worker takes the
// user's command from its env.
var bootstrap = []string{workspacePath + "/tini-static", "--", workspacePath + "/buildkite-agent", "kubernetes-bootstrap"}

const commandVar = "BUILDKITE_COMMAND"

// command is what one command container is to run.
type command struct {
	container string
	generated bool     // the step gave no container, so Slipway made this one
	text      string   // empty means the step's command
	userEnv   []string // the variables that a user defined on the container
}

// takeCommands moves the users' commands out of their containers.
func (d *draft) takeCommands() {
	interposer := cmp.Or(d.plugin.CommandParams.Interposer, d.Config.DefaultCommandParams.Interposer)
	for i := range d.commands {
		cmd := &d.commands[i]
		c := d.container(cmd.container)
		if !slices.Equal(slices.Concat(c.Command, c.Args), bootstrap) {
			cmd.text = interpose(interposer, c.Command, c.Args)
		}
		for _, e := range c.Env {
			if e.Name != commandVar {
				cmd.userEnv = append(cmd.userEnv, e.Name)
			}
		}
		c.Command, c.Args = slices.Clone(bootstrap[:1]), slices.Clone(bootstrap[1:])
	}
}

// interpose turns a container's command and args into text for a shell.
func interpose(interposer string, command, args []string) string {
	switch interposer {
	case "vector":
		return ShellWords(slices.Concat(command, args))
	case "legacy":
		return strings.Join(slices.Concat(command, args), " ")
	}
	if len(command) == 0 || len(args) == 0 {
		return strings.Join(command, "\n") + ShellWords(args)
	}
	return strings.Join(command, "\n") + " " + ShellWords(args)
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords joins words into text that a POSIX shell splits into the same words.
func ShellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !needsNoQuotes.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

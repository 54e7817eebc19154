package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves a command's flags ahead of its arguments. kubectl takes them anywhere,
// and the parser stops at the first argument.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 2 || app.Command(args[1]) == nil || args[len(args)-1] == completionFlag {
		return args
	}
	command, words := app.Command(args[1]), 2
	if len(args) > words && command.Command(args[words]) != nil {
		command, words = command.Command(args[words]), words+1
	}
	flags, others := slices.Clone(args[:words]), []string{"--"}
	for rest := args[words:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, others, rest[1:])
		case !strings.HasPrefix(arg, "-") || arg == "-":
			others = append(others, arg)
		case !takesValue(command, arg):
			flags = append(flags, arg)
		case len(rest) == 1:
			return append(flags, arg) // for the parser to say that its value is missing
		default:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		}
	}
	return append(flags, others...)
}

func takesValue(command *cli.Command, arg string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		described, ok := flag.(cli.DocGenerationFlag)
		return ok && described.TakesValue() && slices.Contains(flag.Names(), strings.TrimLeft(arg, "-"))
	})
}

// usageError keeps a mistake from being buried under the help text.
func usageError(c *cli.Context, err error, _ bool) error {
	if strings.Contains(c.Command.ArgsUsage, "-- COMMAND") {
		err = fmt.Errorf("%w; a command for the pod goes after --", err)
	}
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}

// refuseStrayFlags reports flags before a command's name. They are the controller's, and the command would not see them.
func refuseStrayFlags(c *cli.Context) error {
	if c.Lineage()[1].NumFlags() > 0 {
		return usageError(c, fmt.Errorf("flags go after %q", c.Command.Name), true)
	}
	return nil
}

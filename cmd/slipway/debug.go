package main

import (
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/debug"
	"github.com/slipway-ci/slipway/internal/cli/release"
)

const jobUsage = "UUID|PREFIX|URL"

var errOneJob = errors.New("expected one job, by its UUID, the start of that, or its link on Buildkite")

// podCommand completes a command that acts on the pod of the job in its first argument.
func podCommand(command *cli.Command, takesMore bool, act func(*cli.Context, debug.Pod) error) *cli.Command {
	var opts release.Options
	command.Flags = append(clusterFlags(&opts, "Look for the job's pod in namespace `NAME`."), command.Flags...)
	command.ArgsUsage, command.HideHelpCommand = jobUsage+command.ArgsUsage, true
	command.Action = func(c *cli.Context) error {
		if c.NArg() == 0 || (c.NArg() > 1 && !takesMore) {
			return usageError(c, errOneJob, true)
		}
		cluster, err := release.Connect(opts)
		if err != nil {
			return err
		}
		pod, err := debug.Find(c.Context, cluster, c.Args().First())
		if err != nil {
			return err
		}
		return act(c, pod)
	}
	return command
}

func logsCommand() *cli.Command {
	var opts debug.LogOptions
	command := &cli.Command{
		Name:  "logs",
		Usage: "print the logs of a job's containers and sidecars",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Destination: &opts.Follow, Usage: "Go on until the pod has ended."},
			&cli.StringFlag{Name: "container", Aliases: []string{"c"}, Destination: &opts.Container, Usage: "Print only container `NAME`."},
			&cli.Int64Flag{Name: "tail", Destination: &opts.Tail, Value: -1, Usage: "Start at the last `N` lines of each log.", DefaultText: "all"},
		},
	}
	return podCommand(command, false, func(c *cli.Context, pod debug.Pod) error { return pod.Logs(c.Context, opts, c.App.Writer) })
}

func shellCommand() *cli.Command {
	var container string
	command := &cli.Command{
		Name:      "shell",
		Usage:     "open a terminal in a job's container, in its checkout and with its env",
		ArgsUsage: " [-- COMMAND...]",
		Flags: []cli.Flag{&cli.StringFlag{
			Name: "container", Aliases: []string{"c"}, Destination: &container, Usage: "Enter container `NAME`.", DefaultText: "the command's",
		}},
	}
	return podCommand(command, true, func(c *cli.Context, pod debug.Pod) error {
		return pod.Shell(c.Context, container, c.Args().Tail(), os.Stdin, c.App.Writer, c.App.ErrWriter)
	})
}

func releaseCommand() *cli.Command {
	command := &cli.Command{Name: "release", Usage: "end the hold on a failed job's pod"}
	return podCommand(command, false, func(c *cli.Context, pod debug.Pod) error { return pod.Release(c.Context, c.App.Writer) })
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/doctor"
)

func doctorCommand() *cli.Command {
	var opts doctor.Options
	return &cli.Command{
		Name:  "doctor",
		Usage: "check an installation and say how to mend it, or how to upgrade agent-stack-k8s",
		Flags: append(releaseFlags(&opts.Options),
			&cli.StringFlag{
				Name: "config", Aliases: []string{"f"}, Destination: &opts.Config,
				Usage:       "Check the configuration in `FILE`, for a controller that the chart did not install.",
				DefaultText: "the release's",
			},
			&cli.StringFlag{Name: "image", Destination: &opts.Image, DefaultText: "the shell's $image",
				Usage: "Upgrade agent-stack-k8s to Slipway's image `REFERENCE`, in the command that is printed."},
			&cli.StringFlag{Name: "chart", Destination: &opts.Chart, Value: "charts/slipway",
				Usage: "Use the chart at `PATH` in that command."},
			&cli.StringFlag{Name: "agent-image", Destination: &opts.AgentImage, DefaultText: "the release's",
				Usage: "Use the agent's image `REFERENCE` in that command."},
		),
		Action: func(c *cli.Context) error { return doctor.Run(c.Context, opts, c.App.Writer) },
	}
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/local"
	"github.com/slipway-ci/slipway/internal/cli/preview"
)

func lintCommand() *cli.Command {
	const usage = "check pipelines or a config, offline"
	return previewCommand("lint", usage, &preview.Options{}, func(c *cli.Context, opts preview.Options) error {
		return preview.Lint(opts, c.App.ErrWriter)
	})
}

func renderCommand() *cli.Command {
	const usage = "print the Job that each step of a pipeline would become"
	opts := &preview.Options{}
	command := previewCommand("render", usage, opts, func(c *cli.Context, opts preview.Options) error {
		return preview.Render(opts, c.App.Writer, c.App.ErrWriter)
	})
	command.Flags = append(command.Flags,
		&cli.StringFlag{Name: "step", Destination: &opts.Step, Usage: "Render only the step with this `KEY` or label."},
		&cli.BoolFlag{Name: "summary", Destination: &opts.Summary, Usage: "Print a table of containers, images and sizes in place of the Jobs."},
	)
	return command
}

func previewCommand(name, usage string, opts *preview.Options, run func(*cli.Context, preview.Options) error) *cli.Command {
	env := local.Env{}
	return &cli.Command{
		Name:            name,
		Usage:           usage,
		ArgsUsage:       "[PIPELINE.yml...]",
		Description:     "A file of - is standard input. With no file, it reads what is piped in, or else looks where the agent does.",
		HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Destination: &opts.Config, Usage: "Read the controller's configuration from `FILE`."},
			envFlag(env),
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "Another way to name a pipeline's `FILE`."},
		},
		Action: func(c *cli.Context) error {
			opts.Files, opts.Env = c.Args().Slice(), env
			if c.IsSet("file") {
				opts.Files = append(opts.Files, c.String("file"))
			}
			return run(c, *opts)
		},
	}
}

func envFlag(env local.Env) cli.Flag {
	return &cli.GenericFlag{
		Name: "env", Value: env, Usage: "Give the build a variable: `NAME=VALUE`, or NAME for its value here. Repeat it for more.",
	}
}

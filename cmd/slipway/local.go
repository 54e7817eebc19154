package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/cli/local"
)

func localCommand() *cli.Command {
	opts := local.Options{Env: local.Env{}, Secrets: local.Env{}}
	return &cli.Command{
		Name:            "local",
		Usage:           "run a pipeline on a cluster, with no Buildkite account",
		ArgsUsage:       "[PIPELINE.yml]",
		HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "context", Destination: &opts.Context, Usage: "Run on the cluster of the kubeconfig's context `NAME`."},
			&cli.StringFlag{
				Name: "kubeconfig", Destination: &opts.Kubeconfig,
				Usage: "Read `FILE` for the context. If it has only one, --context is not needed.",
			},
			&cli.StringFlag{
				Name: "namespace", Aliases: []string{"n"}, Destination: &opts.Namespace,
				Usage: "Work in the existing namespace `NAME`.", DefaultText: "a new one",
			},
			&cli.StringFlag{
				Name: "advertise", Destination: &opts.Advertise,
				Usage: "`HOST[:PORT]` at which pods reach this machine.", DefaultText: "its address towards a node",
			},
			&cli.StringFlag{Name: "listen", Destination: &opts.Listen, Usage: "`HOST[:PORT]` to listen on, if the advertised one only leads there."},
			&cli.StringFlag{
				Name: "repo", Destination: &opts.Repo,
				Usage: "Check out the repository at `DIR` or a URL.", DefaultText: "the current one",
			},
			&cli.StringFlag{Name: "branch", Destination: &opts.Branch, Usage: "Check out the branch `NAME`.", DefaultText: "HEAD"},
			&cli.StringFlag{Name: "config", Destination: &opts.Config, Usage: "Read the controller's configuration from `FILE`."},
			&cli.IntFlag{
				Name: "status-port", Destination: &opts.StatusPort,
				Usage: "Serve the status page on localhost:`PORT`.", DefaultText: "off",
			},
			envFlag(opts.Env),
			&cli.GenericFlag{Name: "secret", Value: opts.Secrets, Usage: "Give the build a Buildkite secret: `KEY=VALUE`, or KEY as for --env."},
			&cli.BoolFlag{Name: "uncommitted", Destination: &opts.Uncommitted, Usage: "Include the changes that are not committed."},
			&cli.StringFlag{Name: "as-branch", Destination: &opts.AsBranch, Usage: "Make it a build of branch `NAME`, whatever is checked out."},
			&cli.StringFlag{Name: "tag", Destination: &opts.Tag, Usage: "Make it a build of tag `NAME`, whatever is checked out."},
			&cli.IntFlag{
				Name: "pull-request", Destination: &opts.PullRequest, Usage: "Make it a build of pull request `NUMBER`.", DefaultText: "none",
			},
			&cli.StringFlag{
				Name: "base-branch", Destination: &opts.BaseBranch,
				Usage: "Take branch `NAME` for the default one, which if_changed compares with.", DefaultText: "the origin's",
			},
			&cli.StringFlag{Name: "message", Destination: &opts.Message, Usage: "Give the build the message `TEXT`.", DefaultText: "the commit's"},
			&cli.StringFlag{Name: "step", Destination: &opts.Step, Usage: "Run only the step with this `KEY` or label."},
			&cli.BoolFlag{Name: "with-dependencies", Destination: &opts.WithDependencies, Usage: "With --step, first run what that waits for."},
			&cli.BoolFlag{Name: "unblock", Destination: &opts.Unblock, Usage: "Pass block and input steps with their defaults."},
			&cli.BoolFlag{Name: "shell", Destination: &opts.Shell, Usage: "Open a shell in each step that fails."},
			&cli.StringFlag{Name: "artifacts", Destination: &opts.Artifacts, Usage: "Keep artifacts in `DIR`.", DefaultText: "a temporary one"},
			&cli.BoolFlag{Name: "plan", Destination: &opts.Plan, Usage: "Print what would run, in order. It needs no cluster."},
		},
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return usageError(c, errors.New("expected one pipeline file"), true)
			}
			opts.Pipeline = c.Args().First()
			return local.Run(c.Context, opts, c.App.Writer)
		},
	}
}

// Slipway runs the jobs queued in Buildkite as Kubernetes Jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"k8s.io/client-go/util/exec"

	"github.com/slipway-ci/slipway/internal/app"
	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/app/logging"
	"github.com/slipway-ci/slipway/internal/util/decode"
	"github.com/slipway-ci/slipway/internal/util/redact"
	"github.com/slipway-ci/slipway/internal/util/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends the process at once
	app := newApp()
	err := app.RunContext(ctx, flagsFirst(app, os.Args))
	if exit, ranInPod := errors.AsType[exec.CodeExitError](err); ranInPod {
		os.Exit(exit.Code)
	}
	if err != nil {
		for _, line := range errorLines(err) {
			fmt.Fprintln(os.Stderr, "slipway:", redact.Line(line))
		}
		os.Exit(1)
	}
}

// errorLines gives each of several errors a line. Any other newline in an error is somebody's text.
func errorLines(err error) (lines []string) {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined && err.Error() == errors.Join(joined.Unwrap()...).Error() {
		for _, each := range joined.Unwrap() {
			lines = append(lines, errorLines(each)...)
		}
		return lines
	}
	problems, _ := errors.AsType[decode.Problems](err)
	context, isAtEnd := strings.CutSuffix(err.Error(), problems.Error())
	if len(problems) == 0 || !isAtEnd {
		return []string{err.Error()}
	}
	for _, problem := range problems {
		lines = append(lines, context+problem.String())
	}
	return lines
}

// helpTemplate leaves out the controller's flags, which work here as they do after `controller`.
const helpTemplate = `Slipway runs the jobs queued in Buildkite as Kubernetes Jobs.

Usage: {{.HelpName}} COMMAND [options]
{{range .VisibleCategories}}{{if .Name}}
{{.Name}}:{{range .VisibleCommands}}
   {{printf "%-11s" .Name}} {{.Usage}}{{end}}{{end}}{{end}}

{{.HelpName}} COMMAND --help lists a command's options. With no command, it runs the controller.
`

func controllerFlags() []cli.Flag {
	configFlag := &cli.StringFlag{
		Name: "config", Aliases: []string{"f"}, EnvVars: []string{"CONFIG"},
		Usage: "Read configuration from `FILE`.",
	}
	return append([]cli.Flag{configFlag}, config.Flags()...)
}

func controllerCommand() *cli.Command {
	return &cli.Command{
		Name: "controller", Usage: "run the controller", Flags: controllerFlags(), Action: runController, HideHelpCommand: true,
	}
}

func inCategory(category string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = category
	}
	return commands
}

func newApp() *cli.App {
	app := &cli.App{
		Name:                  "slipway",
		Usage:                 "run the jobs queued in Buildkite as Kubernetes Jobs",
		CustomAppHelpTemplate: helpTemplate,
		Flags:                 controllerFlags(),
		Action:                runController,
		Commands: slices.Concat(
			inCategory("Pipelines", lintCommand(), renderCommand(), localCommand()),
			inCategory("Jobs", whyCommand(), logsCommand(), shellCommand(), releaseCommand()),
			inCategory("Clusters", statusCommand(), usageCommand(), doctorCommand(), cacheCommand(), controllerCommand()),
			inCategory("This program", completionCommand(), versionCommand()),
		),
		EnableBashCompletion: true,
		OnUsageError:         usageError,
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.Before = usageError, refuseStrayFlags
	}
	return app
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print the version",
		Action: func(c *cli.Context) error {
			_, err := fmt.Fprintln(c.App.Writer, version.String())
			return err
		},
	}
}

func runController(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, fmt.Errorf("unknown command %q", c.Args().First()), false)
	}
	cfg, warnings, err := config.Load(c.String("config"), config.Overrides(c)...)
	if err != nil {
		return err
	}
	if cfg.ProfilerAddress == "" {
		runtime.MemProfileRate = 0 // its samples take a megabyte or two, and no one could read them
	}
	logger := logging.New(c.App.Writer, cfg)
	logging.CaptureClientGo(logger)
	for _, warning := range warnings {
		logger.Warn(warning)
	}
	return app.Run(c.Context, logger, cfg)
}
